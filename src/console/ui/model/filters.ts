/** What the addresses of Runs, Overview and Audit have in common. The API checks each value, and names one that it refuses. */
import { typedLabel } from './labels.js';

export type Filters<Name extends string> = Partial<Record<Name, string>>;

export function readFilters<Name extends string>(
  query: URLSearchParams,
  names: readonly Name[],
): Filters<Name> {
  const filters: Filters<Name> = {};
  for (const name of names) for (const value of query.getAll(name)) if (value) filters[name] = value;
  return filters;
}

/** The values of a parameter that may be repeated, each once. */
export const readList = (query: URLSearchParams, name: string): string[] =>
  [...new Set(query.getAll(name))].filter(Boolean);

/** The cursors that led to the page. The API pages one way only, so the way back is kept too. */
export const readTrail = (query: URLSearchParams): string[] => query.getAll('cursor').filter(Boolean);

/** Fields as they were typed, in the API's spelling. A field that was not edited is not among them, so it keeps its exact value. */
export function parseEdits<Name extends string>(
  edits: Filters<Name>,
  instants: readonly string[] = [],
): Filters<Name> {
  const parsed: Filters<Name> = {};
  for (const [name, text] of Object.entries(edits) as [Name, string][]) {
    if (name === 'label') parsed[name] = typedLabel(text);
    else parsed[name] = text && instants.includes(name) ? new Date(text).toJSON() : text.trim();
  }
  return parsed;
}
