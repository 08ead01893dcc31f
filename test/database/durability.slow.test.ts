import { once } from 'node:events';
import { readdirSync, readFileSync, statSync, utimesSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { delta } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase, KINDS } from '../support/database.js';
import { runfeed, spawnService } from '../support/process.js';
import { range, until } from '../support/until.js';

// The tests share one database, and each hands a running service to the next: a start takes seconds.
describe.each(KINDS)('%s', (kind) => {
  const keep = useCleanup(afterAll);
  let database, service, owner, fsyncLog;

  async function start() {
    const recorder = new URL('../support/record-fsync.js', import.meta.url);
    service = await keep(
      spawnService(database, { NODE_OPTIONS: `--import=${recorder}`, FSYNC_LOG: fsyncLog }),
    );
    owner = owner?.on(service) ?? (await service.root.issue());
  }

  /** Spares the ten seconds after which the lock of a process that has stopped refreshing it is stale. */
  function ageLock() {
    if (kind === 'embedded') utimesSync(join(database.settings.dataDir, 'lock'), 0, 0);
  }

  beforeAll(async () => {
    database = await keep(createDatabase(kind));
    fsyncLog = join(process.env.TEST_FOLDER, 'fsync.log');
    await start();
  });

  if (kind === 'embedded') {
    test('the embedded database flushes its write-ahead log before each acknowledgement', async () => {
      const wal = join(database.settings.dataDir, 'database', 'pg_wal');
      function flushes() {
        const inodes = readdirSync(wal).map((name) => `${statSync(join(wal, name)).ino}`);
        return readFileSync(fsyncLog, 'utf8')
          .split('\n')
          .filter((inode) => inodes.includes(inode)).length;
      }
      const runId = await owner.startRun();
      for (const write of [
        ...Array(20).fill(() => owner.append(runId, delta('a'))),
        () => owner.pause(runId),
      ]) {
        const before = flushes();
        await write();
        expect(flushes()).toBeGreaterThan(before);
      }
    });

    test('a second process is refused the embedded database, in one line', async () => {
      const second = runfeed(['keys', 'list'], database.env);
      expect(await second.exited).toBe(1);
      expect(second.stderr).toMatch(/^runfeed: Another process is using .*\n$/);
      await owner.startRun();
    });
  }

  test('kill -9 loses no acknowledged event, and tears no batch', async () => {
    const logs = await Promise.all(
      range(4).map(async () => ({ runId: await owner.startRun(), acknowledged: 0 })),
    );
    const writing = logs.map(async (log) => {
      for (;;) {
        await owner.append(log.runId, ...range(3, log.acknowledged).map((at) => delta(`${at}`)));
        log.acknowledged += 3;
      }
    });
    await until(() => logs.every((log) => log.acknowledged >= 60));
    await Promise.allSettled([...writing, service.stop('SIGKILL')]);
    ageLock();
    await start();
    for (const { runId, acknowledged } of logs) {
      const texts = (await owner.history(runId)).slice(1).map((event) => Number(event.data.text));
      expect([range(acknowledged), range(acknowledged + 3)]).toContainEqual(texts);
    }
  });

  if (kind === 'embedded') {
    test('a suspended process whose folder was taken over writes no more', async () => {
      const [suspended, runId] = [service, await owner.startRun()];
      suspended.child.kill('SIGSTOP');
      const late = owner.append(runId, delta('late'));
      ageLock();
      await start().finally(() => suspended.child.kill('SIGCONT'));
      await expect(late).rejects.toThrow();
      expect(await suspended.exited).not.toBe(0);
      expect((await owner.append(runId, delta('new'))).first_sequence_index).toBe(1);
    });
  }

  test('SIGTERM finishes a request that is under way, ends feeds and waiting claims, and exits cleanly', async () => {
    const runId = await owner.startRun();
    const feeds = [await owner.feed(`/runs/${runId}/live`), await owner.feed('/live')];
    const claim = owner.post('/claims', { agent_name: 'none', wait_s: 60 });
    const headers = { ...owner.authorization, 'content-type': 'application/json', expect: '100-continue' };
    const append = request(`${service.url}/runs/${runId}/events`, { method: 'POST', headers });
    await once(append, 'continue');
    await until(() => service.root.metric('runfeed_waiting_claims'));

    const signalledAt = performance.now();
    const exited = service.stop();
    await Promise.all(feeds.map((feed) => feed.done));
    expect(feeds.map((feed) => feed.end.reason)).toEqual(['shutdown', 'shutdown']);
    expect((await claim).status).toBe(503);
    const [response] = await once(append.end(JSON.stringify({ events: [delta('last')] })), 'response');
    expect(response.resume().statusCode).toBe(201);
    expect(await exited).toBe(0);
    expect(performance.now() - signalledAt).toBeLessThan(5_000);
  });
});
