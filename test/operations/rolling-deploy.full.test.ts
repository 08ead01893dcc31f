import { mkdtempSync, rmSync, writeFileSync, chmodSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { RunfeedClient } from '../../src/client/index.js';
import { Api, delta, ROOT_KEY } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase } from '../support/database.js';
import { spawnService } from '../support/process.js';
import { startNginxWith } from '../support/proxies.js';
import { range, until } from '../support/until.js';

const keep = useCleanup(afterEach);
/** How long the balancer takes to act on a failed check. */
const NOTICES_MS = 500;

/** As a cloud's balancer: it keeps connections open, never repeats a request, and leaves out an instance that is marked as down. */
async function startBalancer([a, b]) {
  const marks = mkdtempSync(join(tmpdir(), 'runfeed-marks-'));
  chmodSync(marks, 0o755);
  await keep({ stop: () => rmSync(marks, { recursive: true }) });
  const upstream = ({ port }) => `upstream i${port} { server 127.0.0.1:${port}; keepalive 16; }`;
  const { url } = await keep(
    startNginxWith({
      upstream: `${upstream(a)} ${upstream(b)} split_clients $request_id $either { 50% i${a.port}; * i${b.port}; }`,
      location: `location / {
        set $chosen $either;
        if (-f ${marks}/${a.port}) { set $chosen i${b.port}; }
        if (-f ${marks}/${b.port}) { set $chosen i${a.port}; }
        proxy_pass http://$chosen; proxy_next_upstream off; proxy_http_version 1.1; proxy_set_header Connection "";
      }`,
    }),
  );
  const markOf = ({ port }) => join(marks, port);
  return {
    url,
    remove: (instance) => writeFileSync(markOf(instance), ''),
    add: (instance) => rmSync(markOf(instance)),
  };
}

test('a rolling deploy behind nginx loses no request and no event', async () => {
  const database = await keep(createDatabase());
  const start = (PORT) => keep(spawnService(database, { PORT, RUNFEED_SHUTDOWN_DELAY_S: '2' }));
  const instances = await Promise.all([start('0'), start('0')]);
  const balancer = await startBalancer(instances);
  const api = new Api(balancer.url, ROOT_KEY);
  const client = new RunfeedClient({ url: balancer.url, token: ROOT_KEY });

  let isDeploying = true;
  const traffic = Promise.all(
    range(4).map(async () => {
      const runId = await api.startRun({ tenant_id: 'acme' });
      const followed = Array.fromAsync(client.follow(runId), (event) => event.sequence_index);
      let appends = 0;
      // `Api` repeats nothing, and fails on any answer but a 2xx.
      for (; isDeploying; appends++) await Promise.all([api.append(runId, delta('x')), sleep(10)]);
      await api.finish(runId);
      expect(await followed).toEqual(range(appends + 2));
      return appends;
    }),
  );
  async function deploy() {
    for (const instance of instances) {
      const exited = instance.stop('SIGTERM');
      await until(async () => (await instance.root.get('/ready')).status === 503);
      await sleep(NOTICES_MS);
      balancer.remove(instance);
      expect(await exited).toBe(0);
      await start(instance.port);
      balancer.add(instance);
    }
  }
  const [appends] = await Promise.all([traffic, deploy().finally(() => (isDeploying = false))]);
  expect(Math.min(...appends)).toBeGreaterThan(20);
});

test('idle connections are kept for as long as a balancer needs', async () => {
  const { url } = await keep(spawnService(await keep(createDatabase()), { RUNFEED_KEEP_ALIVE_S: '620' }));
  expect((await fetch(`${url}/health`)).headers.get('keep-alive')).toBe('timeout=620');
});
