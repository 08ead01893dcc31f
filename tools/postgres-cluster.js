/** A throw-away PostgreSQL cluster on loopback, for tests, benchmarks and chaos runs. */
import { execFile, execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import pg from 'pg';
import { freePort } from './free-port.js';

const DEBIAN_ROOT = '/usr/lib/postgresql';
const START_TIMEOUT_MS = 60_000;
const SHUTDOWN_SIGNALS = { smart: 'SIGTERM', fast: 'SIGINT', immediate: 'SIGQUIT' };

function findBinaries() {
  const configured = spawnSync('pg_config', ['--bindir'], { encoding: 'utf8' }).stdout?.trim();
  const versions = fs.existsSync(DEBIAN_ROOT) ? fs.readdirSync(DEBIAN_ROOT).sort((a, b) => b - a) : [];
  const candidates = [configured, ...versions.map((version) => join(DEBIAN_ROOT, version, 'bin'))];
  const found = candidates.find((dir) => dir && fs.existsSync(join(dir, 'initdb')));
  if (found) return found;
  throw new Error('No PostgreSQL server was found. Install one (on Debian: apt-get install postgresql).');
}

/** Spawn options that drop root, which PostgreSQL refuses to run as. Empty for any other user. */
export function unprivilegedUser() {
  if (process.getuid?.() !== 0) return {};
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

async function accepts(url) {
  const client = new pg.Client(url);
  try {
    await client.connect();
    return true;
  } catch {
    return false;
  } finally {
    await client.end();
  }
}

/**
 * Starts an empty UTF8 cluster with fsync on. `settings` are server parameters by name.
 *
 * - `url` reaches the database `postgres` as the superuser `postgres`, with no password.
 * - `halt({mode})` shuts it down and keeps its data. The mode is `smart`, `fast` (the default) or
 *   `immediate`, which is a crash as far as the data is concerned.
 * - `start()` brings it back on the same port, and `restart({mode})` does both.
 * - `stop()` removes it. So does the exit of this process.
 *
 * With `standbyOf`, the URL of another such cluster or of a relay to it, it is a copy that streams from there under the
 * name `standby`, until `promote()`.
 */
export async function startCluster({ settings = {}, standbyOf } = {}) {
  const binaries = findBinaries();
  const user = unprivilegedUser();
  const port = await freePort();
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  const directory = fs.mkdtempSync(join(tmpdir(), 'runfeed-postgres-'));
  const data = join(directory, 'data');
  const log = join(directory, 'server.log');
  const options = { ...user, cwd: directory, env: { PATH: process.env.PATH, LC_ALL: 'C' } };
  const parameters = { listen_addresses: '127.0.0.1', port, unix_socket_directories: '', ...settings };
  let server;

  const isRunning = () => server?.exitCode === null && server.signalCode === null;

  const run = (program, flags) => promisify(execFile)(join(binaries, program), flags, options);

  function remove() {
    server?.kill(SHUTDOWN_SIGNALS.immediate);
    fs.rmSync(directory, { recursive: true, force: true, maxRetries: 10 });
  }

  async function start() {
    if (isRunning()) return;
    const flags = Object.entries(parameters).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
    const output = fs.openSync(log, 'w');
    server = spawn(join(binaries, 'postgres'), ['-D', data, ...flags], {
      ...options,
      stdio: ['ignore', output, output],
    });
    fs.closeSync(output);
    server.unref();
    const deadline = Date.now() + START_TIMEOUT_MS;
    while (!(await accepts(url))) {
      if (!isRunning() || Date.now() > deadline) {
        throw new Error(`PostgreSQL did not start:\n${fs.readFileSync(log, 'utf8')}`);
      }
      await sleep(20);
    }
  }

  async function halt({ mode = 'fast' } = {}) {
    if (!Object.hasOwn(SHUTDOWN_SIGNALS, mode)) throw new Error('mode must be smart, fast or immediate.');
    if (!isRunning()) return;
    server.ref();
    server.kill(SHUTDOWN_SIGNALS[mode]);
    await once(server, 'exit');
  }

  async function restart(how) {
    await halt(how);
    await start();
  }

  async function promote() {
    await run('pg_ctl', ['promote', '--wait', '-D', data]);
  }

  async function stop() {
    await halt({ mode: 'immediate' });
    process.off('exit', remove);
    remove();
  }

  process.on('exit', remove);
  try {
    if (user.uid !== undefined) fs.chownSync(directory, user.uid, user.gid);
    // --no-sync skips only the tool's own flush; the server still flushes every commit.
    const target = ['-D', data, '--no-sync'];
    if (standbyOf) {
      const source = `--dbname=${standbyOf}?application_name=standby`;
      await run('pg_basebackup', [...target, source, '--write-recovery-conf', '--checkpoint=fast']);
    } else {
      await run('initdb', [
        ...target,
        '--username=postgres',
        '--auth=trust',
        '--encoding=UTF8',
        '--locale=C',
      ]);
    }
    await start();
  } catch (error) {
    await stop();
    throw error;
  }
  return { url, port, start, halt, restart, promote, stop };
}
