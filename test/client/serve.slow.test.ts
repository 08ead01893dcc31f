import { once } from 'node:events';
import { jest } from '@jest/globals';
import { AgentWorker } from '../../src/client/index.js';
import { Api, ROOT_KEY } from '../support/api.js';
import { range, until } from '../support/until.js';
import { collect, problem, refund, useProxiedServer } from './setup.js';

let agent_name, stops;
beforeEach(() => void ([agent_name, stops] = [crypto.randomUUID(), []]));
afterEach(() => Promise.all(stops.map((stop) => stop())));
// After those hooks, so that workers stop while their proxy is still there.
const world = useProxiedServer();

function serve(handler, options = {}, workerOptions = {}) {
  const [stopping, errors] = [new AbortController(), []];
  const worker = new AgentWorker(world.client(), { agent_name, ...workerOptions });
  const done = worker.serve(handler, {
    signal: stopping.signal,
    graceMs: 0,
    onError: (error) => errors.push(error),
    ...options,
  });
  const stop = () => (stopping.abort(), done);
  stops.push(() => stop().catch(() => undefined));
  return { done, errors, stop };
}

const queue = async (request) =>
  (await world.direct.createRun({ agent_name, queued: true, ...request })).run_id;
const resultOf = (id) => world.direct.waitForResult(id);
const logOf = (id) => collect(world.direct.follow(id, { include_payloads: true }));
const pending = (id) => until(() => world.direct.getPending(id));
const approve = async (id) =>
  world.direct.decide(id, { expected_pause_id: (await pending(id)).pause_id, approved: true });
const never = () => new Promise(() => {});

describe('serve', () => {
  test('says once that it cannot reach Runfeed, and goes on trying', async () => {
    const logged = jest.spyOn(console, 'error').mockReturnValue();
    const send = jest.fn(() => Promise.reject(new TypeError('fetch failed')));
    const stopping = new AbortController();
    const worker = new AgentWorker(world.client({ fetch: send }), { agent_name });
    const done = worker.serve(never, { signal: stopping.signal });
    await until(() => send.mock.calls.length > 3);
    stopping.abort();
    await done;
    expect(logged.mock.calls).toEqual([[expect.stringContaining('The connection to Runfeed failed')]]);
    logged.mockRestore();
  });

  test('executes each run once, no more at a time than it may, and goes on after one fails', async () => {
    const ids = await Promise.all(range(30).map((input) => queue({ input })));
    let [running, most] = [0, 0];
    const { errors } = serve(
      async (run, { input }) => {
        most = Math.max(most, ++running);
        await until(() => most === 4).finally(() => running--);
        if (input === 7) throw new Error('unlucky');
        return input * 2;
      },
      { concurrency: 4 },
    );
    const results = await Promise.all(ids.map(resultOf));
    expect(results.map(({ output, error }) => output ?? error)).toEqual(
      range(30).map((n) => (n === 7 ? 'Error: unlucky' : n * 2)),
    );
    expect([most, await until(() => errors.length)]).toEqual([4, 1]);
  });

  test('gives the handler its checkpoint as it was, and the answer', async () => {
    const state = { at: new Date(5), image: new Uint8Array([0, 255]) };
    const seen = [];
    serve(
      (run, work) => (seen.push(work), work.pause ? 'done' : run.pause({ ...refund, checkpoint: state })),
    );
    const id = await queue({ input: 'hello' });
    await approve(id);
    await resultOf(id);
    expect(seen).toMatchObject([
      { input: 'hello', checkpoint: null, pause: null, attempt: 1 },
      { input: 'hello', checkpoint: state, pause: { outcome: 'approved', checkpoint: state }, attempt: 1 },
    ]);
  });

  test.each([
    ['ask', (run) => run.ask(refund), /run\.pause/],
    [
      'a checkpoint that would change',
      (run) => run.pause({ ...refund, checkpoint: { run } }),
      /checkpoint\.run would not/,
    ],
  ])('refuses %s before anyone is asked', async (_, handler, words) => {
    serve(handler);
    const id = await queue();
    expect((await resultOf(id)).error).toMatch(words);
    expect((await world.direct.listPauses(id)).items).toEqual([]);
  });

  test('cuts what cannot be stored, and the run succeeds', async () => {
    const huge = 'x'.repeat(2_000_000);
    serve(async (run) => (await run.append('tool.completed', { result: huge, success: true }, 'a|b'), huge));
    const id = await queue();
    expect(await resultOf(id)).toMatchObject({
      status: 'success',
      output: expect.stringMatching(/x\[truncated: \d+ more characters]$/),
    });
    expect((await logOf(id)).at(-2)).toMatchObject({
      correlation_id: 'a|b',
      data: { success: true, truncated: true },
    });
  });

  test('drains: claims no more, lets work finish, and releases the rest with its checkpoint', async () => {
    const [quick, slow] = [await queue({ input: 'quick' }), await queue({ input: 'slow' })];
    const signals = [];
    let finish;
    const { stop, errors } = serve(
      async (run, { input }) => {
        await run.checkpoint('half');
        signals.push(run.signal);
        return input === 'quick' ? new Promise((resolve) => (finish = resolve)) : once(run.signal, 'abort');
      },
      { graceMs: 1_000 },
    );
    await until(() => signals.length === 2);
    const stopped = stop();
    finish('in time');
    await stopped;
    const late = await queue();
    expect([(await resultOf(quick)).output, errors, signals.filter(({ aborted }) => aborted).length]).toEqual(
      ['in time', [], 1],
    );
    expect(await world.direct.claim(slow, { resumable: true })).toMatchObject({
      checkpoint: 'half',
      attempt: 1,
      lease_s: 60,
    });
    expect((await world.direct.getRun(late)).last_sequence_index).toBe(0);
  });

  test('ends its drain although the service is away', async () => {
    let isRunning;
    const { stop } = serve(() => ((isRunning = true), never()));
    const id = await queue();
    await until(() => isRunning);
    world.proxy.fault = () => ({ status: 502 });
    await stop();
    expect((await world.direct.getRun(id)).status).toBe('running');
  });

  test('rejects when its claims are refused', async () => {
    world.proxy.fault = () => problem(403, 'forbidden');
    await expect(serve(never).done).rejects.toMatchObject({ code: 'forbidden' });
    await expect(serve(never, { concurrency: 0 }).done).rejects.toThrow('concurrency');
  });

  test('goes on when the run that a claim won is gone, and holds one claim open once it is idle', async () => {
    world.proxy.inject(problem(404, 'run_not_found'));
    serve(() => 'done');
    for (const id of await Promise.all(range(5).map(() => queue()))) await resultOf(id);
    const waiting = () => new Api(world.url, ROOT_KEY).metric('runfeed_waiting_claims');
    await until(async () => (await waiting()) > 1);
    await until(async () => (await waiting()) === 1, 30_000);
    expect((await resultOf(await queue())).output).toBe('done');
  });

  test('is told when it blocks for longer than its lease, and the next attempt counts', async () => {
    const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
    const { errors } = serve(
      (_, { attempt }) => (attempt === 1 && block(3_500), attempt),
      {},
      { lease_s: 1 },
    );
    expect((await resultOf(await queue({ max_attempts: 2 }))).output).toBe(2);
    expect(await until(() => errors[0])).toMatchObject({ code: 'claim_lost' });
  });
});

describe('callOnce', () => {
  const THREE = {
    kind: 'approval',
    tool_calls: [...'abc'].map((id) => ({ id, name: 'refund', params: { id } })),
  };
  const WAYS = {
    'one after another': async (calls, call) => {
      const results = [];
      for (const each of calls) results.push(await call(each));
      return results;
    },
    together: (calls, call) => Promise.all(calls.map(call)),
    'with errors swallowed': (calls, call) =>
      Promise.all(calls.map((each) => call(each).catch(() => 'failed'))),
  };
  const handlerOf =
    (way, tool) =>
    (run, { pause }) =>
      pause ? way(pause.tool_calls, (call) => run.callOnce(call, tool)) : run.pause(THREE);

  test.each(Object.keys(WAYS))(
    'asks again about the interrupted call alone, when calls run %s',
    async (name) => {
      const ran = [];
      const first = serve(
        handlerOf(WAYS['one after another'], ({ id }) => (ran.push(id), id === 'b' ? never() : id)),
      );
      const id = await queue();
      await approve(id);
      await until(() => ran.length === 2);
      await first.stop();

      const { errors } = serve(handlerOf(WAYS[name], ({ id }) => (ran.push(id), id)));
      expect((await pending(id)).pending_tool_calls).toMatchObject([{ id: 'b' }]);
      expect(ran).toEqual(name === 'one after another' ? ['a', 'b'] : ['a', 'b', 'c']);
      await approve(id);
      expect((await resultOf(id)).output).toEqual(['a', 'b', 'c']);
      expect([ran.sort(), errors]).toEqual([['a', 'b', 'b', 'c'], []]);
    },
  );

  test('asks again about a call that a drain cut off, even if the next handler never reaches it', async () => {
    let hasBegun;
    const untilAborted = (run) => (
      (hasBegun = true),
      once(run.signal, 'abort').then(() => Promise.reject(run.signal.reason))
    );
    const first = serve((run, { pause }) =>
      pause ? run.callOnce({ id: 'b' }, () => untilAborted(run)) : run.pause(THREE),
    );
    const id = await queue();
    await approve(id);
    await until(() => hasBegun);
    await first.stop();
    serve(() => 'nothing to do');
    expect((await pending(id)).pending_tool_calls).toMatchObject([{ id: 'b' }]);
  });

  test('lets no pause hide a call that is still running, and begins none once the handler has ended', async () => {
    const ran = [];
    serve((run, { pause }) => {
      if (!pause) return run.pause(THREE);
      const call = (id) => run.callOnce({ id }, () => ran.push(id));
      return Promise.all([call('a').then(() => call('b')), run.pause(refund)]);
    });
    const id = await queue();
    await approve(id);
    expect((await resultOf(id)).error).toContain('still running');
    expect([ran, (await logOf(id)).at(-2).event_type]).toEqual([['a'], 'tool.completed']);
  });

  test('runs a call once in a claim, gives a recorded failure again, and refuses one that was not approved', async () => {
    let runs = 0;
    serve(async (run, { pause, checkpoint }) => {
      if (!pause) return run.pause(THREE);
      const call = (id) =>
        run
          .callOnce({ id }, () => Promise.reject(new Error(`no ${++runs}`)))
          .catch((error) => error.code ?? error.message);
      const outcomes = await Promise.all([...'aabz'].map(call));
      return checkpoint ? [checkpoint, outcomes] : run.release(outcomes);
    });
    const id = await queue();
    const decisions = [...'abc'].map((call_id) => ({ call_id, approved: call_id === 'a' }));
    await world.direct.decide(id, { expected_pause_id: (await pending(id)).pause_id, decisions });
    expect((await resultOf(id)).output).toEqual(
      Array(2).fill(['no 1', 'no 1', 'not_approved', 'not_approved']),
    );
  });

  test.each([
    ['lost', (id) => world.direct.release(id), 'queued'],
    ['asked to cancel', (id) => world.direct.cancel(id), 'cancelled'],
  ])('runs nothing on a run that was %s without its worker knowing', async (_, interfere, status) => {
    const worker = new AgentWorker(world.client(), { agent_name });
    const started = await worker.start();
    await started.pause(refund);
    await approve(started.id);
    const { run, pause } = await worker.claimNext();
    await interfere(run.id);
    let hasRun = false;
    await run.execute(() => run.callOnce(pause.tool_calls[0], () => (hasRun = true))).catch(() => undefined);
    expect([hasRun, (await world.direct.getRun(run.id)).status]).toEqual([false, status]);
  });
});

test('waitForResult waits through a restart of the service', async () => {
  const id = await queue();
  const result = world.client().waitForResult(id);
  await until(() => world.proxy.seen.length > 0);
  await world.restart('SIGTERM');
  serve(() => 'after');
  expect((await result).output).toBe('after');
});
