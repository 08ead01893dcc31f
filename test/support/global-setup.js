import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Migrates one embedded database, which each test file copies: making one takes seconds. */
export default function setup() {
  const folder = mkdtempSync(join(tmpdir(), 'runfeed-test-'));
  process.env.TEST_FOLDER = folder;
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  const env = { RUNFEED_DATA_DIR: join(folder, 'template') };
  execFileSync(process.execPath, ['dist/src/main.js', 'migrate'], { env });
}
