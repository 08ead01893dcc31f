import { delta } from './api.js';

/** Starts a run. The result is a heartbeat for `/appends` as it stands. */
export async function startHeld(api, request) {
  const { run_id, claim_id } = await api.ok('POST', '/runs', { agent_name: 'billing', ...request });
  return { run_id, claim_id };
}

export const entry = (held, batch, ...texts) => ({ ...held, batch, events: texts.map(delta) });

export const appendMany = async (api, ...appends) => (await api.ok('POST', '/appends', { appends })).results;

/** A result as `409 claim_lost`, the indexes `1-2`, or `alive` for a heartbeat. */
export function brief({ problem, first_sequence_index: first, last_sequence_index: last }) {
  if (problem) return `${problem.status} ${problem.code}`;
  return first === undefined ? 'alive' : `${first}-${last}`;
}

export const briefly = async (api, ...appends) => (await appendMany(api, ...appends)).map(brief);

export const textsOf = async (api, { run_id }) =>
  (await api.history(run_id)).flatMap(({ data }) => data.text ?? []);
