/** The run list's place in the address. Its filters have the API's names, apart from `run_id`, which the API lacks. */
import type { FailureReason, Run, RunsQuery, RunStatus } from 'runfeed/client';
import type { Route } from './route.js';

const NAMES = ['run_id', 'agent_name', 'owner_id', 'tenant_id', 'request_id', 'parent_run_id'] as const;
const INSTANTS = ['created_after', 'created_before'] as const;
const SINGLES = ['failure_reason', ...NAMES, ...INSTANTS] as const;

/** `status` is a list with commas. */
export type RunFilters = Partial<Record<'status' | (typeof SINGLES)[number], string>> & { label?: string[] };

/** What has been typed or chosen in each field since the filters were applied. `label` is one more label. */
export type FilterEdits = Partial<Record<keyof RunFilters, string>>;

export function readRunFilters(query: URLSearchParams): RunFilters {
  const filters: RunFilters = {};
  const all = (name: string) => [...new Set(query.getAll(name))].filter(Boolean);
  if (all('status').length > 0) filters.status = all('status').join();
  for (const name of SINGLES) for (const value of all(name)) filters[name] = value;
  if (all('label').length > 0) filters.label = all('label');
  return filters;
}

/** The cursors that led to the page. The API pages one way only, so the way back is kept too. */
export const readTrail = (query: URLSearchParams): string[] => query.getAll('cursor').filter(Boolean);

/** The list's filters and page. A run's address carries them, so that it can lead back. */
export function listPlace({ screen, query }: Route): RunFilters & { cursor?: string[] } {
  return screen === 'runs' || screen === 'run' ? { ...readRunFilters(query), cursor: readTrail(query) } : {};
}

export function withLabel(filters: RunFilters, label: string): RunFilters {
  return { ...filters, label: [...new Set([...(filters.label ?? []), label])] };
}

/** A field that was not edited keeps its exact value, although it may show less of it. */
export function withEdits(filters: RunFilters, { label, ...edits }: FilterEdits): RunFilters {
  const edited: RunFilters = { ...filters, ...edits };
  for (const name of NAMES) if (name in edits) edited[name] = edits[name]?.trim();
  for (const name of INSTANTS) if (edits[name]) edited[name] = new Date(edits[name]).toJSON();
  // A label is shown with a space after its colon, and typed as it is shown.
  return label?.trim() ? withLabel(edited, label.trim().replace(/\s*:\s*/, ':')) : edited;
}

/** An instant as a `datetime-local` field holds it, to the minute. Empty if it is none. */
export function localTime(instant = ''): string {
  const time = new Date(instant);
  const shifted = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return (shifted.toJSON() as string | null)?.slice(0, 16) ?? '';
}

/** The API has the last word on each value, and names one that it refuses. */
export function toRunsQuery(filters: RunFilters): RunsQuery {
  const query = { ...filters, run_id: undefined };
  return {
    ...query,
    status: filters.status?.split(',') as RunStatus[] | undefined,
    failure_reason: filters.failure_reason as FailureReason | undefined,
  };
}

export const isWholeId = (text: string): boolean => /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text);

export const hasIdPart = ({ run_id }: Run, part = ''): boolean => run_id.includes(part.toLowerCase());

/** The server knows what matches. This only tells when it is worth asking, so it ignores letter case. */
export function mayMatch(run: Run, filters: RunFilters): boolean {
  const { run_id, status, label = [], created_after, created_before } = filters;
  if (run_id && isWholeId(run_id)) return hasIdPart(run, run_id);
  const labels = Object.entries(run.labels).map((entry) => entry.join(':'));
  const created = Date.parse(run.created_at);
  return (
    hasIdPart(run, run_id) &&
    (status?.split(',').includes(run.status) ?? true) &&
    (['failure_reason', ...NAMES] as const).every(
      (name) =>
        name === 'run_id' || !filters[name] || filters[name].toLowerCase() === run[name]?.toLowerCase(),
    ) &&
    label.every((each) => labels.includes(each)) &&
    !(created_after && created < Date.parse(created_after)) &&
    !(created_before && created > Date.parse(created_before))
  );
}
