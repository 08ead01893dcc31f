import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { freePort } from '../../tools/free-port.js';
import { newBase } from '../driver/events.js';
import { installPeer } from './peer-packages.js';
import { scratchDirectory, ServerProcess } from './server-process.js';

const GATEWAY = fileURLToPath(new URL('redis-gateway.js', import.meta.url));

class RedisServer extends ServerProcess {
  isReady() {
    return this.output.includes('Ready to accept connections');
  }
}

export const redis = {
  title: 'Redis Streams',

  prepare() {
    const version = /v=(\S+)/.exec(spawnSync('redis-server', ['--version']).stdout)?.[1];
    if (!version) {
      throw new Error(
        'Redis was not found. Install it (on Debian: apt-get install redis-server), or leave it out with --targets.',
      );
    }
    return (
      `Redis ${version} with appendfsync always, written with ${installPeer('ioredis')} (auto-pipelined XADD and PUBLISH) ` +
      'and followed through a bare node:http gateway; no auth, redaction or safe retries'
    );
  },

  async start() {
    const { Redis } = await import('ioredis');
    const [redisPort, port] = [await freePort(), await freePort()];
    const settings = { bind: '127.0.0.1', port: redisPort, dir: scratchDirectory(), save: '' };
    const args = Object.entries({ ...settings, appendonly: 'yes', appendfsync: 'always' }).flatMap(
      ([name, value]) => [`--${name}`, value],
    );
    const url = `redis://127.0.0.1:${redisPort}`;
    const database = await new RedisServer({ command: 'redis-server', args }).start();
    const gateway = await ServerProcess.node(GATEWAY, { env: { REDIS_URL: url }, port }).start();
    const client = new Redis(url, { enableAutoPipelining: true });

    function createRun() {
      const base = newBase();
      const route = { port, path: `/runs/${base}` };
      return { base, written: 0, append: { ...route, envelope: ['[', ']'] }, feed: route };
    }

    function startStream() {
      const run = createRun();
      const { path } = run.feed;
      const send = (event) => {
        const json = JSON.stringify(event);
        void client.xadd(path, '*', 'event', json);
        void client.publish(path, json);
      };
      return { ...run, send, finish: () => client.ping() };
    }

    return { servers: [gateway, database], createRun, startStream, close: () => client.quit() };
  },
};
