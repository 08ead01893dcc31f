import { once } from 'node:events';
import { get } from 'node:http';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { UnavailableError } from 'runfeed';
import { Database } from '../../dist/src/database/database.js';
import { RunfeedClient } from '../../src/client/index.js';
import { approval, outcome } from '../support/api.js';
import { exportAll } from '../support/audit.js';
import { WORKER } from '../library/host.js';
import { range, until } from '../support/until.js';
import { useAuditHost } from './audit-host.js';

const host = useAuditHost();
const SCOPES = ['runs:read', 'runs:all', 'runs:audit'];
/** Three pages of the trail, each far more CSV than a socket's buffers hold. */
const [PAUSES, CALLS] = [2_500, 10];
let auditor, reads;

beforeAll(async () => {
  const { run_id } = (await host.store.createRun('acme', { agent_name: 'billing' }, WORKER)).run;
  const tool_calls = range(CALLS).map((n) => ({ id: `c${n}`, name: 'refund', params: {} }));
  await host.store.pause('acme', run_id, approval({ tool_calls, message: 'x'.repeat(1_500) }), WORKER);
  await host.sql(`
    INSERT INTO runfeed.pauses SELECT (jsonb_populate_record(p, jsonb_build_object('id', md5(n::text), 'sequence_index', n))).*
    FROM runfeed.pauses p, generate_series(2, ${PAUSES}) n`);
});

beforeEach(() => {
  auditor = host.signIn({ subject: 'auditor', scopes: SCOPES });
  const database = host.app.get(Database);
  const rows = database.rows.bind(database);
  reads = { count: 0, open: 0, failAt: Infinity };
  jest.spyOn(database, 'rows').mockImplementation(async (statement) => {
    if (!statement.text.includes('key_at')) return rows(statement);
    if (++reads.count >= reads.failAt) throw new UnavailableError();
    reads.open++;
    return rows(statement).finally(() => reads.open--);
  });
});
afterEach(() => jest.restoreAllMocks());

/** A download that reads nothing until `rest` is called. */
async function begin(api = auditor) {
  const request = get(`${api.url}/pauses?format=csv`, { headers: api.authorization, agent: false });
  const [response] = await once(request, 'response');
  const closed = new Promise((resolve) => response.on('error', resolve).on('close', resolve));
  return {
    response,
    async rest() {
      let tail = '';
      response.on('data', (chunk) => (tail = (tail + chunk).slice(-200)));
      await closed;
      return { isWhole: response.complete, lastRow: tail.split('\r\n').at(-2) };
    },
  };
}

const freeSlots = async () => {
  const both = await Promise.all(range(2).map(() => begin()));
  both.forEach(({ response }) => response.destroy());
  return both.filter(({ response }) => response.statusCode === 200).length;
};
const hasStopped = () =>
  until(async () => (await auditor.get('/pauses?format=csv&tool=absent')).status === 200);

test('an export has every row once, across pages', async () => {
  const rows = await exportAll(auditor);
  expect([rows.length, new Set(rows.map((row) => row.pause_id + row.call_id)).size]).toEqual([
    PAUSES * CALLS,
    PAUSES * CALLS,
  ]);
});

test('it reads no faster than its client, holds no connection meanwhile, is bounded for its tenant, and stops when the client leaves', async () => {
  const downloads = [await begin(), await begin()];
  const third = await auditor.get('/pauses?format=csv');
  expect([outcome(third), third.headers.get('retry-after')]).toEqual(['429 rate_limited', '1']);
  // Nothing more should happen, and there is no condition to wait on for that.
  await sleep(1_000);
  expect(reads).toMatchObject({ count: 2, open: 0 });
  expect(await exportAll(host.signIn({ subject: 'auditor', scopes: SCOPES, tenant: 'globex' }))).toEqual([]);

  for (const { response } of downloads) response.destroy();
  await hasStopped();
  expect(reads.count).toBe(4);
  await until(async () => (await freeSlots()) === 2);
});

test.each([
  ['its credential', undefined],
  ['runs:audit', { scopes: ['runs:read', 'runs:all'] }],
  ['runs:all', { scopes: ['runs:read', 'runs:audit'] }],
])('it ends unfinished once its caller loses %s', async (_, change) => {
  await hasStopped();
  const caller = host.signIn({ subject: 'leaver', scopes: SCOPES });
  const downloads = [
    await begin(caller),
    await until(async () =>
      ((download) => download.response.statusCode === 200 && download)(await begin(caller)),
    ),
  ];
  caller.change(change);
  await hasStopped();
  for (const download of downloads) expect((await download.rest()).isWhole).toBe(false);
});

describe('when the database fails', () => {
  beforeEach(async () => {
    await hasStopped();
    Object.assign(reads, { count: 0, failAt: 2 });
  });

  test('before the first row, the export is refused', async () => {
    reads.failAt = 1;
    expect(outcome(await auditor.get('/pauses?format=csv'))).toBe('503 unavailable');
  });

  test('later, the transfer fails and the last row says so', async () => {
    expect(await (await begin()).rest()).toEqual({
      isWhole: false,
      lastRow: expect.stringMatching(/^INCOMPLETE/),
    });
  });

  test("later, the client's stream fails", async () => {
    const stream = await new RunfeedClient({ url: auditor.url, token: auditor.key }).exportPauses();
    await expect(Array.fromAsync(stream)).rejects.toMatchObject({ code: 'connection_failed' });
  });

  test('later, a proxy that speaks HTTP/1.0 gets a reset', async () => {
    const socket = connect(new URL(host.url).port, '127.0.0.1');
    socket.write(`GET /api/pauses?format=csv HTTP/1.0\r\nAuthorization: Bearer ${auditor.key}\r\n\r\n`);
    const [error] = await once(socket.resume(), 'error');
    expect(error.code).toBe('ECONNRESET');
  });
});
