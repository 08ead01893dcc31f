/** Screens and their addresses. They live in the fragment, so the server needs no route for them. */
export interface PauseRef {
  run_id: string;
  pause_id: string;
}

/** What a screen keeps in its address. A list repeats its name, and what is empty is left out. */
export type Query = URLSearchParams | Partial<Record<string, string | readonly string[]>>;

const PLAIN_SCREENS = ['overview', 'audit', 'settings'] as const;

/** Each screen reads its own `query`. */
export type Route = { query: URLSearchParams } & (
  | { screen: 'inbox'; pause?: PauseRef }
  | { screen: 'run'; runId: string }
  | { screen: 'runs' | (typeof PLAIN_SCREENS)[number] | 'unknown' }
);

export function parseRoute(hash: string): Route {
  const [, path = '', search] = /^#?\/?([^?]*)\??(.*)$/.exec(hash) ?? [];
  const [screen = 'inbox', run_id, pause_id] = path.split('/').filter(Boolean);
  const query = new URLSearchParams(search);
  if (screen === 'inbox')
    return { screen, query, pause: run_id && pause_id ? { run_id, pause_id } : undefined };
  if (screen === 'runs') return run_id ? { screen: 'run', query, runId: run_id } : { screen, query };
  return { screen: PLAIN_SCREENS.find((name) => name === screen) ?? 'unknown', query };
}

function link(path: string, query: Query = {}): string {
  const given =
    query instanceof URLSearchParams
      ? [...query]
      : Object.entries(query).flatMap(([name, values = []]) => [values].flat().map((value) => [name, value]));
  const search = new URLSearchParams(given.filter(([, value]) => value)).toString();
  return `#/${path}${search && `?${search}`}`;
}

export const links = {
  inbox: (query?: Query) => link('inbox', query),
  pause: ({ run_id, pause_id }: PauseRef, query?: Query) => link(`inbox/${run_id}/${pause_id}`, query),
  runs: (query?: Query) => link('runs', query),
  run: (runId: string, query?: Query) => link(`runs/${runId}`, query),
  overview: (query?: Query) => link('overview', query),
  audit: (query?: Query) => link('audit', query),
  settings: (query?: Query) => link('settings', query),
};
