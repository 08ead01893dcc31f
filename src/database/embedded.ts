/** PGlite, dressed as the part of `pg` that TypeORM uses. */
import { EventEmitter } from 'node:events';
import { existsSync, fsyncSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTick } from 'node:timers/promises';
import { PGlite } from '@electric-sql/pglite';
import { NodeFS } from '@electric-sql/pglite/nodefs';
import { FairLimiter } from '../concurrency/fair-limiter.js';
import type { Settings } from '../config/settings.js';
import { lockFolder, type FolderLock } from './folder-lock.js';
import { NoSchemaError } from './start-error.js';

interface EmscriptenFiles {
  NODEFS: { stream_ops: { fsync?: (stream: { nfd?: number }) => number } };
}

/** As shipped, PGlite's file system ignores fsync. */
class SyncingFs extends NodeFS {
  override async init(...parameters: Parameters<NodeFS['init']>): ReturnType<NodeFS['init']> {
    const { emscriptenOpts } = await super.init(...parameters);
    const enableFsync = (module: unknown) => {
      (module as EmscriptenFiles).NODEFS.stream_ops.fsync = ({ nfd }) => {
        if (nfd !== undefined) fsyncSync(nfd);
        return 0;
      };
    };
    return { emscriptenOpts: { ...emscriptenOpts, preRun: [enableFsync, ...(emscriptenOpts.preRun ?? [])] } };
  }
}

function openFolder(folder: string): Promise<PGlite> {
  const startParams = [
    ...PGlite.defaultStartParams.filter((option) => option !== '-F'),
    '-c',
    'fsync=on',
    '-c',
    'wal_sync_method=fsync',
  ];
  return PGlite.create({ fs: new SyncingFs(folder), startParams });
}

const databaseFolder = (dataDir: string) => join(dataDir, 'database');

async function openOrCreate(dataDir: string): Promise<PGlite> {
  const folder = databaseFolder(dataDir);
  if (!existsSync(folder)) {
    // Made aside and then moved, so that an interrupted first start leaves no half-made database.
    const draft = `${folder}.new`;
    rmSync(draft, { recursive: true, force: true });
    await (await openFolder(draft)).close();
    renameSync(draft, folder);
  }
  return openFolder(folder);
}

class Connection extends EventEmitter {
  constructor(
    private readonly pglite: PGlite,
    private readonly lock: FolderLock,
  ) {
    super();
  }

  async query(text: string, values?: unknown[]) {
    // PGlite never yields by itself, so a run of queries would starve every socket and timer.
    await nextTick();
    this.lock.assertHeld();
    const result = values?.length
      ? await this.pglite.query(text, values)
      : (await this.pglite.exec(text)).at(-1);
    return { rows: result?.rows ?? [], rowCount: result?.affectedRows, command: result?.command };
  }
}

/** Opens the embedded database, as a pool of one connection that is held from connect to release. */
export async function embeddedDriver({ dataDir, migrate }: Settings): Promise<object> {
  if (!migrate && !existsSync(databaseFolder(dataDir))) throw new NoSchemaError('RUNFEED_DATA_DIR');
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const lock = await lockFolder(dataDir);
  const pglite = await openOrCreate(dataDir).catch(async (error: unknown) => {
    await lock.release();
    throw error;
  });
  const connection = new Connection(pglite, lock);
  const oneAtATime = new FairLimiter(1);

  async function close(): Promise<void> {
    lock.assertHeld();
    await pglite.close().finally(() => lock.release());
  }

  class Pool extends EventEmitter {
    connect(use: (error: undefined, connection: Connection, release: () => void) => void): void {
      void oneAtATime.run(
        null,
        () => new Promise<void>((release) => use(undefined, connection, () => release())),
      );
    }

    end(done: (error?: unknown) => void): void {
      oneAtATime.run(null, close).then(() => done(), done);
    }
  }
  return { Pool };
}
