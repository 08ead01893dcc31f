import { approval, delta, outcome } from '../support/api.js';
import { loseWorker } from '../support/leases.js';
import { useService } from '../support/service.js';
import { range } from '../support/until.js';

const service = useService();
let owner, approver;
beforeAll(async () => {
  owner = await service.root.issue();
  approver = await service.root.issue({ subject: 'approver' });
});

/** A run, with writes under one claim. */
function holding(runId, claim) {
  const send = (method, route, body, headers) =>
    owner.send(method, `/runs/${runId}/${route}`, body, {
      ...(claim.claim_id && { 'runfeed-claim': claim.claim_id }),
      ...headers,
    });
  const post = (route, body = {}, headers) => send('POST', route, body, headers);
  return {
    ...claim,
    id: runId,
    post,
    save: (checkpoint, headers) => send('PUT', 'checkpoint', { checkpoint }, headers),
    log: (type, correlation_id, data) =>
      post('events', { events: [{ event_type: type, correlation_id, data }] }),
    everyWrite: async () =>
      (
        await Promise.all([
          post('events', { events: [delta('late')] }),
          post('heartbeat'),
          post('pauses', approval()),
          post('release'),
          post('ask-again', { call_ids: ['c1'] }),
          post('finish', { status: 'success' }),
          send('PUT', 'checkpoint', { checkpoint: 'late' }),
        ])
      ).map(outcome),
  };
}

async function start(request) {
  const run = await owner.ok('POST', '/runs', { agent_name: 'billing', ...request });
  return holding(run.run_id, run);
}
const claim = async ({ id }, headers) =>
  holding(id, await owner.ok('POST', `/runs/${id}/claim`, { resumable: true }, headers));
const handOn = async (run, body) => (await run.post('release', body), claim(run));
const stored = ({ id }) => service.sql('SELECT checkpoint FROM runfeed.checkpoints WHERE run_id = $1', [id]);
const decide = (run, { body }, answer = { approved: true }) =>
  approver.post(`/runs/${run.id}/approval`, { expected_pause_id: body.pause_id, ...answer });

describe('a checkpoint', () => {
  test.each([1, 100_000])(
    'is the latest that a pause, a release or its own route gave (%i characters)',
    async (length) => {
      const [a, b, c] = [...'abc'].map((char) => char.repeat(length));
      const first = await start({ shared_with: ['user:approver'] });
      await decide(first, await first.post('pauses', approval({ checkpoint: a })));
      let run = await handOn(await claim(first));
      expect(run).toMatchObject({ checkpoint: a, pause: { checkpoint: a, outcome: 'approved' } });
      expect(outcome(await run.save(b))).toBe('200');
      run = await handOn(run, { checkpoint: null });
      expect(run).toMatchObject({ checkpoint: b, pause: { checkpoint: null, outcome: 'approved' } });
      run = await handOn(run, { checkpoint: c });
      await decide(run, await run.post('pauses', approval()));
      run = await claim(run);
      expect(run).toMatchObject({ checkpoint: c, pause: { checkpoint: null } });
      await run.save(null);
      expect((await handOn(run)).checkpoint).toBeNull();
    },
  );

  test.each([1, 12_000])('is kept by a pause that gives null beside %i objects', async (count) => {
    const run = await start({ shared_with: ['user:approver'] });
    await run.save('kept');
    const tool_calls = [{ id: 'c1', name: 'refund', params: { rows: range(count).map(() => ({})) } }];
    await decide(run, await run.post('pauses', approval({ checkpoint: null, tool_calls })));
    expect((await claim(run)).checkpoint).toBe('kept');
  });

  test('is not put back by a late retry', async () => {
    const run = await start();
    for (const key of ['1', '2', '1']) await run.save(key, { 'idempotency-key': key });
    expect((await handOn(run)).checkpoint).toBe('2');
  });

  test('renews the lease', async () => {
    const run = await start({ lease_s: 600 });
    await service.sql(`UPDATE runfeed.runs SET seen_at = now() - interval '5 minutes' WHERE id = $1`, [
      run.id,
    ]);
    await run.save(1);
    expect(
      await service.sql(`SELECT FROM runfeed.runs WHERE id = $1 AND seen_at > now() - interval '1 minute'`, [
        run.id,
      ]),
    ).toHaveLength(1);
  });

  test.each([
    ['finishes', (run) => run.post('finish', { status: 'success' })],
    ['is cancelled', (run) => run.post('cancel', { force: true })],
    ['loses its last worker', (run) => loseWorker(service, run.id)],
    ['is erased', (run) => service.root.delete(`/runs/${run.id}`)],
  ])('is deleted when the run %s', async (_, end) => {
    const run = await start();
    await run.save('private');
    expect(await stored(run)).toHaveLength(1);
    await end(run);
    expect(await stored(run)).toEqual([]);
  });
});

describe('a run', () => {
  test('is queued again while it has attempts, which a release does not use', async () => {
    let run = await handOn(await start({ max_attempts: 3, input: 'work' }));
    for (const attempt of [1, 2, 3]) {
      expect(run).toMatchObject({ attempt, input: 'work', pause: null });
      await loseWorker(service, run.id);
      if (attempt < 3) run = await claim(run);
    }
    expect(await owner.ok('GET', `/runs/${run.id}`)).toMatchObject({
      status: 'error',
      failure_reason: 'worker_lost',
      attempt: 3,
    });
    const log = (await owner.history(run.id)).filter(({ event_type }) => event_type !== 'run.claimed');
    expect(log.slice(1, -1).map(({ event_type, data }) => [event_type, data.attempt])).toEqual([
      ['run.released', 1],
      ['run.requeued', 2],
      ['run.requeued', 3],
    ]);
  });

  const WAYS = [
    ['released', (run) => run.post('release')],
    ['taken from a lost worker', (run) => loseWorker(service, run.id)],
  ];

  test.each(WAYS)(
    'that was %s takes no write but under its new claim, which must be resumable',
    async (_, leave) => {
      const old = await start({ max_attempts: 2 });
      await leave(old);
      expect(outcome(await owner.post(`/runs/${old.id}/claim`, {}))).toBe('409 resumable_required');
      const current = await claim(old);
      for (const writer of [old, holding(old.id, {})])
        expect(await writer.everyWrite()).toEqual(Array(7).fill('409 claim_lost'));
      expect((await owner.ok('GET', `/runs/${old.id}`)).last_sequence_index).toBe(2);
      expect(outcome(await current.post('finish', { status: 'success' }))).toBe('200');
    },
  );

  test.each(WAYS)('that was asked to cancel ends as cancelled instead of being %s', async (_, leave) => {
    const run = await start({ max_attempts: 2 });
    await run.post('cancel');
    await leave(run);
    expect((await owner.history(run.id)).at(-1).data).toEqual({ status: 'cancelled', requested_by: 'owner' });
  });
});

describe("a call's progress", () => {
  const calls = (...ids) => ids.map((id) => ({ id, name: 'refund', params: { id } }));
  const progressOf = ({ pause }) => pause.tool_calls.map(({ progress }) => progress);

  async function approved(request, answer) {
    const run = await start({ shared_with: ['user:approver'], max_attempts: 5 });
    await run.log('tool.completed', 'c');
    await decide(
      run,
      await run.post('pauses', approval({ tool_calls: calls('a', 'b|1\t"', 'c'), ...request })),
      answer,
    );
    return claim(run, { 'idempotency-key': 'first' });
  }

  test('counts its own events since the answer, however long the log, and keeps the first result', async () => {
    const run = await approved();
    expect(progressOf(run)).toEqual(Array(3).fill('not_started'));
    await run.log('tool.started', 'a');
    await run.log('tool.completed', 'a', { result: 'first' });
    for (let batch = 0; batch < 21; batch++)
      await run.post('events', { events: range(1_000).map(() => delta('.')) });
    for (const [type, id] of [
      ['tool.started', 'a'],
      ['tool.started', 'b|1\t"'],
      ['other', 'c'],
    ])
      await run.log(type, id);
    const retried = await claim(run, { 'idempotency-key': 'first' });
    await loseWorker(service, run.id);
    for (const later of [retried, await claim(run)]) {
      expect(progressOf(later)).toEqual(['completed', 'started', 'not_started']);
      expect(later.pause.tool_calls[0].recorded).toEqual({ result: 'first' });
    }
  });

  test('brings recorded results up to a limit', async () => {
    const run = await approved({ tool_calls: calls(...'abcde') });
    for (const id of 'abcde') await run.log('tool.completed', id, { result: 'x'.repeat(1_000_000) });
    const { pause } = await handOn(run);
    expect(pause.tool_calls.map(({ progress, recorded }) => [progress, Boolean(recorded)])).toEqual(
      range(5).map((at) => ['completed', at < 4]),
    );
  });

  test('outlasts asking again, which has the same terms and the arguments that were approved', async () => {
    const mail = {
      id: 'b',
      name: 'mail',
      params: { to: '<EMAIL>', n: 1 },
      execution_params: { to: 'real', n: 1 },
      editable: true,
    };
    const terms = { approvers: ['user:approver', 'user:owner'], exclude_owner: true, reason: 'large' };
    const decisions = [
      { call_id: 'a', approved: true },
      { call_id: 'b', approved: true, params: { to: '<EMAIL>', n: 2 } },
      { call_id: 'c', approved: true },
      { call_id: 'd', approved: false },
    ];
    let run = await approved(
      {
        ...terms,
        expires_in_s: 600,
        checkpoint: 'state',
        tool_calls: [...calls('a'), mail, ...calls('c', 'd')],
      },
      { decisions },
    );
    await run.log('tool.completed', 'a', { result: 1 });
    await run.log('tool.started', 'b');
    run = await handOn(run);
    for (const call_ids of [['d'], ['b', 'unknown']])
      expect(outcome(await run.post('ask-again', { call_ids }))).toBe('400 invalid_argument');

    const again = await run.post('ask-again', { call_ids: ['b'] });
    expect(again.body).toMatchObject({
      ...terms,
      message: expect.stringMatching(/^In doubt/),
      expires_at: expect.any(String),
      pending_tool_calls: [{ id: 'b', params: { to: '<EMAIL>', n: 2 }, locked_fields: ['to'] }],
    });
    expect(
      outcome(await run.post('approval', { expected_pause_id: again.body.pause_id, approved: true })),
    ).toBe('403 not_an_approver');
    await decide(run, again);
    run = await claim(run);
    expect(run.pause).toMatchObject({
      outcome: 'mixed',
      checkpoint: 'state',
      tool_calls: [
        { id: 'a', progress: 'completed', recorded: { result: 1 } },
        {
          id: 'b',
          progress: 'not_started',
          approved: true,
          asked_again: true,
          edited_params: { to: 'real', n: 2 },
        },
        { id: 'c', progress: 'not_started', approved: true },
        { id: 'd', approved: false },
      ],
    });

    await run.log('tool.started', 'b');
    await run.log('tool.completed', 'c');
    run = await handOn(run);
    await decide(run, await run.post('ask-again', { call_ids: ['b'] }), { approved: false });
    run = await claim(run);
    expect(progressOf(run)).toEqual(['completed', 'not_started', 'completed', 'not_started']);
    expect(run.pause.tool_calls[1]).toMatchObject({ approved: false, asked_again: true });
    expect(run.pause.tool_calls[1]).not.toHaveProperty('edited_params');
    for (const route of ['events', 'pauses'])
      expect((await service.root.get(`/runs/${run.id}/${route}?include_payloads=true`)).text).not.toContain(
        'real',
      );
  });
});
