import { jest } from '@jest/globals';
import { WaitQueue } from '../../src/concurrency/wait-queue.js';
import { Database } from '../../src/database/database.js';
import { approval, outcome } from '../support/api.js';
import { useService } from '../support/service.js';
import { range, until } from '../support/until.js';

const service = useService({
  viewRules: { 'llm.completed': { input_tokens: 'number', output_tokens: 'number' } },
});
let agent_name, starter, worker, auditor;

beforeEach(async () => {
  agent_name = crypto.randomUUID();
  [starter, worker, auditor] = await Promise.all(
    [
      { subject: 'checkout', scopes: ['runs:start'] },
      { subject: 'fleet', scopes: ['runs:write', 'runs:read'], groups: [`agent:${agent_name}`] },
      { subject: 'auditor', scopes: ['runs:read', 'runs:payloads', 'runs:all'] },
    ].map((key) => service.root.issue(key)),
  );
});

const queue = (request) => starter.startRun({ agent_name, queued: true, ...request });
const claimNext = (request) => worker.ok('POST', '/claims', { agent_name, resumable: true, ...request });
const resultOf = (api, runId, query = '') => api.get(`/runs/${runId}/result${query}`);

describe('a run that is started queued', () => {
  test('goes to a resumable claim of its agent, oldest first, with its input', async () => {
    const created = await starter.post(
      '/runs',
      `{"agent_name":"${agent_name}","queued":true,"input":{"n":1234567890123456789}}`,
    );
    expect(created).toMatchObject({
      status: 201,
      body: { status: 'queued', created_by: 'checkout', attempt: 1 },
    });
    expect(created.body).not.toHaveProperty('claim_id');
    const later = [await queue(), await queue({ input: 'x'.repeat(100_000) })];

    expect(outcome(await worker.post('/claims', { agent_name }))).toBe('204');
    expect(outcome(await worker.post(`/runs/${later[0]}/claim`, {}))).toBe('409 resumable_required');
    const first = await worker.post('/claims', { agent_name, resumable: true });
    expect(first.body).toMatchObject({
      run: { run_id: created.body.run_id },
      attempt: 1,
      checkpoint: null,
      pause: null,
      lease_s: null,
    });
    expect(first.text).toContain('"input":{"n":1234567890123456789}');
    expect([await claimNext(), await claimNext()]).toMatchObject([
      { run: { run_id: later[0] }, input: null },
      { run: { run_id: later[1] }, input: 'x'.repeat(100_000) },
    ]);
  });

  test("is reached by its agent's group, which reaches no other run", async () => {
    const [runId, others] = [await queue(), await queue({ agent_name: 'other' })];
    const direct = await (await service.root.issue()).startRun({ agent_name });
    await service.root.ok('PUT', `/runs/${runId}/access`, { owner_id: 'someone', shared_with: [] });
    expect((await worker.ok('GET', '/runs')).items).toMatchObject([{ run_id: runId, shared_with: [] }]);
    for (const id of [others, direct])
      expect(outcome(await worker.get(`/runs/${id}`))).toBe('404 run_not_found');
    const stranger = await service.root.issue({ tenant_id: 'globex', groups: [`agent:${agent_name}`] });
    expect(outcome(await stranger.post('/claims', { agent_name, resumable: true }))).toBe('204');
  });

  test('wakes a worker that waits, and not one that could not take it', async () => {
    const plain = worker.post('/claims', { agent_name, wait_s: 1 });
    const waiting = claimNext({ wait_s: 30, default_lease_s: 60 });
    await until(async () => (await service.root.metric('runfeed_waiting_claims')) === 2);
    const runId = await queue();
    expect(await waiting).toMatchObject({ run: { run_id: runId }, lease_s: 60 });
    expect(outcome(await plain)).toBe('204');
    await queue({ lease_s: 5 });
    expect((await claimNext({ default_lease_s: 60 })).lease_s).toBe(5);
  });

  test('is saved together with the claim that was waiting, which gets nothing from a repeated start', async () => {
    const waitForOne = async (tools) => {
      const claim = claimNext({ wait_s: 25, tools });
      await until(() => service.root.metric('runfeed_waiting_claims'));
      return { claim };
    };
    const request = { request_id: agent_name, tools: ['own'], input: 'first', start_by_s: 60 };
    const first = await waitForOne(['declared']);
    const started = await starter.ok('POST', '/runs', { agent_name, queued: true, ...request });
    expect(started).toMatchObject({ status: 'queued', last_sequence_index: 0 });
    expect(await first.claim).toMatchObject({
      run: { run_id: started.run_id, status: 'running' },
      input: 'first',
    });
    const rows = await service.sql(
      `SELECT DISTINCT c.xmin::text, tools, start_by FROM runfeed.event_chunks c JOIN runfeed.runs ON id = run_id WHERE id = $1`,
      [started.run_id],
    );
    expect(rows).toMatchObject([{ tools: ['declared', 'own'], start_by: null }]);

    const second = await waitForOne();
    expect(await queue(request)).toBe(started.run_id);
    const next = await queue();
    expect((await second.claim).run.run_id).toBe(next);
  });

  test('shows the tools that its claim declares, to a follower who came before it too', async () => {
    const runId = await queue({ tools: ['own'] });
    const feed = await auditor.feed(`/runs/${runId}/live`);
    await feed.received(1);
    await claimNext({ tools: ['refund'] });
    await worker.append(
      runId,
      ...['own', 'refund', 'made-up'].map((tool_name) => ({
        event_type: 'tool.started',
        data: { tool_name },
      })),
    );
    await worker.finish(runId);
    await feed.done;
    for (const events of [feed.events, await auditor.history(runId)])
      expect(events.flatMap(({ data }) => data.tool_name ?? [])).toEqual(['own', 'refund', '<unknown_tool>']);
  });

  test('ends as not_started unless it is claimed in time', async () => {
    const claimed = await queue({ start_by_s: 1 });
    await claimNext();
    const late = await queue({ start_by_s: 1 });
    expect((await resultOf(starter, late, '?wait_s=30')).body).toEqual({
      status: 'error',
      output: null,
      failure_reason: 'not_started',
    });
    expect((await auditor.ok('GET', `/runs/${claimed}`)).status).toBe('running');
    const { items } = await auditor.ok('GET', `/runs?failure_reason=not_started&agent_name=${agent_name}`);
    expect(items).toMatchObject([{ run_id: late, finished_at: items[0].updated_at }]);
    expect((await auditor.history(late)).at(-1).data).toEqual({
      status: 'error',
      failure_reason: 'not_started',
    });
  });

  test('is not given out past that time, even before a sweep has ended it', async () => {
    const runId = await queue({ start_by_s: 60 });
    await service.sql(`UPDATE runfeed.runs SET start_by = now() WHERE id = $1`, [runId]);
    const claims = [
      worker.post(`/runs/${runId}/claim`, { resumable: true }),
      worker.post('/claims', { agent_name, resumable: true }),
    ];
    expect((await Promise.all(claims)).map(outcome)).toEqual(['409 run_finished', '204']);
  });

  test('counts in the metrics while it waits', async () => {
    const before = await service.root.metric('runfeed_queued_runs');
    const runId = await queue();
    await service.sql(`UPDATE runfeed.runs SET status_at = now() - interval '1 hour' WHERE id = $1`, [runId]);
    expect(await service.root.metric('runfeed_queued_runs')).toBe(before + 1);
    expect(await service.root.metric('runfeed_oldest_queued_seconds')).toBeCloseTo(3_600, -2);
  });

  test.each([
    [{ queued: false, start_by_s: 5 }, /^start_by_s applies only/],
    [{ max_attempts: 11 }, /^max_attempts must be/],
    [{ max_attempts: 0 }, /^max_attempts must be/],
    [{ queued: 'true' }, /^queued must be/],
  ])('is refused for %j', async (request, detail) => {
    const response = await worker.post('/runs', { agent_name, queued: true, ...request });
    expect(response.body).toMatchObject({ status: 400, detail: expect.stringMatching(detail) });
    expect((await worker.ok('GET', `/runs?agent_name=${agent_name}`)).items).toEqual([]);
  });
});

test('runs:start only queues, and cancels and reads the result of what it queued', async () => {
  const own = await queue();
  const shared = await worker.startRun({ agent_name, queued: true, shared_with: ['user:checkout'] });
  const direct = await (await service.root.issue({ subject: 'checkout' })).startRun();
  const refused = [
    starter.post('/runs', { agent_name }),
    starter.get(`/runs/${own}`),
    starter.post(`/runs/${own}/claim`, { resumable: true }),
    starter.send('PATCH', `/runs/${own}/labels`, { labels: {} }),
    ...[shared, direct].flatMap((id) => [starter.post(`/runs/${id}/cancel`, {}), resultOf(starter, id)]),
    resultOf(worker, own),
  ];
  expect((await Promise.all(refused)).map(outcome)).toEqual(Array(9).fill('403 forbidden'));
  expect((await starter.ok('POST', `/runs/${own}/cancel`, {})).status).toBe('cancelled');
  expect((await resultOf(starter, own)).body).toEqual({
    status: 'cancelled',
    output: null,
    failure_reason: null,
  });
});

describe('a result', () => {
  test('is the same for one who waited and one who came later, with the error only for runs:payloads', async () => {
    const runId = await queue();
    expect(outcome(await resultOf(starter, runId, '?wait_s=0.05'))).toBe('204');
    const waiting = [starter, auditor].map((api) => resultOf(api, runId, '?wait_s=30'));
    await claimNext();
    await worker.post(
      `/runs/${runId}/finish`,
      '{"status":"error","output":{"error":1234567890123456789},"error":"secret"}',
    );
    for (const [mine, audited] of [
      await Promise.all(waiting),
      [await resultOf(starter, runId), await resultOf(auditor, runId)],
    ]) {
      expect(mine.text).toBe(
        '{"status":"error","failure_reason":null,"output":{"error":1234567890123456789}}',
      );
      expect(audited.body.error).toBe('secret');
    }
  });

  test('of a run that was cancelled is given without a wait', async () => {
    const runId = await queue();
    await starter.ok('POST', `/runs/${runId}/cancel`, {});
    const waits = jest.spyOn(WaitQueue.prototype, 'wait');
    expect((await resultOf(starter, runId, '?wait_s=30')).body.status).toBe('cancelled');
    expect(waits).not.toHaveBeenCalledWith(runId, expect.anything());
    waits.mockRestore();
  });

  test('is awaited by many with no connection held', async () => {
    const runId = await queue();
    const waiting = range(100).map(() => resultOf(starter, runId, '?wait_s=30'));
    await until(async () => (await service.root.metric('runfeed_waiting_results')) === 100);
    // The embedded database has one connection, and a pool ten.
    await service.app.get(Database).assertWritable();
    await claimNext();
    await worker.finish(runId, { output: 42 });
    expect(new Set((await Promise.all(waiting)).map(({ body }) => body.output))).toEqual(new Set([42]));
    expect(await service.root.metric('runfeed_waiting_results')).toBe(0);
  });

  test.each([
    ['its run is erased', (runId) => `/runs/${runId}`, '404 run_not_found'],
    ['its key is revoked', () => `/keys/${starter.keyId}`, '401 unauthenticated'],
  ])('is awaited no longer once %s', async (_, pathOf, refusal) => {
    const runId = await queue();
    const waiting = resultOf(starter, runId, '?wait_s=30');
    await until(async () => (await service.root.metric('runfeed_waiting_results')) === 1);
    await service.root.ok('DELETE', pathOf(runId));
    expect(outcome(await waiting)).toBe(refusal);
  });
});

describe('usage', () => {
  test('is the exact sum of what was stored, with a retry counted once and nonsense not at all', async () => {
    const runId = await worker.startRun();
    const event = (data) => `{"event_type":"llm.completed","data":${data}}`;
    const append = (key, ...all) =>
      worker.ok('POST', `/runs/${runId}/events`, `{"events":[${all.map(event)}]}`, {
        'idempotency-key': key,
      });
    for (const key of ['a', 'a'])
      await append(key, '{"input_tokens":10,"cost_usd":0.1}', '{"output_tokens":3,"cost_usd":0.2}');
    await append(
      'b',
      '{"input_tokens":"7","output_tokens":1e400,"cost_usd":null}',
      '{"input_tokens":1.00000000000000000001}',
    );
    await worker.append(runId, { event_type: 'other', data: { input_tokens: 5 } });
    expect((await worker.finish(runId)).usage.input_tokens).toBe(11);
    expect((await auditor.ok('GET', `/runs/${runId}`)).usage).toEqual({
      input_tokens: 11,
      output_tokens: 3,
      cost_usd: 0.3,
    });
  });

  test('shows a figure that its view rule hides only to runs:payloads, and not as a guest', async () => {
    const guest = await service.root.issue({ subject: 'guest', scopes: ['runs:read', 'runs:payloads'] });
    const [feed, audited] = [await worker.feed('/live'), await auditor.feed('/live')];
    const runId = await worker.startRun({ agent_name });
    await worker.append(runId, { event_type: 'llm.completed', data: { input_tokens: 1, cost_usd: 77.125 } });
    await worker.pause(runId, approval({ approvers: ['user:guest'] }));
    await feed.received(2);
    feed.close();
    await audited.received(2);
    audited.close();
    expect(audited.text).toContain('"cost_usd":77.125');
    const paths = [`/runs/${runId}`, `/runs?agent_name=${agent_name}`];
    const reads = [worker, guest].flatMap((api) => [...paths, '/pending'].map((path) => api.get(path)));
    for (const { text } of [feed, ...(await Promise.all(reads))])
      expect(text).toContain('"usage":{"input_tokens":1,"output_tokens":0}');
    for (const path of [...paths, '/pending'])
      expect((await auditor.get(path)).text).toContain('"cost_usd":77.125');
  });
});

describe('labels', () => {
  const patch = (api, runId, labels) => api.send('PATCH', `/runs/${runId}/labels`, { labels });

  test('are set and removed, by a holder of the run, also once it has ended', async () => {
    const runId = await worker.startRun({ labels: { keep: 'a', drop: 'b' }, shared_with: ['user:owner'] });
    const { finished_at } = await worker.finish(runId);
    const changed = await patch(worker, runId, {
      drop: null,
      absent: null,
      ticket: agent_name,
      ['__proto__']: 'x',
    });
    expect(changed.body).toMatchObject({ finished_at });
    expect(Object.keys(changed.body.labels).sort()).toEqual(['__proto__', 'keep', 'ticket']);
    expect((await worker.ok('GET', `/runs?label=ticket:${agent_name}`)).items).toMatchObject([
      { labels: changed.body.labels },
    ]);
    expect(outcome(await patch(await service.root.issue(), runId, { keep: null }))).toBe('403 forbidden');
  });

  test.each([[{ 'a:b': 'c' }], [{ a: 1 }], [null], [Object.fromEntries(range(32).map((at) => [at, '']))]])(
    'that are bad change nothing (%#)',
    async (labels) => {
      const runId = await worker.startRun({ labels: { keep: 'a' } });
      expect((await patch(worker, runId, labels)).body).toMatchObject({
        status: 400,
        detail: expect.stringMatching(/^labels/),
      });
      expect((await worker.ok('GET', `/runs/${runId}`)).labels).toEqual({ keep: 'a' });
    },
  );
});
