/**
 * Has a released version write a database of each kind, for the upgrade test:
 * `node tools/storage-fixture.js <built checkout of that version> test/database/formats/<number>`.
 * Beside each goes a list of reads and retries, with what that version answered.
 */
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { brotliCompressSync } from 'node:zlib';
import { create as createTar } from 'tar';
import { startCluster } from './postgres-cluster.js';

const [checkout, folder] = process.argv.slice(2);
const ROOT_KEY = 'root-key-for-tests-0123456789abcdef';
const SCOPES = ['runs:read', 'runs:write', 'runs:respond', 'runs:approve'];
const YEARS_S = 300_000_000;
const AWKWARD = '{"nul":"\\u0000","lone":"\\ud800","long":1234567890123456789,"__proto__":{"a":"é😀\\r\\n"}}';

const mail = {
  id: 'c1',
  name: 'mail',
  params: { to: '<EMAIL_1>', amount: 40 },
  execution_params: { to: 'real@example.com', amount: 40 },
  editable: true,
};
const approval = { kind: 'approval', tool_calls: [mail], checkpoint: { step: 2 } };

async function writeRuns(url) {
  const [runs, exchanges] = [{}, []];

  async function send(key, method, path, body, headers) {
    const text = typeof body === 'string' ? body : JSON.stringify(body);
    const response = await fetch(url + path, {
      method,
      body: text,
      headers: { authorization: `Bearer ${key}`, 'content-type': 'application/json', ...headers },
    });
    const answer = await response.text();
    if (!response.ok) throw new Error(`${method} ${path} answered ${answer}`);
    return { key, method, path, body: text, headers, answer };
  }

  async function issue(request) {
    const { answer } = await send(ROOT_KEY, 'POST', '/keys', {
      tenant_id: 'acme',
      scopes: SCOPES,
      ...request,
    });
    return JSON.parse(answer).key;
  }

  const keys = {
    worker: await issue({ subject: 'Worker@Example.com' }),
    finance: await issue({ subject: 'controller', groups: ['finance'] }),
    maya: await issue({ subject: 'Maya@Example.com' }),
    untenanted: await issue({ subject: 'plain', tenant_id: null }),
  };

  async function write(path, body, key = keys.worker) {
    const headers = path === '/runs' ? undefined : { 'idempotency-key': `key-${exchanges.length}` };
    exchanges.push(await send(key, 'POST', path, body, headers));
    return JSON.parse(exchanges.at(-1).answer);
  }

  async function start(name, request, key) {
    const body = { agent_name: name, request_id: name, input: 'private', ...request };
    runs[name] = (await write('/runs', body, key)).run_id;
    return `/runs/${runs[name]}`;
  }

  async function answered(name, pause, route, answer) {
    const run = await start(name);
    const { pause_id } = await write(`${run}/pauses`, pause);
    await write(`${run}/${route}`, { expected_pause_id: pause_id, ...answer });
    return run;
  }

  const running = await start('running', {
    owner_id: 'Maya@Example.com',
    shared_with: ['user:MAYA@example.com', 'group:support'],
    labels: { ticket: 'T-12' },
    tools: ['mail'],
    lease_s: YEARS_S,
  });
  await write(
    `${running}/events`,
    `{"events":[{"event_type":"odd","correlation_id":"a:1","data":${AWKWARD}}]}`,
  );
  const deltas = Array.from({ length: 150 }, (_, at) => ({
    event_type: 'message.delta',
    data: { message_id: 'm1', text: `${at}`.padEnd(500, '.') },
  }));
  await write(`${running}/events`, { events: deltas });
  await write(`${await start('asked to cancel')}/cancel`, {});
  await write(`${await start('waiting_approval')}/pauses`, {
    ...approval,
    approvers: ['group:finance'],
    exclude_owner: true,
    expires_in_s: YEARS_S,
  });
  await write(`${await start('waiting_human_input')}/pauses`, {
    kind: 'input',
    question: 'Which?',
    options: ['a'],
  });
  await write(`${await start('waiting_client_tool')}/pauses`, { kind: 'client_tool', tool_calls: [mail] });
  await write(`${await start('paused', { parent_run_id: runs.running })}/pauses`, {
    kind: 'paused',
    reason: 'r',
  });
  await answered('queued', approval, 'approval', {
    decisions: [{ call_id: 'c1', approved: true, reason: 'fine', params: { ...mail.params, amount: 25 } }],
  });
  await answered('claimed', { kind: 'input', question: '?' }, 'input', { text: 'A-1042' });
  await write('/claims', { agent_name: 'claimed', lease_s: YEARS_S });
  const success = await answered('success', { kind: 'client_tool', tool_calls: [mail] }, 'tool-results', {
    results: [{ call_id: 'c1', success: true, result: [1] }],
  });
  await send(keys.worker, 'POST', `${success}/claim`, {});
  await write(`${success}/finish`, `{"status":"success","output":${AWKWARD}}`);
  await write(`${await start('error')}/finish`, { status: 'error', error: 'no model' });
  const lost = await start('lost', { lease_s: 1 });
  const usage = [
    `{"input_tokens":10,"cost_usd":0.1,"body":${AWKWARD}}`,
    '{"input_tokens":"7","output_tokens":1e400}',
  ];
  await write(
    `${lost}/events`,
    `{"events":[${usage.map((data) => `{"event_type":"llm.completed","data":${data}}`)}]}`,
  );
  await write(`${lost}/events`, {
    events: [deltas[0], { event_type: 'llm.completed', data: { output_tokens: 3, cost_usd: 0.2 } }],
  });
  await send(keys.worker, 'GET', `${lost}/live`);
  const cancelled = await start('cancelled');
  await send(keys.worker, 'POST', `${cancelled}/pauses`, approval);
  await write(`${cancelled}/cancel`, { force: true });
  await start('untenanted', {}, keys.untenanted);

  const reads = [
    ...Object.values(keys).flatMap((key) => ['/me', '/runs', '/pending'].map((path) => [key, path])),
    ...['/keys', '/runs?label=ticket:T-12', '/runs?owner_id=Maya@Example.com'].map((path) => [
      ROOT_KEY,
      path,
    ]),
    ...Object.values(runs).flatMap((id) =>
      ['pending', 'events', 'events?include_payloads=true&limit=1000', 'pauses?include_payloads=true'].map(
        (route) => [ROOT_KEY, `/runs/${id}/${route}`],
      ),
    ),
  ];
  for (const [key, path] of reads) exchanges.push(await send(key, 'GET', path));
  const { answer: live } = await send(ROOT_KEY, 'GET', '/live?max_duration_s=1');
  return { keys, runs, exchanges, liveCursor: /^id: (.*)$/m.exec(live)[1] };
}

async function fill(name, env) {
  const service = spawn(process.execPath, [join(checkout, 'dist/src/main.js'), 'serve'], {
    env: { PORT: '0', RUNFEED_ROOT_KEY: ROOT_KEY, ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  try {
    const url = await new Promise((resolve) =>
      createInterface(service.stdout).on(
        'line',
        (line) => JSON.parse(line).url && resolve(JSON.parse(line).url),
      ),
    );
    writeFileSync(join(folder, `${name}.json.br`), brotliCompressSync(JSON.stringify(await writeRuns(url))));
  } finally {
    service.kill();
    await once(service, 'exit');
  }
}

mkdirSync(folder, { recursive: true });

const cluster = await startCluster();
await fill('PostgreSQL', { DATABASE_URL: cluster.url });
const dump = execFileSync('pg_dump', ['--inserts', '--no-owner', cluster.url], { encoding: 'utf8' });
// Lines that begin with a backslash are for psql.
writeFileSync(
  join(folder, 'PostgreSQL.sql.br'),
  brotliCompressSync(dump.replace(/^\\(un)?restrict .*$/gm, '')),
);
await cluster.stop();

const dataDir = mkdtempSync(join(tmpdir(), 'runfeed-fixture-'));
await fill('embedded', { RUNFEED_DATA_DIR: dataDir });
await createTar({ cwd: dataDir, file: join(folder, 'embedded.tar.br'), brotli: true, portable: true }, [
  'database',
]);
rmSync(dataDir, { recursive: true });
