import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { freePort } from '../../tools/free-port.js';
import { newBase } from '../driver/events.js';
import { installPeer } from './peer-packages.js';
import { scratchDirectory, ServerProcess } from './server-process.js';

const SCRIPT = fileURLToPath(new URL('durable-streams-server.js', import.meta.url));

export const durableStreams = {
  title: 'Durable Streams',

  prepare: () =>
    `${installPeer('@durable-streams/server')}, file-backed with fsync, maxFileHandles raised; no auth or redaction`,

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
