/** `formats/<number>` holds databases that a released version wrote. `tools/storage-fixture.js` makes them. */
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { brotliDecompressSync } from 'node:zlib';
import { extract } from 'tar';
import { createDatabase } from '../support/database.js';
import { connect } from '../support/postgres.js';

const FOLDER = 'test/database/formats';
export const FORMATS = readdirSync(FOLDER);
const unpack = (file) => brotliDecompressSync(readFileSync(file)).toString();

/** The keys and runs in a database, with reads and retries and what they were answered. */
export const contentsOf = (format, kind) => JSON.parse(unpack(join(FOLDER, format, `${kind}.json.br`)));

export async function restoreFormat(format, kind) {
  const folder = join(FOLDER, format);
  const database = await createDatabase(kind);
  if (kind === 'embedded') {
    rmSync(join(database.settings.dataDir, 'database'), { recursive: true });
    await extract({ cwd: database.settings.dataDir, file: join(folder, 'embedded.tar.br') });
  } else {
    const { client, stop } = await connect(database.url);
    await client.query(unpack(join(folder, 'PostgreSQL.sql.br'))).finally(stop);
  }
  return database;
}
