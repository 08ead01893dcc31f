/** How long `runfeed migrate` takes on a large database of storage format 1. */
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { brotliDecompressSync } from 'node:zlib';
import { startCluster } from '../../tools/postgres-cluster.js';
import { now } from '../driver/measure.js';
import { figure, printTable, progress } from '../report.js';
import { createDatabase, sql } from '../targets/database.js';
import { seed } from './scale.js';

const ROOT = join(import.meta.dirname, '../..');

const idOf = (prefix) => `('${prefix}000000070008000' || lpad(to_hex(c.i), 12, '0'))::uuid`;
const [RUN_ID, PAUSE_ID] = [idOf('00000'), idOf('00001')];

/** Each row of a model run, once for each copy, with some columns changed. */
const copyRows = (table, key, changes) => `
  INSERT INTO runfeed.${table} SELECT copied.* FROM copies c JOIN runfeed.${table} m ON m.${key} = c.model,
    jsonb_populate_record(m, jsonb_build_object('${key}', ${RUN_ID}${changes})) copied`;

/** Four copies in five are of the run that succeeded after a pause. The rest are of all but the long one, so in every status. */
const copies = (count) => `
  CREATE TEMPORARY TABLE copies AS
  SELECT i, now() - (${count} - i) * interval '1 s' AS at, CASE WHEN i % 5 > 0 THEN success ELSE models[1 + i / 5 % cardinality(models)] END AS model
  FROM generate_series(1, ${count} - (SELECT count(*) FROM runfeed.runs)) i, (
    SELECT array_agg(id) AS models, (array_agg(id) FILTER (WHERE agent_name = 'success'))[1] AS success
    FROM runfeed.runs WHERE agent_name <> 'running') fixture;
  ${copyRows('event_chunks', 'run_id', '')};
  ${copyRows('pauses', 'run_id', `, 'id', ${PAUSE_ID}, 'created_at', c.at`)};
  ${copyRows('run_readers', 'run_id', `, 'created_at', c.at`)};
  ${copyRows(
    'runs',
    'id',
    `, 'created_at', c.at, 'status_at', c.at, 'request_key', sha256(int8send(c.i)), 'request_id', c.i::text,
      'last_pause_id', CASE WHEN m.last_pause_id IS NOT NULL THEN ${PAUSE_ID} END`,
  )}`;

async function countRows(databaseUrl) {
  const counts = ['runs', 'pauses', 'event_chunks'].map(
    (table) => `(SELECT count(*)::integer FROM runfeed.${table}) AS ${table}`,
  );
  return (await sql(databaseUrl, `SELECT ${counts.join()}`)).rows[0];
}

async function gibibytes(databaseUrl) {
  const { rows } = await sql(databaseUrl, 'SELECT pg_database_size(current_database()) / 2^30 AS size');
  return figure(rows[0].size);
}

export async function upgrade({ runs }) {
  const cluster = await startCluster();
  const databaseUrl = await createDatabase(cluster);
  const dump = readFileSync(join(ROOT, 'test/database/formats/1/PostgreSQL.sql.br'));
  await sql(databaseUrl, brotliDecompressSync(dump).toString());
  progress(`Storing ${figure(runs)} runs`);
  await seed(databaseUrl, copies(runs));
  const [stored, sizeBefore] = [await countRows(databaseUrl), await gibibytes(databaseUrl)];

  progress('Migrating');
  const start = now();
  await promisify(execFile)(process.execPath, [join(ROOT, 'dist/src/main.js'), 'migrate'], {
    env: { DATABASE_URL: databaseUrl },
  });
  const seconds = (now() - start) / 1000;
  assert.deepEqual(await countRows(databaseUrl), stored);
  printTable(
    ['Runs', 'Pauses', 'Rows of events', 'Time, s', 'Size, GiB'],
    [[...[...Object.values(stored), seconds].map(figure), `${sizeBefore} → ${await gibibytes(databaseUrl)}`]],
  );
  await cluster.stop();
}
