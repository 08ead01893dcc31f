import type { LabelsRequest, Run } from 'runfeed/client';
import type { Parsed } from './drafts.js';

export type LabelDraft = [name: string, value: string];

/** Only what differs from `before`, so that labels which somebody else has set meanwhile stay. */
export function labelChanges(before: Run['labels'], drafts: LabelDraft[]): Parsed<LabelsRequest['labels']> {
  const filled = drafts.filter(([name, value]) => name !== '' || value !== '');
  const [old, now] = [new Map(Object.entries(before)), new Map(filled)];
  if (now.has('')) return { problem: 'Each label needs a name.' };
  if (now.size < filled.length) return { problem: 'Two labels have the same name.' };
  if (filled.some(([name]) => name.includes(':'))) return { problem: 'A name cannot hold a colon.' };
  const changed = [...new Set([...old.keys(), ...now.keys()])].filter(
    (name) => old.get(name) !== now.get(name),
  );
  if (changed.length === 0) return {};
  return { value: Object.fromEntries(changed.map((name) => [name, now.get(name) ?? null])) };
}
