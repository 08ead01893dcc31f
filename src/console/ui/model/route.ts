/** Screens and their addresses. They live in the fragment, so the server needs no route for them. */
export const RUN_FILTERS = [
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

export interface PauseRef {
  run_id: string;
  pause_id: string;
}

export type Route =
  | { screen: 'inbox'; pause?: PauseRef }
  | { screen: 'runs'; filters: RunFilters }
  | { screen: 'run'; runId: string }
  | { screen: 'unknown' };

export function parseRoute(hash: string): Route {
  const [, path = '', query] = /^#?\/?([^?]*)\??(.*)$/.exec(hash) ?? [];
  const [screen = 'inbox', run_id, pause_id] = path.split('/').filter(Boolean);
  if (screen === 'inbox') return run_id && pause_id ? { screen, pause: { run_id, pause_id } } : { screen };
  if (screen !== 'runs') return { screen: 'unknown' };
  if (run_id) return { screen: 'run', runId: run_id };
  const given = [...new URLSearchParams(query)];
  const known = given.filter(([name, value]) => value && RUN_FILTERS.some((filter) => filter === name));
  return { screen, filters: Object.fromEntries(known) };
}

export const links = {
  inbox: '#/inbox',
  pause: ({ run_id, pause_id }: PauseRef) => `#/inbox/${run_id}/${pause_id}`,
  run: (runId: string) => `#/runs/${runId}`,
  runs(filters: RunFilters = {}) {
    const query = new URLSearchParams(Object.entries(filters).filter(([, value]) => value)).toString();
    return `#/runs${query && `?${query}`}`;
  },
};
