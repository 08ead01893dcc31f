import { randomBytes } from 'node:crypto';
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';

export const onPostgres = Boolean(process.env.TEST_DATABASE_URL);

async function administer(statement) {
  const client = new pg.Client(process.env.TEST_DATABASE_URL);
  await client.connect();
  await client.query(statement).finally(() => client.end());
}

/** For what differs between them: the embedded database is always at hand. */
export const KINDS = onPostgres ? ['PostgreSQL', 'embedded'] : ['embedded'];

/** A database with no runs, by default of the kind under test. `settings` and `env` point a service at it. */
export async function createDatabase(kind = KINDS[0]) {
  const name = `runfeed_${randomBytes(6).toString('hex')}`;
  if (kind === 'embedded') {
    const dataDir = join(process.env.TEST_FOLDER, name);
    cpSync(join(process.env.TEST_FOLDER, 'template'), dataDir, { recursive: true });
    return {
      settings: { dataDir },
      env: { RUNFEED_DATA_DIR: dataDir },
      drop: async () => rmSync(dataDir, { recursive: true }),
    };
  }
  await administer(`CREATE DATABASE ${name}`);
  const url = Object.assign(new URL(process.env.TEST_DATABASE_URL), { pathname: name }).href;
  return {
    url,
    settings: { databaseUrl: url },
    env: { DATABASE_URL: url },
    drop: () => administer(`DROP DATABASE ${name} WITH (FORCE)`),
  };
}
