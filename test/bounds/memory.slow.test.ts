import { once } from 'node:events';
import { connect } from 'node:net';
import { delta, outcome, USER_SCOPES } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase } from '../support/database.js';
import { spawnService } from '../support/process.js';
import { range, until } from '../support/until.js';

const MIB = 1024 * 1024;
const keep = useCleanup(afterEach);
let database, service, noisy, neighbour;

beforeAll(async () => {
  database = await createDatabase();
  // Too small for two of the bodies below as objects, or for the answers below as strings.
  service = await spawnService(database, {
    NODE_OPTIONS: '--max-old-space-size=256',
    RUNFEED_STATEMENT_TIMEOUT_S: '60',
  });
  noisy = await service.root.issue({ scopes: [...USER_SCOPES, 'runs:payloads'] });
  neighbour = await service.root.issue({ tenant_id: 'neighbour' });
});
afterAll(async () => {
  await service.stop();
  await database.drop();
});

/** Sends these requests on one connection, and reads nothing. */
async function askAndStall(path, times = 1) {
  const socket = connect(Number(service.port), '127.0.0.1')
    .on('error', () => undefined)
    .pause();
  await keep({ stop: () => socket.destroy() });
  await once(socket, 'connect');
  socket.write(`GET ${path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer ${noisy.key}\r\n\r\n`.repeat(times));
  return socket;
}

async function longHistory(api) {
  const runId = await api.startRun();
  await api.append(runId, ...range(5).map(() => delta('x'.repeat(MIB - 100))));
  return `/runs/${runId}/events`;
}

test('checkpoints of millions of objects are stored and claimed together', async () => {
  const checkpoint = `[1234567890123456789${',{}'.repeat(2_700_000)}]`;
  const runIds = await Promise.all(range(3).map(() => noisy.startRun()));
  const claims = runIds.map(async (runId) => {
    // They wait for each other, and on a busy machine the last may be told to come back.
    const pauseId = await until(
      async () =>
        (await noisy.post(`/runs/${runId}/pauses`, `{"kind":"paused","checkpoint":${checkpoint}}`)).body
          .pause_id,
      50_000,
    );
    await noisy.ok('POST', `/runs/${runId}/resume`, { expected_pause_id: pauseId });
    const claim = await fetch(`${service.url}/runs/${runId}/claim`, {
      method: 'POST',
      headers: noisy.authorization,
    });
    return (await claim.text()).includes(checkpoint);
  });
  expect(await Promise.all(claims)).toEqual([true, true, true]);
});

test('a page of events that hold a million objects between them is read without building them', async () => {
  const runId = await noisy.startRun();
  for (let count = 0; count < 8; count++)
    await noisy.append(runId, { event_type: 'note', data: { rows: Array(190_000).fill({}) } });
  const pages = range(4).map(() =>
    fetch(`${service.url}/runs/${runId}/events?include_payloads=true`, { headers: noisy.authorization }).then(
      (page) => page.text(),
    ),
  );
  for (const page of await Promise.all(pages)) expect(page.length).toBeGreaterThan(4 * MIB);
});

test("answers that nobody reads use up their tenant's share and no other's, until their connections close", async () => {
  const [path, neighbours] = [await longHistory(noisy), await longHistory(neighbour)];
  const sockets = await Promise.all(range(4).map(() => askAndStall(path, 20)));
  const refusal = await until(async () => (await noisy.get(path)).body.detail, 50_000);
  expect(refusal).toMatch(/^Answers that wait to be read are limited to 64 MiB for a tenant/);
  expect([outcome(await neighbour.get(neighbours)), outcome(await noisy.get('/runs'))]).toEqual([
    '200',
    '200',
  ]);

  for (const socket of sockets) socket.destroy();
  await until(async () => (await noisy.get(path)).status === 200, 50_000);
}, 120_000);

test('a connection may pipeline hundreds of requests, and is closed at thousands', async () => {
  const patient = (await askAndStall('/me', 200)).setEncoding('utf8');
  let text = '';
  patient.on('data', (piece) => (text += piece)).resume();
  await until(() => text.split('HTTP/1.1 200').length === 201);

  // No answer can pass the feed ahead of it.
  const greedy = await askAndStall('/live');
  greedy.resume().write('GET /health HTTP/1.1\r\nHost: x\r\n\r\n'.repeat(1_100));
  await until(() => greedy.destroyed);
  expect(outcome(await noisy.get('/me'))).toBe('200');
});
