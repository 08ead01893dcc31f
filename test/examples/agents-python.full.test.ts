import { EventEmitter, once } from 'node:events';
import type { CreateRunRequest, Json } from '../../src/client/index.js';
import type { Seen } from '../client/faulty-proxy.js';
import { usePrograms } from '../client/programs.js';
import { collect, problem, useProxiedServer } from '../client/setup.js';
import { until } from '../support/until.js';

const world = useProxiedServer();
const startProgram = usePrograms();
let key: string;
let workers: ReturnType<typeof startProgram>[];

beforeAll(async () => {
  const request = { subject: 'python', groups: ['agent:cleanup-agent'], scopes: ['runs:write' as const] };
  ({ key } = await world.direct.createKey(request));
});
beforeEach(() => void (workers = []));

/** The example as it is, or with some of its names replaced by the Python in `changes`. */
function launch(changes?: string) {
  const program = `from worker import *\n${changes}\nserve("cleanup-agent", cleanup_agent, {"delete_backups": delete_backups})`;
  const worker = startProgram(
    'python3',
    ['-B', ...(changes ? ['-c', program] : ['examples/python/worker.py'])],
    {
      PYTHONPATH: 'examples/python',
      RUNFEED_URL: world.proxy.url,
      RUNFEED_KEY: key,
    },
  );
  workers.push(worker);
  return worker;
}

const slowTool = (seconds: number) => `
def delete_backups(params, real=delete_backups):
    result = real(params)
    time.sleep(${seconds})
    return result`;

/** Kills this test's workers, and gives the arguments of each call that their tools printed. */
async function callsMade() {
  for (const { child } of workers) child.kill('SIGKILL');
  const outputs = await Promise.all(workers.map(async ({ ended }) => (await ended).output));
  return [...outputs.join('').matchAll(/^delete_backups (.+)$/gm)].map(([, params]) => JSON.parse(params));
}

async function start(more: Partial<CreateRunRequest> = {}) {
  const request = { agent_name: 'cleanup-agent', queued: true, input: { volume: 'archive' }, ...more };
  return (await world.direct.createRun(request)).run_id;
}

async function decide(runId: string, approved = true, params?: Json) {
  const pause = await until(() => world.direct.getPending(runId));
  const decisions = [{ call_id: 'call-1', approved, params }];
  await world.direct.decide(runId, { expected_pause_id: pause.pause_id, decisions });
  return pause;
}

const resultOf = (runId: string) => world.direct.waitForResult(runId);
const logOf = (runId: string) => collect(world.direct.follow(runId, { include_payloads: true }));
const typesOf = async (runId: string) => (await logOf(runId)).map(({ event_type }) => event_type);
const ASKED = { older_than_days: 30 };
const CLEANED = { status: 'success', output: { volume: 'archive', deleted: 12 } };

describe('the Python worker', () => {
  it('serves one run after another, and does exactly what was decided', async () => {
    launch();
    const [approved, edited, rejected] = [await start(), await start(), await start()];
    await decide(approved);
    expect(await resultOf(approved)).toMatchObject(CLEANED);
    await decide(edited, true, { older_than_days: 90 });
    await decide(rejected, false);
    expect(await resultOf(edited)).toMatchObject(CLEANED);
    expect(await resultOf(rejected)).toMatchObject({ status: 'success', output: { deleted: 0 } });
    expect(await callsMade()).toEqual([ASKED, { older_than_days: 90 }]);

    const views = await collect(world.direct.follow(approved));
    expect(views.find(({ event_type }) => event_type === 'tool.started').data.tool_name).toBe(
      'delete_backups',
    );
    const writes = world.proxy.seen.filter(({ path }) => path !== '/claims');
    expect(new Set(writes.map(({ headers }) => headers['runfeed-claim']?.length))).toEqual(new Set([36]));
  });

  it('repeats each request under its key after a 429, a 503 and a lost response, and writes nothing twice', async () => {
    const tries = new Map<unknown, Seen[]>();
    world.proxy.fault = (seen) => {
      const earlier = tries.get(seen.headers['idempotency-key']) ?? [];
      tries.set(seen.headers['idempotency-key'], [...earlier, seen]);
      const limited = problem(
        429,
        'rate_limited',
        seen.path.endsWith('/pauses') ? { 'retry-after': '1' } : {},
      );
      return [limited, problem(503, 'unavailable'), 'lose_response' as const][earlier.length];
    };
    const runId = await start();
    launch();
    await decide(runId);
    expect(await resultOf(runId)).toMatchObject(CLEANED);
    expect(await callsMade()).toEqual([ASKED]);
    expect((await typesOf(runId)).join(' ')).toBe(
      'run.started run.claimed message.completed run.paused run.resumed run.claimed tool.started tool.completed run.completed',
    );
    const [first, second] = world.proxy.seen.filter(({ path }) => path.endsWith('/pauses'));
    expect(second.at - first.at).toBeGreaterThanOrEqual(1000);
  });

  it('keeps its lease through a call that outlasts it', async () => {
    const runId = await start({ lease_s: 2 });
    launch(slowTool(5));
    await decide(runId);
    expect(await resultOf(runId)).toMatchObject(CLEANED);
    expect(await callsMade()).toEqual([ASKED]);
  });

  it('ends a run as cancelled, without its approved call, if the cancel comes first', async () => {
    const runId = await start();
    world.proxy.fault = ({ body }) =>
      body.includes('tool.started') ? { until: world.direct.cancel(runId, {}) } : undefined;
    launch();
    await decide(runId);
    expect((await resultOf(runId)).status).toBe('cancelled');
    expect(await callsMade()).toEqual([]);
  });
});

describe('after kill -9', () => {
  it.each([
    ['runs it again only once that is approved', true, 12, [ASKED, ASKED]],
    ['leaves it at that if that is rejected', false, 'unknown', [ASKED]],
  ])('during the approved call, the next worker asks again, and %s', async (_, approved, deleted, calls) => {
    const runId = await start({ lease_s: 2, max_attempts: 2 });
    const first = launch(slowTool(60));
    await decide(runId);
    await first.printed(/delete_backups .+\n/);
    first.child.kill('SIGKILL');
    launch();
    expect((await decide(runId, approved)).message).toMatch(/^In doubt/);
    expect(await resultOf(runId)).toMatchObject({
      status: 'success',
      output: { volume: 'archive', deleted },
    });
    expect(await callsMade()).toEqual(calls);
  });

  it('once the call has completed, the next worker uses its recorded result', async () => {
    const runId = await start({ lease_s: 2, max_attempts: 2 });
    world.proxy.fault = ({ path }) => (path.endsWith('/finish') ? 'reset' : undefined);
    const first = launch();
    await decide(runId);
    await until(() => world.proxy.seen.some(({ path }) => path.endsWith('/finish')));
    first.child.kill('SIGKILL');
    await first.ended;
    world.proxy.inject();
    launch();
    expect(await resultOf(runId)).toMatchObject(CLEANED);
    expect((await world.direct.getRun(runId)).attempt).toBe(2);
    expect(await callsMade()).toEqual([ASKED]);
  });
});

describe('on SIGTERM', () => {
  async function stopDuringCall(seconds: number) {
    const runId = await start();
    const worker = launch(slowTool(seconds));
    await decide(runId);
    await worker.printed(/delete_backups .+\n/);
    worker.child.kill('SIGTERM');
    expect((await worker.ended).code).toBe(0);
    return world.direct.getRun(runId);
  }

  it('it lets a short call finish', async () => {
    expect((await stopDuringCall(1)).status).toBe('success');
  });

  it('it releases a run whose call outlasts the grace, at no cost in attempts', async () => {
    const run = await stopDuringCall(60);
    expect(run).toMatchObject({ status: 'queued', attempt: 1 });
    await world.direct.cancel(run.run_id, {});
    expect(await typesOf(run.run_id)).toContain('run.released');
  });

  it('it releases, untouched, a run that its last claim wins', async () => {
    const signalled = new EventEmitter();
    world.proxy.inject({ until: once(signalled, 'sent') });
    const runId = await start();
    const worker = launch();
    await until(() => world.proxy.seen.length > 0);
    worker.child.kill('SIGTERM');
    signalled.emit('sent');
    expect(await worker.ended).toEqual({ code: 0, output: '' });
    await world.direct.cancel(runId, {});
    expect(await typesOf(runId)).toEqual(['run.started', 'run.claimed', 'run.released', 'run.cancelled']);
  });
});

describe('whatever a handler does, its run does not stay running', () => {
  async function runHandler(...lines: string[]) {
    const runId = await start();
    launch(['def cleanup_agent(run):', ...lines].join('\n    '));
    return runId;
  }
  afterEach(callsMade);

  it('records nan, None, a cycle and an oversized value', async () => {
    const runId = await runHandler(
      'cycle = []; cycle.append(cycle)',
      'run.record("note", None, score=[math.nan], none=None, cycle=cycle, big="é" * 2_000_000)',
      'return {"mean": math.inf}',
    );
    expect(await resultOf(runId)).toMatchObject({ status: 'success', output: { mean: 'Infinity' } });
    expect((await logOf(runId))[2].data).toEqual({
      score: ['NaN'],
      none: null,
      cycle: '[[...]]',
      big: expect.stringMatching(/^\[truncated\]/),
    });
  });

  it('pauses with None for an option', async () => {
    const runId = await runHandler('run.leave("pauses", kind="paused", message=None, expires_in_s=None)');
    expect(await until(() => world.direct.getPending(runId))).toMatchObject({
      message: null,
      expires_at: null,
    });
  });

  it.each([
    ['an exception', 'raise ValueError("No such volume")', /^ValueError: No such volume$/],
    ['sys.exit', 'sys.exit("No configuration")', /^SystemExit: No configuration$/],
    ['nan in a checkpoint', 'run.leave("pauses", kind="paused", checkpoint=math.nan)', /^ValueError: .*JSON/],
    [
      'None for the approvers',
      'run.leave("pauses", kind="approval", tool_calls=[{"id": "a", "name": "b", "params": 0}], approvers=None)',
      /^Refused: .*approvers/,
    ],
  ])('ends as an error, with the message, after %s', async (_, line, message) => {
    expect(await resultOf(await runHandler(line))).toMatchObject({
      status: 'error',
      error: expect.stringMatching(message),
    });
  });
});
