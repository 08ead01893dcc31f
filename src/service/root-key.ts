import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { newSecret } from '../access/api-keys.js';
import { StartError } from '../database/start-error.js';

export const rootKeyPath = (dataDir: string) => resolve(dataDir, 'root-key');

/** The embedded database's root key, made at the first start. */
export function generatedRootKey(dataDir: string): string {
  const path = rootKeyPath(dataDir);
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    if (!existsSync(path)) writeFileSync(path, newSecret(), { mode: 0o600, flag: 'wx', flush: true });
    const key = readFileSync(path, 'utf8').trim();
    if (key.length < 32)
      throw new Error(`${path} holds fewer than 32 characters; delete it to get a new key`);
    return key;
  } catch (error) {
    throw new StartError(`Cannot use RUNFEED_DATA_DIR: ${(error as Error).message}`);
  }
}
