import 'reflect-metadata';
import { jest } from '@jest/globals';
import sql, { raw } from 'sql-template-tag';
import { Settings } from '../../src/config/settings.js';
import { Database } from '../../src/database/database.js';
import { recurring } from '../../src/database/kept-plans.js';
import { checked } from '../../src/validation/check.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase } from '../support/database.js';
import { startPgBouncer } from '../support/proxies.js';
import { range } from '../support/until.js';

const keep = useCleanup(afterEach);
afterEach(() => jest.restoreAllMocks());

async function open(databaseUrl) {
  const database = await Database.open(checked(Settings, { databaseUrl }));
  await keep({ stop: () => database.onApplicationShutdown() });
  return database;
}

const plus = (database, shape, value) =>
  database.rows(recurring(sql`SELECT ${raw(`${shape}`)} + ${value}::integer AS sum`));
const usesOfKept = async (database) =>
  (
    await database.rows(
      sql`SELECT (generic_plans + custom_plans)::integer AS uses FROM pg_prepared_statements`,
    )
  ).map(({ uses }) => uses);

test('a direct connection prepares a recurring statement once, and again when it has grown old', async () => {
  const database = await open((await keep(createDatabase())).url);
  const now = jest.spyOn(performance, 'now').mockReturnValue(performance.now());
  for (const value of range(8)) expect(await plus(database, 1, value)).toEqual([{ sum: value + 1 }]);
  expect(await usesOfKept(database)).toEqual([8]);

  now.mockReturnValue(performance.now() + 6_000);
  expect(await plus(database, 1, 1)).toEqual([{ sum: 2 }]);
  expect(await usesOfKept(database)).toEqual([1]);
});

test('a connection keeps only so many', async () => {
  const database = await open((await keep(createDatabase())).url);
  for (const shape of range(100)) expect(await plus(database, shape, 1)).toEqual([{ sum: shape + 1 }]);
  expect((await usesOfKept(database)).length).toBeLessThanOrEqual(32);
});

test('through a transaction pooler nothing is prepared, and every call is answered', async () => {
  const database = await open((await keep(startPgBouncer((await keep(createDatabase())).url))).url);
  const sums = await Promise.all(range(200).map((value) => plus(database, 1, value)));
  expect(sums).toEqual(range(200).map((value) => [{ sum: value + 1 }]));
  expect(await usesOfKept(database)).toEqual([]);
});
