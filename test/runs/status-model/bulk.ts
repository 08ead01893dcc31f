/** Steps that can also be taken as the one entry of a bulk request, which must make no difference. */

const REQUESTS = {
  finish: ({ run_id, body, key, claim_id }) =>
    claim_id && ['finishes', { finishes: [{ ...body, run_id, claim_id, idempotency_key: key }] }],
  claimNext: ({ body, key }) => ['claims', { ...body, idempotency_keys: [key] }],
  result: ({ run_id }) => ['results', { run_ids: [run_id] }],
};

/** Gives what the step's own route would, or undefined if it has no bulk route. */
export async function sendInBulk(api, action, run_id, [, , body, headers = {}]) {
  const step = { run_id, body, key: headers['idempotency-key'], claim_id: headers['runfeed-claim'] };
  const [route, request] = REQUESTS[action]?.(step) ?? [];
  if (!route) return undefined;
  const { answer, problem } = (await api.ok('POST', `/bulk/${route}`, request))?.results[0] ?? {};
  return { status: problem?.status ?? (answer ? 200 : 204), body: problem ?? answer, isBulk: true };
}
