/** A file outside Runfeed where worker processes note what they did, a line of JSON each. */
import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Returns its path. It is removed when this process exits. */
export function createLedger() {
  const folder = mkdtempSync(join(tmpdir(), 'runfeed-chaos-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  const path = join(folder, 'ledger.jsonl');
  writeFileSync(path, '');
  return path;
}

/** One synchronous append, so that neither a kill nor another process can split the line. */
export const noteIn = (path, entry) => appendFileSync(path, `${JSON.stringify(entry)}\n`);

export const readLedger = (path) =>
  readFileSync(path, 'utf8')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
