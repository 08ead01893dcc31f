import { AgentWorker, RunfeedClient } from '../../src/client/index.js';
import { range } from '../support/until.js';
import { collect, useProxiedServer } from './setup.js';

const world = useProxiedServer();

test.each(['SIGTERM', 'SIGKILL'] as const)(
  'a worker and both feeds carry on across a restart by %s',
  async (signal) => {
    const client = new RunfeedClient({
      url: world.url,
      token: world.key,
      backoff: { minMs: 20, maxMs: 200 },
    });
    const dashboard = client.followAll();
    await dashboard.next();
    const run = await new AgentWorker(client, { agent_name: 'counter' }).start();

    let written = 0;
    let restarted = false;
    const writing = run.execute(async () => {
      while (!restarted) await run.append('count', { n: written++ }).then(() => run.flush());
    });
    const counts = [];
    const states = new Set();
    const onState = ({ status }) => states.add(status);
    for await (const { event_type, data } of client.follow(run.id, { include_payloads: true, onState })) {
      if (event_type === 'count') counts.push(data.n);
      if (data.n === 20) void world.restart(signal).then(() => (restarted = true));
    }
    await writing;

    expect(counts).toEqual(range(written));
    expect(states).toContain('reconnecting');
    for (const event_type of ['run.started', 'run.completed']) {
      expect((await dashboard.next()).value).toMatchObject({ event_type, run: { run_id: run.id } });
    }
    await dashboard.return();
  },
);

test('100,000 events are written and replayed in order, across a broken connection', async () => {
  const run = await new AgentWorker(world.direct, { agent_name: 'counter' }).start();
  await run.execute(async () => {
    for (let n = 1; n <= 100_000; n++) await run.append('message.delta', { message_id: 'm1', text: `${n}` });
  });
  world.proxy.inject({ afterBytes: 5_000_000, then: 'break' });
  const events = await collect(world.client().follow(run.id));
  expect(events).toHaveLength(100_002);
  expect(events.slice(1, -1).findIndex(({ data }, at) => data.text !== `${at + 1}`)).toBe(-1);
  expect(world.proxy.seen).toHaveLength(2);
});
