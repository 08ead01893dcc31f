import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { AgentWorker, type WorkerOptions } from '../../src/client/index.js';
import { range, until } from '../support/until.js';
import { collect, refund, useProxiedServer } from './setup.js';

const world = useProxiedServer();
const newWorker = (options: Partial<WorkerOptions> = {}) =>
  new AgentWorker(world.client(), { agent_name: crypto.randomUUID(), ...options });
const logOf = (id: string) => collect(world.direct.follow(id, { include_payloads: true }));
const typesOf = async (id: string) => (await logOf(id)).map((event) => event.event_type);
const appends = () => world.proxy.seen.filter(({ path }) => path === '/appends');
const statusOf = async (id: string) => (await world.direct.getRun(id)).status;
const aborted = (signal: AbortSignal) => signal.aborted || once(signal, 'abort');

async function nextPause(id: string) {
  for await (const { event_type, data } of world.direct.follow(id)) {
    if (event_type === 'run.paused' && data.run_id) return { expected_pause_id: data.pause_id as string };
  }
  throw new Error('The run ended without a pause.');
}

const approve = async (id: string) => world.direct.decide(id, { ...(await nextPause(id)), approved: true });

describe('recording', () => {
  test('writes everything once and in order when the first response to every request is lost', async () => {
    const tried = new Set();
    world.proxy.fault = ({ headers, body }) => {
      const request = headers['idempotency-key'] ?? body;
      return tried.has(request) ? undefined : (tried.add(request), 'lose_response');
    };
    const agent_name = crypto.randomUUID();
    const worker = newWorker({ agent_name });
    const first = await worker.start();
    for (let n = 0; n < 2_500; n++) await first.append('count', { n });
    await first.pause({ ...refund, checkpoint: { step: 2 } });
    await approve(first.id);
    const { run, pause } = (await worker.claimNext())!;
    await run.execute(async () => pause.checkpoint);

    const log = await logOf(run.id);
    expect(log.slice(1, -4).map(({ data }) => data.n)).toEqual(range(2_500));
    expect(log.slice(-4).map((event) => event.event_type)).toEqual([
      'run.paused',
      'run.resumed',
      'run.claimed',
      'run.completed',
    ]);
    expect(log.at(-1)!.data.output).toEqual({ step: 2 });
    expect((await world.direct.listRuns({ agent_name })).items).toHaveLength(1);
    expect(appends().length).toBeLessThanOrEqual(8);
  });

  test('records an object as it was when it was appended', async () => {
    const run = await newWorker().start();
    const data = { n: 1 };
    void run.append('count', data, 'call-1');
    data.n = 2;
    await run.finish();
    expect((await logOf(run.id))[1]).toMatchObject({ data: { n: 1 }, correlation_id: 'call-1' });
  });

  test('holds the agent back while the server is behind, and keeps each request within the limit', async () => {
    const run = await newWorker().start();
    let catchUp = () => {};
    world.proxy.inject({ until: new Promise<void>((resolve) => (catchUp = resolve)) });
    let queued = 0;
    const writing = run.execute(async () => {
      for (; queued < 20; queued++) await run.append('large', { text: '€'.repeat(300_000) });
    });
    await until(() => appends().length > 0);
    expect(queued).toBeLessThan(15);
    catchUp();
    await writing;
    expect(await world.direct.getRun(run.id)).toMatchObject({ status: 'success', last_sequence_index: 21 });
    expect(Math.max(...appends().map(({ body }) => Buffer.byteLength(body)))).toBeLessThan(8 * 2 ** 20);
  });

  test('stops a run whose appends pile up unawaited', async () => {
    const run = await newWorker().start();
    world.proxy.fault = () => ({ status: 403 });
    for (let n = 0; n < 40; n++) void run.append('large', { text: 'x'.repeat(1_000_000) });
    expect(run.signal.reason).toMatchObject({ code: 'too_large' });
    await expect(run.flush()).rejects.toMatchObject({ code: 'too_large' });
    world.proxy.inject();
    await run.finish({ status: 'error' });
  });

  test('keeps the events ahead of a refused one, none after it, and ends the run as an error', async () => {
    const run = await newWorker().start();
    const work = run.execute(async () => {
      for (const type of ['a', 'b', 'c']) void run.append(type);
      void run.append('not a type');
      void run.append('d');
    });
    await expect(work).rejects.toMatchObject({ code: 'invalid_argument' });
    expect(await typesOf(run.id)).toEqual(['run.started', 'a', 'b', 'c', 'run.error']);
  });

  test('ends the run with the error that the work threw', async () => {
    const run = await newWorker().start();
    await expect(run.execute(() => Promise.reject(new Error('no model')))).rejects.toThrow('no model');
    expect((await logOf(run.id)).at(-1)).toMatchObject({
      event_type: 'run.error',
      data: { error: 'Error: no model' },
    });
  });

  test('refuses to start the work of a request_id again, or to write after a pause', async () => {
    const worker = newWorker();
    const run = await worker.start({ request_id: 'ticket-7' });
    const expectRefused = (runStatus) =>
      expect(worker.start({ request_id: 'ticket-7' })).rejects.toMatchObject({
        code: 'already_started',
        runId: run.id,
        runStatus,
      });
    await expectRefused('running');
    await run.pause(refund);
    await expectRefused('waiting_approval');
    await expect(run.append('late')).rejects.toMatchObject({ code: 'run_not_running' });
    await approve(run.id);
    await worker.claim(run.id);
    await expectRefused('running');
  });
});

describe('a worker that has lost its run', () => {
  test('stores nothing once another has claimed it, and execute rejects', async () => {
    const run = await newWorker().start();
    await world.direct.pause(run.id, refund);
    await approve(run.id);
    await world.direct.claim(run.id);
    await expect(run.execute(() => run.append('late'))).rejects.toMatchObject({ code: 'claim_lost' });
    expect(await world.direct.getRun(run.id)).toMatchObject({ status: 'running', last_sequence_index: 3 });
  });

  test.each([
    ['its lease ran out', (id: string) => logOf(id), 'claim_lost'],
    ['it was ended from outside', (id: string) => world.direct.finish(id, { status: 'error' }), 'claim_lost'],
    ['it was erased', (id: string) => world.direct.deleteRun(id), 'run_not_found'],
  ])('is told so by execute when %s', async (_, lose, code) => {
    const run = await newWorker({ lease_s: 1 }).start();
    world.proxy.fault = () => ({ status: 502 });
    const work = run.execute(async () => {
      await lose(run.id);
      world.proxy.fault = () => undefined;
      await aborted(run.signal);
    });
    await expect(work).rejects.toMatchObject({ code });
  });
});

describe('asking and claiming', () => {
  test('ask waits for the answer and carries on', async () => {
    const run = await newWorker({ heartbeatMs: 5 }).start();
    const work = run.execute(async () => (await run.ask(refund)).outcome);
    await approve(run.id);
    await work;
    expect((await logOf(run.id)).at(-1)!.data).toMatchObject({ status: 'success', output: 'approved' });
  });

  test('ask never returns the answer to a later pause', async () => {
    const run = await newWorker().start();
    let letClaim = () => {};
    world.proxy.inject(undefined, { until: new Promise<void>((resolve) => (letClaim = resolve)) });
    const work = run.execute(async () => (await run.ask(refund)).outcome);
    await world.direct.decide(run.id, { ...(await nextPause(run.id)), approved: false });
    await world.direct.claim(run.id);
    await world.direct.pause(run.id, refund);
    await approve(run.id);
    letClaim();
    await expect(work).rejects.toMatchObject({ code: 'pause_mismatch' });
    expect(await statusOf(run.id)).toBe('error');
  });

  test('a wait that is aborted gives null, or the claim that it had just won', async () => {
    const worker = newWorker();
    const run = await worker.start();
    await run.pause(refund);
    expect(await worker.claim(run.id, { signal: AbortSignal.timeout(50) })).toBeNull();

    await approve(run.id);
    world.proxy.inject('swallow_response');
    const controller = new AbortController();
    const claiming = worker.claimNext({ signal: controller.signal });
    for await (const { event_type } of world.direct.follow(run.id)) if (event_type === 'run.claimed') break;
    controller.abort();
    expect(await (await claiming)!.run.finish()).toMatchObject({ run_id: run.id, status: 'success' });
  });

  test('renews a lease, its own and an inherited one, through quiet work', async () => {
    const started = await newWorker({ lease_s: 1 }).start();
    const paused = await newWorker({ lease_s: 1 }).start();
    await paused.pause(refund);
    await approve(paused.id);
    const { run: claimed } = (await newWorker().claim(paused.id))!;

    const unattended = await world.direct.createRun({ agent_name: 'unattended', lease_s: 2 });
    expect((await logOf(unattended.run_id)).at(-1)!.data.failure_reason).toBe('worker_lost');
    for (const run of [started, claimed]) expect((await run.finish()).status).toBe('success');
  });
});

describe('cancelling', () => {
  test.each([
    ['a heartbeat', 20, (run) => aborted(run.signal)],
    ['an append', 60_000, (run) => run.append('step').then(() => aborted(run.signal))],
    ['a refused pause', 60_000, (run) => run.pause(refund)],
  ] as [string, number, (run: Awaited<ReturnType<AgentWorker['start']>>) => unknown][])(
    'reaches the signal through %s',
    async (_, heartbeatMs, work) => {
      const run = await newWorker({ heartbeatMs }).start();
      await world.direct.cancel(run.id);
      await run.execute(async () => void (await work(run)));
      expect(run.signal.reason).toMatchObject({ code: 'cancel_requested' });
      expect(await statusOf(run.id)).toBe('cancelled');
    },
  );

  test('by force stops the work', async () => {
    const run = await newWorker({ heartbeatMs: 20 }).start();
    await world.direct.cancel(run.id, { force: true });
    await run.execute(() => sleep(60_000, undefined, { signal: run.signal }));
    expect(run.signal.reason).toMatchObject({ code: 'run_finished' });
  });

  test('during ask ends the wait', async () => {
    const run = await newWorker().start();
    const work = run.execute(async () => (await run.ask(refund)).outcome);
    await nextPause(run.id);
    await world.direct.cancel(run.id);
    await work;
    expect(run.signal.reason).toMatchObject({ code: 'run_finished' });
  });
});
