const RUN_FILTERS = [
  'status',
  'failure_reason',
  'agent_name',
  'owner_id',
  'label',
  'request_id',
  'tenant_id',
  'parent_run_id',
] as const;
export type RunFilters = Partial<Record<(typeof RUN_FILTERS)[number], string>>;

export function readRunFilters(query: URLSearchParams): RunFilters {
  return Object.fromEntries(
    [...query].filter(([name, value]) => value && RUN_FILTERS.some((filter) => filter === name)),
  );
}
