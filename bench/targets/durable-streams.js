import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { freePort } from '../../tools/free-port.js';
import { newBase } from '../driver/events.js';
import { scratchDirectory, ServerProcess } from './server-process.js';

const PACKAGE = '@durable-streams/server';
const SCRIPT = fileURLToPath(new URL('durable-streams-server.js', import.meta.url));
const BENCH = new URL('..', import.meta.url);

function manifest(directory) {
  const file = new URL(`${directory}/package.json`, BENCH);
  return fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, 'utf8')) : null;
}

export const durableStreams = {
  title: 'Durable Streams',

  prepare() {
    const version = manifest('.').dependencies[PACKAGE];
    if (manifest(`node_modules/${PACKAGE}`)?.version !== version) {
      const flags = ['--prefix', fileURLToPath(BENCH), '--ignore-scripts', '--no-audit', '--no-fund'];
      const { status } = spawnSync('npm', ['ci', ...flags], { stdio: ['ignore', 2, 2] });
      if (status !== 0) throw new Error(`${PACKAGE} could not be installed. Run "npm ci" in bench/.`);
    }
    return `${PACKAGE} ${version}, file-backed with fsync, maxFileHandles raised; no auth or redaction`;
  },

  async start() {
    const port = await freePort();
    const server = await ServerProcess.node(SCRIPT, { env: { DATA_DIR: scratchDirectory() }, port }).start();
    return {
      servers: [server],
      async createRun() {
        const base = newBase();
        const path = `/runs/${base}`;
        const headers = { 'Content-Type': 'application/json' };
        assert.equal((await fetch(server.url + path, { method: 'PUT', headers })).status, 201);
        return {
          base,
          written: 0,
          append: { port, path, envelope: ['[', ']'] },
          feed: { port, path: `${path}?offset=-1&live=sse` },
        };
      },
    };
  },
};
