import { randomUUID } from 'node:crypto';
import 'reflect-metadata';
import { ApiKeys } from '../../src/access/api-keys.js';
import { KeyPurge } from '../../src/access/key-purge.js';
import { ROOT } from '../../src/access/principals.js';
import { Settings } from '../../src/config/settings.js';
import { Database } from '../../src/database/database.js';
import { KeysService } from '../../src/keys/keys.service.js';
import { checked } from '../../src/validation/check.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase } from '../support/database.js';

// Without the service, so that no sweep runs but the test's own.
const keep = useCleanup(afterAll);
let database, apiKeys, keys;
const sql = (text, values) => database.dataSource.query(text, values);

beforeAll(async () => {
  const { settings } = await keep(createDatabase());
  database = await Database.open(checked(Settings, { ...settings, statementTimeoutS: 60 }));
  await keep({ stop: () => database.onApplicationShutdown() });
  apiKeys = new ApiKeys(database);
  keys = new KeysService(database, undefined, undefined, apiKeys);
});
beforeEach(() => sql('TRUNCATE runfeed.keys CASCADE'));

/** Stores keys, each with its id as its secret's hash, and gives the first one's id. */
async function store(count, { tenant = 'acme', issuer = null, expiresAt = null, runId = null } = {}) {
  const rows = await sql(
    `INSERT INTO runfeed.keys (id, secret_hash, subject, groups, scopes, tenant, issued_by, issuer_key_id, created_at, expires_at, run_id)
     SELECT id, id, 'user', '{}', '{runs:read}', $2, 'backend', $3, now(), $4, $5
     FROM (SELECT gen_random_uuid() AS id FROM generate_series(1, $1::integer)) seed RETURNING id`,
    [count, tenant, issuer, expiresAt, runId],
  );
  return rows[0].id;
}
const left = async () => (await sql('SELECT id FROM runfeed.keys ORDER BY id')).map(({ id }) => id);

/** Purges until nothing dead is left. Gives each batch's tenant, and the rows that it read and wrote. */
async function purgeAll() {
  const batches = [];
  const soFar = async ({ manager }) => {
    const [counts] = await manager.query(`
      SELECT (seq_tup_read + idx_tup_fetch)::integer AS read, (n_tup_del + n_tup_upd)::integer AS written
      FROM pg_stat_xact_user_tables WHERE relname = 'keys'`);
    return counts;
  };
  const reading = (tenant) => ({
    transaction: (work) =>
      database.transaction(async (session) => {
        const before = await soFar(session);
        const result = await work(session);
        const after = await soFar(session);
        batches.push({ tenant, read: after.read - before.read, written: after.written - before.written });
        return result;
      }),
  });
  const purge = new KeyPurge({ reading });
  // An issuer goes in the search after the one that took its keys.
  for (let search = 0; search < 2; search++) {
    purge.search('revoked', 'expired', 'confined');
    while (await purge.step());
  }
  return batches;
}

function expectBounded(batches, keyCount) {
  expect(Math.max(...batches.map(({ written }) => written))).toBeLessThanOrEqual(1_000);
  expect(Math.max(...batches.map(({ read }) => read))).toBeLessThanOrEqual(3_100);
  const read = batches.reduce((sum, batch) => sum + batch.read, 0);
  expect(read).toBeGreaterThanOrEqual(keyCount);
  expect(read).toBeLessThan(keyCount * 4);
}

test('revoking writes one row, and at once ends every key below it, however deep', async () => {
  const chain = [await store(1)];
  while (chain.length < 30) chain.push(await store(1, { issuer: chain.at(-1) }));
  const [above, revoked] = chain;
  expect(await apiKeys.find(chain.at(-1))).toBeDefined();

  await keys.revoke(ROOT, revoked);
  expect(await sql('SELECT id FROM runfeed.keys WHERE revoked')).toEqual([{ id: revoked }]);
  expect(await left()).toHaveLength(30);
  expect((await Promise.all(chain.map((id) => apiKeys.find(id)))).filter(Boolean)).toMatchObject([
    { keyId: above },
  ]);
  expect((await keys.list(ROOT, {})).items).toMatchObject([{ key_id: above }]);
  for (const id of [revoked, chain.at(-1)])
    await expect(keys.revoke(ROOT, id)).rejects.toMatchObject({ code: 'not_found' });

  await purgeAll();
  expect(await left()).toEqual([above]);
});

test('a revoked key that another instance still remembers issues nothing, before or after its deletion', async () => {
  const keyId = await store(1);
  await keys.revoke(ROOT, keyId);
  const issue = () =>
    keys.issue({ ...ROOT, keyId }, { subject: 'late', tenant_id: 'acme', scopes: ['runs:read'] });
  await expect(issue()).rejects.toMatchObject({ code: 'unauthenticated' });
  await purgeAll();
  await expect(issue()).rejects.toMatchObject({ code: 'unauthenticated' });
  expect(await left()).toEqual([]);
});

test('a page of the list passes over a bounded number of dead keys, and its cursor leads on', async () => {
  const [live, issuer] = [await store(1), await store(1)];
  await store(3_000, { issuer });
  await keys.revoke(ROOT, issuer);
  const pages = [await keys.list(ROOT, {})];
  while (pages.at(-1).next_cursor) pages.push(await keys.list(ROOT, { cursor: pages.at(-1).next_cursor }));
  expect(pages.length).toBeGreaterThan(1);
  expect(pages.flatMap(({ items }) => items)).toMatchObject([{ key_id: live }]);
});

test.each(['stale', 'fresh'])(
  'with %s statistics, a purge reads each key a few times, in bounded batches',
  async (statistics) => {
    const [live, issuer] = [await store(1), await store(1, { tenant: null })];
    await sql('ANALYZE runfeed.keys');
    await store(6_000, { issuer });
    if (statistics === 'fresh') await sql('ANALYZE runfeed.keys');
    await keys.revoke(ROOT, issuer);
    expectBounded(await purgeAll(), 6_000);
    expect(await left()).toEqual([live]);
  },
);

test('expired keys, and those whose run is gone, go the same way', async () => {
  const expiresAt = new Date(Date.now() - 60_000);
  const live = await store(1, { expiresAt: new Date(Date.now() + 3_600_000) });
  await store(2_500, { issuer: await store(1, { expiresAt }), expiresAt });
  await store(1_500, { tenant: 'globex', runId: randomUUID() });
  await store(1, { tenant: null, expiresAt });
  expectBounded(await purgeAll(), 4_000);
  expect(await left()).toEqual([live]);
});

test("one tenant's dead keys do not stand before another's", async () => {
  for (const [tenant, count] of [
    ['acme', 5_000],
    ['globex', 10],
  ]) {
    const issuer = await store(1, { tenant });
    await store(count, { tenant, issuer });
    await keys.revoke(ROOT, issuer);
  }
  const turns = (await purgeAll()).map(({ tenant }) => tenant).filter((tenant) => typeof tenant === 'string');
  expect(turns.slice(0, 3)).toEqual(['acme', 'globex', 'acme']);
});
