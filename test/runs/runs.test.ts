import { approval, delta, outcome, USER_SCOPES } from '../support/api.js';
import { useService } from '../support/service.js';
import { range, until } from '../support/until.js';

const service = useService();
let owner;
beforeAll(async () => (owner = await service.root.issue()));

const ids = (page) => page.items.map((run) => run.run_id);

describe('a run', () => {
  test('goes from start through pause, answer and claim to its end, with one event for each step', async () => {
    const created = await owner.post('/runs', {
      agent_name: 'billing',
      labels: { channel: 'chat' },
      input: 'private',
    });
    expect(created.status).toBe(201);
    expect(created.body).toEqual({
      run_id: expect.stringMatching(/^.{14}7/),
      tenant_id: 'acme',
      agent_name: 'billing',
      status: 'running',
      owner_id: 'owner',
      created_by: 'owner',
      shared_with: [],
      labels: { channel: 'chat' },
      request_id: null,
      parent_run_id: null,
      pause_id: null,
      cancel_requested: false,
      last_sequence_index: 0,
      created_at: expect.stringMatching(/^\d{4}-.*\.\d{3}Z$/),
      updated_at: created.body.created_at,
      finished_at: null,
      started_queued: false,
      attempt: 1,
      failure_reason: null,
      usage: { input_tokens: 0, output_tokens: 0, cost_usd: 0 },
      claim_id: expect.any(String),
    });
    const { run_id } = created.body;
    const feed = await owner.feed(`/runs/${run_id}/live`);
    const all = await owner.feed('/live');

    expect(await owner.append(run_id, delta('a'), delta('b'))).toEqual({
      first_sequence_index: 1,
      last_sequence_index: 2,
      cancel_requested: false,
    });
    const pauseId = await owner.pause(run_id);
    expect(await owner.ok('GET', `/runs/${run_id}`)).toMatchObject({
      status: 'waiting_approval',
      pause_id: pauseId,
    });
    expect(await owner.approve(run_id, pauseId)).toMatchObject({ status: 'queued', pause_id: null });
    expect((await owner.claim(run_id)).run.status).toBe('running');
    expect(await owner.finish(run_id, { output: 'private' })).toMatchObject({
      status: 'success',
      last_sequence_index: 6,
    });

    const types = [
      'run.started',
      'message.delta',
      'message.delta',
      'run.paused',
      'run.resumed',
      'run.claimed',
      'run.completed',
    ];
    expect((await owner.history(run_id)).map((event) => event.event_type)).toEqual(types);
    await feed.done;
    expect(feed.events.map((event) => event.event_type)).toEqual(types);
    expect(feed.end).toEqual({ reason: 'terminal', cursor: 6 });
    await all.received(4);
    expect(all.events.map((event) => event.event_type)).toEqual(types.slice(3));
    all.close();
  });

  test('takes writes only while it is running, and a refused write stores nothing', async () => {
    const runId = await owner.startRun();
    const writes = () =>
      Promise.all([
        owner.post(`/runs/${runId}/events`, { events: [delta('x')] }),
        owner.post(`/runs/${runId}/pauses`, approval()),
        owner.post(`/runs/${runId}/heartbeat`),
        owner.post(`/runs/${runId}/finish`, { status: 'success' }),
      ]).then((responses) => responses.map(outcome));

    const pauseId = await owner.pause(runId);
    expect(await writes()).toEqual(Array(4).fill('409 run_not_running'));
    await owner.approve(runId, pauseId);
    expect(await writes()).toEqual(Array(4).fill('409 run_not_running'));
    await owner.claim(runId);
    await owner.finish(runId, { status: 'error', error: 'boom' });
    expect(await writes()).toEqual(Array(4).fill('409 run_finished'));
    expect(await owner.history(runId)).toHaveLength(5);
  });

  test('numbers the appends of racing writers with no gap, and keeps each request together', async () => {
    const runId = await owner.startRun();
    const results = await Promise.all(
      range(60).map((at) => owner.append(runId, delta(`${at}a`), delta(`${at}b`))),
    );
    const log = await owner.history(runId);
    expect(log.map((event) => event.sequence_index)).toEqual(range(121));
    results.forEach(({ first_sequence_index: first, last_sequence_index: last }, at) => {
      expect([log[first].data.text, log[last].data.text, last - first]).toEqual([`${at}a`, `${at}b`, 1]);
    });
  });

  test('in a shared commit is not harmed by a refused request to another run', async () => {
    const [good, finished] = [await owner.startRun(), await owner.startRun()];
    await owner.finish(finished);
    const responses = await Promise.all(
      range(20).map((at) => owner.post(`/runs/${at % 2 ? finished : good}/events`, { events: [delta('x')] })),
    );
    expect(responses.map(outcome)).toEqual(range(20).map((at) => (at % 2 ? '409 run_finished' : '201')));
  });
});

describe('starting a run', () => {
  test('again with its request_id finds the first, even when the requests race', async () => {
    const request = { agent_name: 'billing', request_id: 'ticket-1', input: { a: 1, b: 2 } };
    const responses = await Promise.all(range(8).map(() => owner.post('/runs', request)));
    expect(responses.map(outcome).sort()).toEqual([...Array(7).fill('200'), '201']);
    const runId = responses[0].body.run_id;
    expect(new Set(responses.map(({ body }) => body.run_id))).toEqual(new Set([runId]));

    expect((await owner.post('/runs', { ...request, input: { b: 2, a: 1 } })).body.run_id).toBe(runId);
    expect(outcome(await owner.post('/runs', { ...request, input: 'other' }))).toBe(
      '409 idempotency_conflict',
    );
    expect(ids(await owner.ok('GET', '/runs?request_id=ticket-1'))).toEqual([runId]);
    for (const other of [{ subject: 'other' }, { tenant_id: 'globex' }]) {
      expect(outcome(await (await service.root.issue(other)).post('/runs', request))).toBe('201');
    }
  });

  test('needs a tenant from an all-tenant caller, and takes no other tenant from anyone else', async () => {
    expect((await service.root.post('/runs', { agent_name: 'a' })).body.detail).toMatch(
      /tenant_id is required/,
    );
    expect(
      (await service.root.post('/runs', { agent_name: 'a', tenant_id: null })).body.tenant_id,
    ).toBeNull();
    expect(outcome(await owner.post('/runs', { agent_name: 'a', tenant_id: 'acme' }))).toBe('201');
    for (const tenant_id of ['globex', null])
      expect(outcome(await owner.post('/runs', { agent_name: 'a', tenant_id }))).toBe('403 forbidden');
  });

  test('takes as its parent only a run of the same tenant that the caller reaches', async () => {
    const parent_run_id = await owner.startRun();
    const child = await owner.startRun({ parent_run_id });
    expect(ids(await owner.ok('GET', `/runs?parent_run_id=${parent_run_id}`))).toEqual([child]);
    const stranger = await service.root.issue({ subject: 'stranger' });
    expect(outcome(await stranger.post('/runs', { agent_name: 'a', parent_run_id }))).toBe(
      '404 run_not_found',
    );
    expect(
      outcome(await service.root.post('/runs', { agent_name: 'a', tenant_id: 'globex', parent_run_id })),
    ).toBe('404 run_not_found');
  });

  test('works with every name at its longest, in four-byte characters', async () => {
    const long = (seed) =>
      String.fromCodePoint(...range(255).map((at) => 0x20000 + (((at + seed) * 7919) % 40_000)));
    const user = await service.root.issue({ subject: long(1), tenant_id: long(2), groups: [long(3)] });
    const runId = await user.startRun({
      agent_name: long(4),
      request_id: long(5),
      shared_with: [`group:${long(3)}`],
      labels: { [long(6)]: long(7) },
    });
    await user.approve(runId, await user.pause(runId));
    expect(ids(await user.ok('GET', `/runs?label=${encodeURIComponent(`${long(6)}:${long(7)}`)}`))).toEqual([
      runId,
    ]);
  });
});

describe('the run list', () => {
  let user, admin;
  const made = [];
  beforeAll(async () => {
    user = await service.root.issue({ tenant_id: 'lists', groups: ['support'] });
    admin = await service.root.issue({
      tenant_id: 'lists',
      subject: 'admin',
      scopes: [...USER_SCOPES, 'runs:all'],
    });
    for (const at of range(12)) {
      const request = {
        agent_name: at % 2 ? 'odd' : 'even',
        labels: { third: `${at % 3}`, url: 'https://a:1' },
      };
      made.unshift(
        await (at % 4
          ? user.startRun({ ...request, shared_with: ['group:support'] })
          : admin.startRun({ ...request, owner_id: 'owner' })),
      );
    }
    await user.finish(made[0]);
    await user.pause(made[1]);
  });

  test.each([1, 5, 12])(
    'pages newest first, %i at a time, with each run once however it is reached',
    async (limit) => {
      for (const reader of [user, admin]) {
        const seen = [];
        for (let cursor = ''; cursor !== null;) {
          const page = await reader.ok('GET', `/runs?limit=${limit}${cursor && `&cursor=${cursor}`}`);
          expect(page.items.length).toBeGreaterThan(0);
          seen.push(...ids(page));
          cursor = page.next_cursor;
        }
        expect(seen).toEqual(made);
      }
    },
  );

  test('applies each filter', async () => {
    for (const reader of [user, admin]) {
      const list = async (query) => ids(await reader.ok('GET', `/runs?${query}`));
      expect(await list('status=success')).toEqual([made[0]]);
      expect(await list('status=success&status=waiting_approval')).toEqual(made.slice(0, 2));
      expect(await list('agent_name=odd')).toEqual(made.filter((_, at) => at % 2 === 0));
      expect(await list('label=third:2&label=url:https://a:1&agent_name=odd')).toEqual([made[0], made[6]]);
      expect(await list('label=third:2&label=third:1')).toEqual([]);
      expect(await list('owner_id=owner')).toEqual(made);
      expect(await list('owner_id=admin')).toEqual([]);
      expect(await list('tenant_id=acme')).toEqual([]);
    }
    expect(ids(await service.root.ok('GET', '/runs?tenant_id=lists'))).toEqual(made);
  });

  test('reads a time in any unambiguous spelling, and names the cause for the rest', async () => {
    const { created_at } = await user.ok('GET', `/runs/${made[5]}`);
    const ahead = new Date(Date.parse(created_at) + 7_200_000).toISOString().slice(0, -1);
    for (const time of [
      created_at,
      created_at.toLowerCase(),
      `${ahead}%2B02:00`,
      `${ahead}+02:00`,
      `${ahead.replace('T', '%20')}%2B0200`,
    ]) {
      expect(ids(await user.ok('GET', `/runs?created_after=${time}`))).toEqual(made.slice(0, 5));
      expect(ids(await user.ok('GET', `/runs?created_before=${time}`))).toEqual(made.slice(6));
    }
    expect(ids(await user.ok('GET', '/runs?created_after=2020-01-01'))).toEqual(made);
    for (const time of [
      '01/02/2027',
      '2027-02-30',
      '2027-01-01T10:00:00',
      '2027-01-01T25:00Z',
      '0000-01-01',
    ]) {
      expect((await user.get(`/runs?created_after=${time}`)).body.detail).toMatch(
        /^created_after must be an ISO 8601/,
      );
    }
  });

  test('is cut by bytes', async () => {
    const big = await service.root.issue({ tenant_id: 'big' });
    const shared_with = range(1000).map((at) => `user:${String(at).padEnd(255, 'x')}`);
    for (let count = 0; count < 18; count++) await big.startRun({ shared_with });
    const first = await big.ok('GET', '/runs');
    const second = await big.ok('GET', `/runs?cursor=${first.next_cursor}`);
    expect([first.items.length, second.items.length, second.next_cursor]).toEqual([16, 2, null]);
  });
});

describe('cancelling', () => {
  test('asks a running run, whose worker can then append and finish but not pause', async () => {
    const runId = await owner.startRun();
    expect(await owner.ok('POST', `/runs/${runId}/cancel`)).toMatchObject({
      status: 'running',
      cancel_requested: true,
    });
    await owner.ok('POST', `/runs/${runId}/cancel`);
    expect((await owner.append(runId, delta('x'))).cancel_requested).toBe(true);
    expect(await owner.ok('POST', `/runs/${runId}/heartbeat`)).toEqual({ cancel_requested: true });
    expect(outcome(await owner.post(`/runs/${runId}/pauses`, approval()))).toBe('409 cancel_requested');
    await owner.finish(runId, { status: 'cancelled' });
    expect((await owner.history(runId)).slice(1).map(({ event_type, data }) => [event_type, data])).toEqual([
      ['run.cancel_requested', { requested_by: 'owner' }],
      ['message.delta', expect.anything()],
      ['run.cancelled', { status: 'cancelled', requested_by: 'owner' }],
    ]);
  });

  test('ends a paused, a queued or a forced run at once, and leaves a finished one alone', async () => {
    const [paused, queued, running] = [
      await owner.startRun(),
      await owner.startRun(),
      await owner.startRun(),
    ];
    const pauseId = await owner.pause(paused);
    await owner.approve(queued, await owner.pause(queued));
    for (const [runId, body] of [[paused], [queued], [running, { force: true }]]) {
      const run = await owner.ok('POST', `/runs/${runId}/cancel`, body);
      expect(run).toMatchObject({ status: 'cancelled', pause_id: null });
      expect(await owner.ok('POST', `/runs/${runId}/cancel`, { force: true })).toEqual(run);
      expect(outcome(await owner.post(`/runs/${runId}/claim`))).toBe('409 run_finished');
    }
    expect(
      outcome(await owner.post(`/runs/${paused}/approval`, { expected_pause_id: pauseId, approved: true })),
    ).toBe('409 pause_mismatch');
    expect((await owner.ok('GET', `/runs/${paused}/pauses`)).items[0].outcome).toBe('cancelled');
  });
});

test('a lease ends a silent run as worker_lost, and spares one that writes, beats or is paused', async () => {
  const [silent, writing, beating, paused, unleased] = await Promise.all(
    [2, 2, 2, 1, undefined].map((lease_s) => owner.startRun({ lease_s })),
  );
  const pauseId = await owner.pause(paused);
  const statusOf = async (runId) => (await owner.ok('GET', `/runs/${runId}`)).status;
  await until(async () => {
    await Promise.all([owner.append(writing, delta('x')), owner.ok('POST', `/runs/${beating}/heartbeat`)]);
    return (await statusOf(silent)) === 'error';
  });
  expect((await owner.history(silent)).at(-1).data).toEqual({
    status: 'error',
    failure_reason: 'worker_lost',
  });
  expect(await Promise.all([writing, beating, paused, unleased].map(statusOf))).toEqual([
    'running',
    'running',
    'waiting_approval',
    'running',
  ]);

  await owner.approve(paused, pauseId);
  expect((await owner.claim(paused)).lease_s).toBe(1);
  await until(async () => (await statusOf(paused)) === 'error');
  expect(outcome(await owner.post(`/runs/${paused}/claim`))).toBe('409 run_finished');
});

test('erasing a run leaves no row of it but the word for followers, and ends its feeds', async () => {
  const eraser = await service.root.issue({ scopes: ['runs:erase'] });
  const runId = await owner.startRun();
  await owner.ok('POST', `/runs/${runId}/events`, { events: [delta('x')] }, { 'idempotency-key': 'k' });
  await owner.pause(runId);
  const feed = await owner.feed(`/runs/${runId}/live`);
  await feed.received(3);

  expect(outcome(await eraser.delete(`/runs/${runId}`))).toBe('204');
  await feed.done;
  expect(feed.end).toEqual({ reason: 'access_ended', cursor: 2 });
  expect(outcome(await eraser.delete(`/runs/${runId}`))).toBe('404 run_not_found');
  for (const table of ['event_chunks', 'pauses', 'receipts', 'run_readers', 'erasures']) {
    expect(await service.sql(`SELECT FROM runfeed.${table} WHERE run_id = $1`, [runId])).toHaveLength(0);
  }
  expect(await service.sql('SELECT event_type FROM runfeed.activity WHERE run_id = $1', [runId])).toEqual([
    { event_type: 'erased' },
  ]);
});
