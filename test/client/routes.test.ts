import { isRunfeedError, type PauseRequest, RunfeedClient } from '../../src/client/index.js';
import { delta } from '../support/api.js';
import type { Fault } from './faulty-proxy.js';
import { problem, refund, useProxiedServer } from './setup.js';

const world = useProxiedServer();

async function pausedRun(request: PauseRequest = refund) {
  const { run_id, agent_name } = await world.direct.createRun({ agent_name: crypto.randomUUID() });
  const { pause_id } = await world.direct.pause(run_id, request);
  return { id: run_id, agent_name, expected_pause_id: pause_id };
}

describe('routes, under a path prefix', () => {
  test('write, read, share and erase a run', async () => {
    const client = world.client();
    const run = await client.createRun({ agent_name: 'a&b +é', labels: { team: 'x y', tier: '1' } });
    const id = run.run_id;
    expect(await client.append(id, { events: [delta('a'), delta('b')] })).toMatchObject({
      last_sequence_index: 2,
    });
    expect(await client.heartbeat(id)).toEqual({ cancel_requested: false });
    expect(await client.getPending(id)).toBeNull();
    expect(await client.cancel(id)).toMatchObject({ cancel_requested: true });
    expect(await client.finish(id, { status: 'cancelled' })).toMatchObject({ status: 'cancelled' });

    const history = await client.getEvents(id, {
      after_sequence_index: 1,
      event_type: ['message.delta', 'other'],
    });
    expect(history.items.map(({ data }) => data.text)).toEqual(['b']);
    const filter = { agent_name: run.agent_name, label: ['team:x y', 'tier:1'], cursor: undefined };
    expect((await client.listRuns(filter)).items).toEqual([await client.getRun(id)]);

    const access = { owner_id: 'buyer', shared_with: ['group:support'] };
    expect(await client.setAccess(id, access)).toMatchObject(access);
    await client.deleteRun(id);
    await expect(client.getRun(id)).rejects.toMatchObject({ code: 'run_not_found', status: 404 });
  });

  test('answer each kind of pause, and claim it', async () => {
    const client = world.client();
    const { id, agent_name, expected_pause_id } = await pausedRun();
    const pause = async (request: PauseRequest) => ({
      expected_pause_id: (await client.pause(id, request)).pause_id,
    });

    expect(await client.claim(id)).toBeNull();
    expect(await client.claimNext({ agent_name })).toBeNull();
    const inbox = await client.listPending({ agent_name, can_answer: true });
    expect(inbox.items.map((item) => item.pause)).toEqual([await client.getPending(id)]);
    await client.decide(id, { expected_pause_id, approved: true });
    expect((await client.claimNext({ agent_name }))?.pause.outcome).toBe('approved');

    await client.sendInput(id, { ...(await pause({ kind: 'input', question: 'Which?' })), text: 'This' });
    expect((await client.claim(id))?.pause.text).toBe('This');

    const results = [{ call_id: 'call-1', success: true, result: 7 }];
    await client.sendToolResults(id, { ...(await pause({ ...refund, kind: 'client_tool' })), results });
    expect((await client.claim(id))?.pause.tool_calls[0]?.result).toBe(7);

    expect(await client.resume(id, await pause({ kind: 'paused' }))).toMatchObject({ status: 'queued' });
    const trail = await client.listPauses(id);
    expect(trail.items.map(({ kind }) => kind).sort()).toEqual([
      'approval',
      'client_tool',
      'input',
      'paused',
    ]);
  });

  test('issue, list and revoke a key', async () => {
    const client = world.client();
    const { key, key_id } = await client.createKey({ subject: 'viewer', scopes: ['runs:read'] });
    expect(await world.client({ token: key }).me()).toMatchObject({ subject: 'viewer', key_id });
    const listed = async () => (await client.listKeys()).items.map((item) => item.key_id);
    expect(await listed()).toContain(key_id);
    await client.revokeKey(key_id);
    expect(await listed()).not.toContain(key_id);
  });
});

describe('retries', () => {
  test('an answer whose response is lost lands once', async () => {
    const { id, expected_pause_id } = await pausedRun();
    world.proxy.inject(
      'lose_response',
      { afterBytes: 20, then: 'break' },
      'swallow_response',
      problem(503, 'unavailable'),
    );
    const run = await world.client({ timeoutMs: 500 }).decide(id, { expected_pause_id, approved: true });
    expect(run.status).toBe('queued');
    expect(world.proxy.seen).toHaveLength(5);
    expect((await world.direct.getEvents(id, { event_type: ['run.resumed'] })).items).toHaveLength(1);
  });

  test('an answer that gets a 409 is not sent again', async () => {
    const { id, expected_pause_id } = await pausedRun();
    await world.direct.decide(id, { expected_pause_id, approved: false });
    const error = await world
      .client()
      .decide(id, { expected_pause_id, approved: true })
      .catch((e) => e);
    expect(isRunfeedError(error, 'args_hidden', 'pause_mismatch')).toBe(true);
    expect(isRunfeedError(error, 'args_hidden')).toBe(false);
    expect(world.proxy.seen).toHaveLength(1);
  });

  test('a write that the server could not recognise again is sent once', async () => {
    world.proxy.fault = () => 'lose_response';
    const lost = { code: 'connection_failed' };
    await expect(world.client().createRun({ agent_name: 'once' })).rejects.toMatchObject(lost);
    await expect(world.client().createKey({ subject: 'once', scopes: ['runs:read'] })).rejects.toMatchObject(
      lost,
    );
    expect(world.proxy.seen).toHaveLength(2);
  });

  test('end when the time for them is up, or on a signal', async () => {
    world.proxy.fault = (): Fault => ({ status: 502, body: 'Bad Gateway' });
    await expect(world.client({ retryForMs: 100 }).me()).rejects.toMatchObject({
      code: 'unexpected_response',
      status: 502,
    });
    await expect(world.client().me({ signal: AbortSignal.timeout(50) })).rejects.toMatchObject({
      name: 'TimeoutError',
    });
  });
});

describe('tokens and arguments', () => {
  test('requests refused together share one fresh token', async () => {
    let asked = 0;
    const client = world.client({ token: async () => (asked++ === 0 ? 'expired' : world.key) });
    await Promise.all([client.me(), client.listRuns(), client.createRun({ agent_name: 'renewed' })]);
    await client.me();
    expect(asked).toBe(2);
  });

  test('a fresh token that is refused too is an error', async () => {
    await expect(world.client({ token: () => 'expired' }).me()).rejects.toMatchObject({
      code: 'unauthenticated',
    });
    expect(world.proxy.seen).toHaveLength(2);
  });

  test('a token function that failed is asked again by the next call', async () => {
    let asked = 0;
    const client = world.client({
      token: async () => (asked++ ? world.key : Promise.reject(new Error('offline'))),
    });
    await expect(client.me()).rejects.toThrow('offline');
    expect(await client.me()).toMatchObject({ subject: 'support-lead' });
  });

  test('a token or an id that cannot be sent is refused before any request', async () => {
    await expect(world.client({ token: 'two\nlines' }).me()).rejects.toMatchObject({
      code: 'unauthenticated',
    });
    for (const id of ['', '..', 'a/b', 'a?b']) {
      await expect(world.client().getRun(id)).rejects.toMatchObject({ code: 'invalid_argument' });
    }
    expect(world.proxy.seen).toEqual([]);
    expect(() => new RunfeedClient({ url: 'localhost:3000', token: 'key' })).toThrow('http://');
  });
});
