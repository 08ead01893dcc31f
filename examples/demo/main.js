// `npm run demo`: Runfeed on a throw-away database, the AI SDK example as a worker, a service that gives it a ticket, and a
// scene for the console.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { RunfeedClient } from 'runfeed/client';
import { playScene } from './scene.js';

const KEY_HOURS = 2;
/** Gives a person about half a minute to paste the curl line before the agent pauses. */
const wordDelayMs = Number(process.env.WORD_DELAY_MS ?? 400);

const dataDir = mkdtempSync(join(tmpdir(), 'runfeed-demo-'));
const children = new Set();
let stopping = false;

for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop());
process.on('uncaughtException', stop);
await main().catch(stop);

async function main() {
  const port = await freePort(Number(process.env.PORT ?? 3000));
  const url = `http://127.0.0.1:${port}`;
  const rootKey = randomBytes(32).toString('hex');

  console.log('Starting Runfeed on the embedded database...');
  await startService(port, rootKey);
  const root = new RunfeedClient({ url, token: rootKey });

  const workerKey = async (subject, tenant_id, groups) =>
    (await root.createKey({ subject, tenant_id, groups, scopes: ['runs:write'] })).key;
  const personKey = async (subject, name, scopes) =>
    (
      await root.createKey({
        subject,
        name,
        groups: ['finance'],
        all_tenants: true,
        scopes: ['runs:all', 'runs:read', 'runs:approve', ...scopes],
        expires_in_s: KEY_HOURS * 3600,
      })
    ).key;
  const key = await personKey('support-lead', 'Support lead', [
    'runs:write',
    'runs:respond',
    'runs:payloads',
    'runs:audit',
    'keys:issue',
    'webhooks:manage',
  ]);
  const secondKey = await personKey('controller', 'Financial controller', []);
  // The group lets the worker reach the runs that others queue for its agent.
  startWorker(url, await workerKey('support-worker', 'web-shop', ['agent:support-agent']));
  const starter = await root.createKey({
    subject: 'help-desk',
    name: 'Help desk',
    tenant_id: 'web-shop',
    scopes: ['runs:start'],
  });
  const runId = await startHelpDesk(url, starter.key);

  console.log(`
  Console      ${url}/console
  Swagger UI   ${url}/docs
  Demo key     ${key}
               Paste it into either. It lasts ${KEY_HOURS} hours.
  Second key   ${secondKey}
               The payments agent needs two people. Approve with the demo key, then with this one in a new tab.

A help desk has queued a ticket, and a support agent is working on its refund.
Watch it live from another terminal:

  curl -N -H 'Authorization: Bearer ${key}' ${url}/runs/${runId}/live

It will pause for an approval. Ctrl-C stops the demo and deletes its data.
`);
  await Promise.all([narrate(root, runId), playScene({ url, workerKey, wordDelayMs: wordDelayMs / 4 })]);
}

/** Resolves once it listens. Until then, whatever answers on the port is something else. */
function startService(port, rootKey) {
  const service = startChild('../../dist/src/main.js', ['serve'], {
    DATABASE_URL: undefined,
    // It fills the empty database with a month of runs before the service opens it.
    NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ''} --import=${import.meta.resolve('./history.js')}`,
    HOST: '127.0.0.1',
    PORT: port,
    RUNFEED_DATA_DIR: dataDir,
    RUNFEED_ROOT_KEY: rootKey,
  });
  // Shown only on failure: the service's own greeting is about a root key that the demo keeps to itself.
  let lastOutput = '';
  for (const stream of [service.stdout, service.stderr]) {
    stream.on('data', (text) => (lastOutput = (lastOutput + text).slice(-2000)));
  }
  service.on('close', () => stop(new Error(`The service stopped.\n${lastOutput}`)));
  return new Promise((resolve) => {
    createInterface(service.stderr).on('line', (line) => line.startsWith('Runfeed is running') && resolve());
  });
}

/** A worker that is killed gets a successor. */
function startWorker(url, key) {
  const env = { RUNFEED_URL: url, RUNFEED_KEY: key, WORD_DELAY_MS: wordDelayMs };
  const worker = startChild('../ai-sdk/worker.js', [], env);
  console.log(`The support agent's worker is process ${worker.pid}.`);
  worker.stderr.pipe(process.stderr);
  createInterface(worker.stdout).on('line', (line) => console.log(`The worker ran ${line}`));
  worker.on('exit', async (code) => {
    if (code) return stop(new Error('The worker failed.'));
    await sleep(1000);
    if (!stopping) startWorker(url, key);
  });
}

/** Resolves with the id of the run that the help desk queues. */
function startHelpDesk(url, key) {
  const helpDesk = startChild('help-desk.js', [], { RUNFEED_URL: url, RUNFEED_KEY: key });
  helpDesk.stderr.pipe(process.stderr);
  return new Promise((resolve, reject) => {
    createInterface(helpDesk.stdout).on('line', (line) => {
      if (line.startsWith('queued ')) resolve(line.slice('queued '.length));
      else console.log(`The help desk got its result: ${line}`);
    });
    helpDesk.on('close', () => reject(new Error('The help desk stopped before it queued a run.')));
  });
}

async function narrate(client, runId) {
  for await (const { event_type, data } of client.follow(runId)) {
    if (event_type === 'run.paused') {
      console.log(`The agent is waiting. Approve it in the console, or in Swagger UI with POST /runs/{run_id}/approval:

  run_id   ${runId}
  body     {"expected_pause_id": "${data.pause_id}", "approved": true}

You can kill -9 its worker first. A new one will start, and continue from the checkpoint.
`);
    }
  }
}

function startChild(script, args, env) {
  const child = spawn(process.execPath, [fileURLToPath(new URL(script, import.meta.url)), ...args], {
    env: { ...process.env, ...env },
  });
  children.add(child);
  child.on('exit', () => children.delete(child));
  return child;
}

/** Checked here, because the service would take seconds to find the port taken. */
async function freePort(wanted) {
  const probe = createServer().listen(wanted, '127.0.0.1');
  await once(probe, 'listening').catch((cause) => {
    throw new Error(`Cannot listen on port ${wanted} (${cause.code}). Set PORT to another.`, { cause });
  });
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}

async function stop(error) {
  if (stopping) return;
  stopping = true;
  if (error) console.error(error.message);
  // Their data is about to be deleted, so there is nothing for them to save.
  await Promise.all([...children].map((child) => child.kill('SIGKILL') && once(child, 'exit')));
  rmSync(dataDir, { recursive: true, force: true });
  process.exit(error ? 1 : 0);
}
