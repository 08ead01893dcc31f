/** The run list's place in the address. Its filters have the API's names, apart from `run_id`, which the API lacks. */
import type { FailureReason, Run, RunsQuery, RunStatus } from 'runfeed/client';
import { parseEdits, readFilters, readList, readTrail, type Filters } from './filters.js';
import { labelsOf } from './labels.js';
import type { Route } from './route.js';

const NAMES = ['run_id', 'agent_name', 'owner_id', 'tenant_id', 'request_id', 'parent_run_id'] as const;
const INSTANTS = ['created_after', 'created_before'] as const;
const SINGLES = ['failure_reason', ...NAMES, ...INSTANTS] as const;

/** `status` is a list with commas. */
export type RunFilters = Filters<'status' | (typeof SINGLES)[number]> & { label?: string[] };

export function readRunFilters(query: URLSearchParams): RunFilters {
  const filters: RunFilters = readFilters(query, SINGLES);
  const [statuses, labels] = [readList(query, 'status'), readList(query, 'label')];
  if (statuses.length > 0) filters.status = statuses.join();
  if (labels.length > 0) filters.label = labels;
  return filters;
}

/** The list's filters and page. A run's address carries them, so that it can lead back. */
export function listPlace({ screen, query }: Route): RunFilters & { cursor?: string[] } {
  return screen === 'runs' || screen === 'run' ? { ...readRunFilters(query), cursor: readTrail(query) } : {};
}

export function withLabel(filters: RunFilters, label: string): RunFilters {
  return { ...filters, label: [...new Set([...(filters.label ?? []), label])] };
}

/** The `label` among the edits is one more label. */
export function withEdits(filters: RunFilters, edits: Filters<keyof RunFilters>): RunFilters {
  const { label, ...others } = parseEdits(edits, INSTANTS);
  const edited = { ...filters, ...others };
  return label ? withLabel(edited, label) : edited;
}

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
  const labels = labelsOf(run);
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
