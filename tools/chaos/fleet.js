/** PostgreSQL and two instances, with a relay on each side of each instance, and the ways to break them. */
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { freePort } from '../free-port.js';
import { startCluster } from '../postgres-cluster.js';
import { startRelay } from '../tcp-relay.js';

const MAIN = fileURLToPath(new URL('../../dist/src/main.js', import.meta.url));
const SILENCE_MS = 2_000;
/** Under these, a crash would lose any commit for which Runfeed did not itself ask for a flush. */
const CARELESS = { synchronous_commit: 'off', wal_writer_delay: '10s' };

async function startInstance(databaseUrl, settings, report) {
  const port = await freePort();
  const [front, back] = [await startRelay(`http://127.0.0.1:${port}`), await startRelay(databaseUrl)];
  const env = { ...settings, PORT: port, DATABASE_URL: back.url };
  let child, exited;

  async function start() {
    const started = (child = spawn(process.execPath, [MAIN, 'serve'], {
      env,
      stdio: ['ignore', 'pipe', 'inherit'],
    }));
    exited = once(started, 'exit').then(([code, signal]) => {
      if (!started.killed || code > 0) report(`An instance exited with ${code ?? signal}.`);
    });
    await new Promise((resolve, reject) => {
      void exited.then(() => reject(new Error('An instance did not start. Has "npm run build" been run?')));
      createInterface(started.stdout).on('line', (line) => {
        if (line.includes('"level":"error"')) report(`An instance logged ${line}`);
        if (line.includes('"msg":"listening"')) resolve();
      });
    });
  }

  const stop = (signal) => (child.kill(signal), exited);
  process.on('exit', () => child?.kill('SIGKILL'));
  await start();
  return { front, back, stop, restart: (signal) => stop(signal).then(start) };
}

/** `report` hears of crashes and logged errors. Each of `faults` takes an instance, and resolves once it is mended. */
export async function startFleet({ followers, report }) {
  const cluster = await startCluster({ settings: CARELESS });
  const rootKey = randomBytes(32).toString('hex');
  const settings = {
    RUNFEED_ROOT_KEY: rootKey,
    RUNFEED_MAX_FOLLOWERS: 2 * followers + 100,
    RUNFEED_MAX_FOLLOWERS_PER_TENANT: 'none',
    RUNFEED_WEBHOOK_ALLOW: '127.0.0.1/32',
  };
  const instances = await Promise.all([0, 1].map(() => startInstance(cluster.url, settings, report)));
  return {
    rootKey,
    instances,
    urls: instances.map(({ front }) => front.url),
    faults: {
      'kill -9 an instance': (instance) => instance.restart('SIGKILL'),
      'crash PostgreSQL': () => cluster.restart({ mode: 'immediate' }),
      "reset an instance's client connections": ({ front }) => front.cut(),
      "reset an instance's database connections": ({ back }) => back.cut(),
      'SIGTERM an instance': (instance) => instance.restart('SIGTERM'),
      'restart PostgreSQL': () => cluster.restart({ mode: 'fast' }),
      "black-hole an instance's database connections": async ({ back }) => {
        back.silence();
        await sleep(SILENCE_MS);
        back.restore();
        back.cut();
      },
    },
    async stop() {
      await Promise.all(instances.map((instance) => instance.stop('SIGKILL')));
      await cluster.stop();
    },
  };
}
