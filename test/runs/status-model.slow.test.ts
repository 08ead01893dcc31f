import fc from 'fast-check';
import { approval, outcome } from '../support/api.js';
import { useService } from '../support/service.js';
import { range } from '../support/until.js';

const service = useService();
const SECRET = 'planted-secret';
const FINISHED = ['success', 'cancelled'];

/** The status diagram: each step gives the state after it, the events that it logs, and its answer. */
function apply(state, { action, fenced }) {
  const { status, cancelRequested } = state;
  const refuse = (code) => [state, [], `409 ${code}`];
  const move = (to, event, answer = '200') => [
    { ...state, status: to, claimHolds: state.claimHolds && to === status },
    [event],
    answer,
  ];
  if (fenced && !state.claimHolds) return refuse('claim_lost');
  const notRunning =
    status !== 'running' && refuse(FINISHED.includes(status) ? 'run_finished' : 'run_not_running');
  switch (action) {
    case 'append':
      return notRunning || move('running', 'tool.started', '201');
    case 'appendMany':
      return notRunning || move('running', 'tool.started');
    case 'pause':
      if (notRunning || cancelRequested) return notRunning || refuse('cancel_requested');
      return [
        { ...state, status: 'waiting_approval', pauseKnown: false, claimHolds: false },
        ['run.paused'],
        '201',
      ];
    case 'approve':
    case 'reject':
      return status === 'waiting_approval' && state.pauseKnown
        ? move('queued', 'run.resumed')
        : refuse('pause_mismatch');
    case 'claim':
      if (status === 'queued') return move('running', 'run.claimed');
      return status === 'waiting_approval'
        ? [state, [], '204']
        : refuse(status === 'running' ? 'already_claimed' : 'run_finished');
    case 'finish':
      return notRunning || move('success', 'run.completed');
    case 'cancel':
    case 'cancelParent':
    case 'force':
      if (FINISHED.includes(status)) return [state, [], '200'];
      if (status !== 'running' || action === 'force') return move('cancelled', 'run.cancelled');
      return [{ ...state, cancelRequested: true }, cancelRequested ? [] : ['run.cancel_requested'], '200'];
  }
}

const orders = (items) =>
  items.length === 0
    ? [[]]
    : items.flatMap((item, at) => orders(items.toSpliced(at, 1)).map((rest) => [item, ...rest]));

/** The state after some order of these concurrent steps that explains their answers and what they logged. */
function explain(state, steps, logged) {
  for (const order of orders(steps)) {
    let now = state;
    const events = [];
    const fits = order.every((step) => {
      const [next, added, answer] = apply(now, step);
      now = next;
      events.push(...added);
      return answer === outcome(step.response);
    });
    if (fits && events.join() === logged.join())
      return { ...now, pauseKnown: true, claimHolds: now.status === 'running' };
  }
  throw new Error(
    `From ${state.status}, no order of ${steps.map(({ action, response }) => `${action}: ${outcome(response)}`)} logs ${logged}`,
  );
}

const REQUESTS = {
  append: () => [
    'events',
    { events: [{ event_type: 'tool.started', data: { tool_name: SECRET, params: SECRET } }] },
  ],
  appendMany: () => REQUESTS.append(),
  pause: () => [
    'pauses',
    approval({
      tool_calls: [{ id: 'c1', name: 't', params: {}, execution_params: { key: SECRET } }],
      checkpoint: SECRET,
      expires_in_s: 600,
    }),
  ],
  approve: (expected_pause_id) => ['approval', { expected_pause_id, approved: true, reason: SECRET }],
  reject: (expected_pause_id) => ['approval', { expected_pause_id, approved: false, reason: SECRET }],
  claim: () => ['claim', {}],
  cancel: () => ['cancel', {}],
  cancelParent: () => ['cancel', {}],
  force: () => ['cancel', { force: true }],
  finish: () => ['finish', { status: 'success', output: SECRET }],
};

/** The one entry of a request to `/appends` is answered as a request of its own would be. */
async function send(api, request) {
  const response = await api.post(...request);
  if (request[0] !== '/appends') return response;
  const [result] = response.body.results;
  return { status: result.problem?.status ?? 200, body: result.problem ?? result };
}

/** The test itself moves expiry times. */
const withoutExpiry = ({ status, body }) => ({ status, ...body, expires_at: undefined });

const WEIGHTS = {
  append: 4,
  appendMany: 6,
  pause: 12,
  approve: 6,
  reject: 4,
  claim: 12,
  cancel: 1,
  cancelParent: 1,
  force: 1,
  finish: 1,
};
const FENCED = ['append', 'pause', 'finish'];
const action = fc.oneof(
  ...Object.entries(WEIGHTS).map(([name, weight]) => ({ arbitrary: fc.constant(name), weight })),
);
const round = fc.record({
  actions: fc.array(action, { minLength: 1, maxLength: 4 }),
  expires: fc.nat(3).map((draw) => draw === 0),
  retry: fc.nat(),
  sendsClaim: fc.boolean(),
});

test('random and concurrent steps follow the status diagram, with no gap, no second outcome and no leak', async () => {
  const worker = await service.root.issue();
  const reader = await service.root.issue({ scopes: ['runs:read'] });
  const outcomesSeen = new Set();

  async function play(rounds) {
    const parent_run_id = await worker.startRun();
    const started = await worker.ok('POST', '/runs', { agent_name: 'billing', input: SECRET, parent_run_id });
    const runId = started.run_id;
    let claimId = started.claim_id;
    let batches = 0;
    const feed = await reader.feed(`/runs/${runId}/live`);
    let state = { status: 'running', cancelRequested: false, pauseKnown: true, claimHolds: true };
    let pauseId = runId;
    let log = await reader.history(runId);
    const succeeded = [];

    for (const [number, { actions, expires, retry, sendsClaim }] of rounds.entries()) {
      const expired = expires && state.status === 'waiting_approval';
      if (expired) {
        await service.sql(`UPDATE runfeed.pauses SET expires_at = now() - interval '2 ms' WHERE id = $1`, [
          pauseId,
        ]);
        // Whoever comes first, the sweep or a step, records the expiry; a claim makes sure that someone does.
        state = { ...state, status: 'queued' };
        actions.splice(0, 1, 'claim');
      }
      const earlier = succeeded[retry % succeeded.length];
      const repeating = earlier && send(worker, earlier.request);
      const isClaimCurrent = state.claimHolds && earlier?.response.body.claim_id === claimId;
      const steps = await Promise.all(
        actions.map(async (drawn, at) => {
          // A worker has one numbered batch under way at a time.
          const name = drawn === 'appendMany' && actions.indexOf(drawn) < at ? 'append' : drawn;
          const [route, body] = REQUESTS[name](pauseId);
          if (name === 'appendMany') {
            const entry = { run_id: runId, claim_id: claimId, batch: batches + 1, ...body };
            const request = ['/appends', { appends: [entry] }];
            return { action: name, fenced: true, request, response: await send(worker, request) };
          }
          const fenced = sendsClaim && FENCED.includes(name);
          const headers = {
            'idempotency-key': `${number}-${at}`,
            ...(fenced && { 'runfeed-claim': claimId }),
          };
          const request = [
            `/runs/${name === 'cancelParent' ? parent_run_id : runId}/${route}`,
            body,
            headers,
          ];
          return { action: name, fenced, request, response: await worker.post(...request) };
        }),
      );
      const repeated = await repeating;
      // A claim is given again only while it holds, which a step of this round may have ended.
      const mayBeLost = earlier?.action === 'claim' && steps.some(({ response }) => response.status < 300);
      if (earlier?.action === 'claim' && (!isClaimCurrent || (mayBeLost && repeated.status === 409)))
        expect(outcome(repeated)).toBe('409 claim_lost');
      // A repeated batch has its first indexes, and the latest news of a cancel.
      else if (earlier?.action === 'appendMany')
        expect(repeated.body).toEqual({ ...earlier.response.body, cancel_requested: expect.any(Boolean) });
      else if (earlier) expect(withoutExpiry(repeated)).toEqual(withoutExpiry(earlier.response));
      if (steps.some(({ action, response }) => action === 'appendMany' && response.status === 200)) batches++;
      const claimed = steps.find(({ response }) => response.body?.claim_id);
      if (claimed) [claimId, batches] = [claimed.response.body.claim_id, 0];
      for (const { action, response } of steps)
        outcomesSeen.add(outcome(response)).add(`${action} ${outcome(response)}`);
      succeeded.push(...steps.filter(({ response }) => [200, 201].includes(response.status)));

      const before = log.length;
      log = await reader.history(runId);
      if (expired) expect(log[before].data).toMatchObject({ outcome: 'expired', answered_by: null });
      state = explain(
        state,
        steps,
        log.slice(before + Number(expired)).map((event) => event.event_type),
      );
      pauseId = log.findLast((event) => event.event_type === 'run.paused')?.data.pause_id ?? pauseId;
      expect((await reader.ok('GET', `/runs/${runId}`)).status).toBe(state.status);
      expect(JSON.stringify(log) + (await reader.get(`/runs/${runId}/pending`)).text).not.toContain(SECRET);
    }

    expect(log.map((event) => event.sequence_index)).toEqual(range(log.length));
    const trail = await reader.get(`/runs/${runId}/pauses`);
    for (const { pause_id, outcome: result } of trail.body.items) {
      const logged = log.filter(
        (event) => event.event_type === 'run.resumed' && event.data.pause_id === pause_id,
      );
      expect(logged.map((event) => event.data.outcome)).toEqual(
        result === null || result === 'cancelled' ? [] : [result],
      );
      outcomesSeen.add(result);
    }
    await feed.received(log.length);
    feed.close();
    expect(feed.indexes).toEqual(range(log.length));
    expect(feed.text + trail.text).not.toContain(SECRET);
  }

  await fc.assert(
    fc.asyncProperty(fc.array(round, { minLength: 6, maxLength: 14 }), (rounds) =>
      play(structuredClone(rounds)),
    ),
    { seed: 20270102, numRuns: 30, endOnFailure: true },
  );
  expect([...outcomesSeen]).toEqual(
    expect.arrayContaining([
      'approved',
      'rejected',
      'expired',
      'cancelled',
      '409 claim_lost',
      'appendMany 200',
      'appendMany 409 claim_lost',
    ]),
  );
});
