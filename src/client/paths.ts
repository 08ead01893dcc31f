import { RunfeedError } from './errors.js';

/** Escaping is not enough: an empty id, or one made of dots, would name another route. */
export function segment(id: string): string {
  if (typeof id === 'string' && /^[\w-]+$/.test(id)) return id;
  throw new RunfeedError('invalid_argument', 'The id must be a UUID.');
}

export function runPath(runId: string, route = ''): string {
  return `/runs/${segment(runId)}${route}`;
}
