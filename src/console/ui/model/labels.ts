/** A label is `name:value` in the API and in an address. It is shown with a space after the colon, and typed either way. */
import type { Run } from 'runfeed/client';

export const labelsOf = (run: Run): string[] => Object.entries(run.labels).map((pair) => pair.join(':'));

export const shownLabel = (label: string): string => label.replace(':', ': ');

export const typedLabel = (text: string): string => text.trim().replace(/\s*:\s*/, ':');
