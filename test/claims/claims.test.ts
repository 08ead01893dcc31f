import { jest } from '@jest/globals';
import { Database } from '../../src/database/database.js';
import { RunTransactions } from '../../src/store/writes/run-transactions.js';
import { approval, delta, outcome } from '../support/api.js';
import { useService } from '../support/service.js';
import { range, until } from '../support/until.js';

const service = useService();
let worker;
beforeAll(async () => (worker = await service.root.issue()));

afterEach(() => jest.restoreAllMocks());

const keyed = (key) => ({ 'idempotency-key': key });
const waiting = (count) => until(async () => (await service.root.metric('runfeed_waiting_claims')) === count);

async function queued(agent_name) {
  const runId = await worker.startRun({ agent_name });
  await worker.approve(runId, await worker.pause(runId));
  return runId;
}

describe('a claim', () => {
  test('gets nothing while the run is paused, and has exactly one winner after the answer', async () => {
    const runId = await worker.startRun();
    expect(outcome(await worker.post(`/runs/${runId}/claim`))).toBe('409 already_claimed');
    const pauseId = await worker.pause(runId);
    expect(outcome(await worker.post(`/runs/${runId}/claim`, { wait_s: 0.1 }))).toBe('204');

    const claims = range(30).map(() => worker.post(`/runs/${runId}/claim`, { wait_s: 30 }));
    await waiting(30);
    await worker.approve(runId, pauseId);
    expect((await Promise.all(claims)).map(outcome).sort()).toEqual([
      '200',
      ...Array(29).fill('409 already_claimed'),
    ]);
    await waiting(0);
  });

  test('that waits is told when the run is cancelled', async () => {
    const runId = await worker.startRun();
    await worker.pause(runId);
    const claim = worker.post(`/runs/${runId}/claim`, { wait_s: 30 });
    await waiting(1);
    await worker.post(`/runs/${runId}/cancel`);
    expect(outcome(await claim)).toBe('409 run_finished');
  });

  test('is dropped when its client leaves, so the run stays for another worker', async () => {
    const runId = await worker.startRun();
    const pauseId = await worker.pause(runId);
    const leaving = new AbortController();
    const headers = { ...worker.authorization, 'content-type': 'application/json' };
    const claim = fetch(`${service.url}/runs/${runId}/claim`, {
      method: 'POST',
      headers,
      body: '{"wait_s":30}',
      signal: leaving.signal,
    });
    await waiting(1);
    leaving.abort();
    await expect(claim).rejects.toThrow();
    await waiting(0);
    await worker.approve(runId, pauseId);
    expect(outcome(await worker.post(`/runs/${runId}/claim`))).toBe('200');
  });

  test("of an agent's runs takes the longest-queued first", async () => {
    const runIds = [
      await worker.startRun({ agent_name: 'order' }),
      await worker.startRun({ agent_name: 'order' }),
    ];
    for (const runId of runIds.toReversed()) await worker.approve(runId, await worker.pause(runId));
    const next = () => worker.post('/claims', { agent_name: 'order', lease_s: 30 });
    expect((await next()).body).toMatchObject({ run: { run_id: runIds[1] }, lease_s: 30 });
    expect((await next()).body.run.run_id).toBe(runIds[0]);
    expect(outcome(await next())).toBe('204');
  });

  test('gives each of a fleet a different run', async () => {
    const early = await Promise.all(range(15).map(() => queued('fleet')));
    const claims = range(25).map(() => worker.ok('POST', '/claims', { agent_name: 'fleet', wait_s: 30 }));
    await waiting(10);
    const late = await Promise.all(range(10).map(() => queued('fleet')));
    expect((await Promise.all(claims)).map(({ run }) => run.run_id).sort()).toEqual(
      [...early, ...late].sort(),
    );
  });
});

describe('a crowd of claims', () => {
  test('takes a long queue with no claim losing a race', async () => {
    const runIds = await Promise.all(range(60).map(() => queued('crowd')));
    const attempts = jest.spyOn(service.app.get(RunTransactions), 'changeIfFree');
    const claims = await Promise.all(runIds.map(() => worker.ok('POST', '/claims', { agent_name: 'crowd' })));
    expect(claims.map(({ run }) => run.run_id).sort()).toEqual(runIds.sort());
    const results = await Promise.allSettled(attempts.mock.results.map(({ value }) => value));
    expect(results.length).toBeGreaterThanOrEqual(60);
    expect(results.filter(({ status }) => status === 'rejected')).toEqual([]);
  });

  test('is not woken by a queued run that it does not reach', async () => {
    await queued('private');
    const stranger = await service.root.issue({ subject: 'stranger' });
    const claim = stranger.ok('POST', '/claims', { agent_name: 'private', wait_s: 30 });
    await waiting(1);
    const statements = jest.spyOn(service.app.get(Database), 'rows');
    await queued('private');
    const own = await stranger.startRun({ agent_name: 'private' });
    await stranger.approve(own, await stranger.pause(own));
    expect((await claim).run.run_id).toBe(own);
    // Its own run is handed to it, so it never searches the queue.
    expect(statements.mock.calls.filter(([{ text }]) => text.includes('bytes_before'))).toEqual([]);
  });
});

describe('an idempotency key', () => {
  test('makes every write but a claim succeed again as it first did, whatever the run has done since', async () => {
    const runId = await worker.startRun();
    const sent = [];
    const write = async (route, body) => {
      const request = [`/runs/${runId}/${route}`, body, keyed(`key-${sent.length}`)];
      const response = await worker.post(...request);
      expect(response.status).toBeLessThan(300);
      sent.push({ request, response });
      return response.body;
    };
    await write('events', { events: [delta('a'), delta('b')] });
    const answers = [
      [approval({ checkpoint: 1 }), 'approval', { approved: false }],
      [{ kind: 'input', question: '?' }, 'input', { text: 't' }],
      [approval({ kind: 'client_tool' }), 'tool-results', { results: [{ call_id: 'c1', success: true }] }],
      [{ kind: 'paused' }, 'resume', {}],
    ];
    for (const [pause, route, answer] of answers) {
      await write(route, { expected_pause_id: (await write('pauses', pause)).pause_id, ...answer });
      await worker.claim(runId);
    }
    await write('cancel', {});
    await write('finish', { status: 'cancelled' });

    const log = await worker.history(runId);
    for (const { request, response } of sent) {
      expect(await worker.post(...request)).toMatchObject({ status: response.status, text: response.text });
    }
    expect(await worker.history(runId)).toEqual(log);
  });

  test('stores racing retries of an append once, among other appends', async () => {
    const runId = await worker.startRun();
    const responses = await Promise.all(
      range(60).map((at) =>
        worker.post(`/runs/${runId}/events`, { events: [delta(`${at % 6}`)] }, keyed(`k${at % 6}`)),
      ),
    );
    const log = await worker.history(runId);
    expect(log).toHaveLength(7);
    responses.forEach(({ status, body }, at) =>
      expect([status, log[body.first_sequence_index].data.text]).toEqual([201, `${at % 6}`]),
    );
  });

  test('is refused for another request, and is apart for each run and each subject', async () => {
    const [runId, other] = [await worker.startRun({ shared_with: ['user:second'] }), await worker.startRun()];
    const append = (api, to, text) =>
      api.post(`/runs/${to}/events`, { events: [delta(text)] }, keyed('same'));
    await append(worker, runId, 'a');
    expect(outcome(await append(worker, runId, 'b'))).toBe('409 idempotency_conflict');
    expect(outcome(await worker.post(`/runs/${runId}/finish`, { status: 'success' }, keyed('same')))).toBe(
      '409 idempotency_conflict',
    );
    expect(outcome(await append(worker, other, 'b'))).toBe('201');
    expect(
      (await append(await service.root.issue({ subject: 'second' }), runId, 'a')).body.first_sequence_index,
    ).toBe(2);
  });

  test('records successes only', async () => {
    const runId = await worker.startRun();
    const pauseId = await worker.pause(runId);
    const append = () => worker.post(`/runs/${runId}/events`, { events: [delta('a')] }, keyed('append'));
    const claim = () => worker.post(`/runs/${runId}/claim`, {}, keyed('claim'));
    expect([outcome(await append()), outcome(await claim())]).toEqual(['409 run_not_running', '204']);
    await worker.approve(runId, pauseId);
    expect([outcome(await claim()), outcome(await append())]).toEqual(['200', '201']);
  });

  test('recovers a claim of any run, and never takes a second run for it', async () => {
    const runIds = [await queued('lost'), await queued('lost'), await queued('lost')];
    const claim = (wait_s) => worker.ok('POST', '/claims', { agent_name: 'lost', wait_s }, keyed('one'));
    const twins = await Promise.all(range(6).map(claim));
    expect(new Set(twins.map((each) => JSON.stringify(each))).size).toBe(1);
    expect((await worker.ok('GET', '/runs?agent_name=lost&status=queued')).items).toHaveLength(2);

    for (const runId of runIds) await worker.post(`/runs/${runId}/cancel`, { force: true });
    expect(outcome(await worker.post('/claims', { agent_name: 'lost' }, keyed('one')))).toBe(
      '409 claim_lost',
    );
    expect(outcome(await worker.post('/claims', { agent_name: 'other' }, keyed('one')))).toBe(
      '409 idempotency_conflict',
    );
  });
});
