import { fileURLToPath } from 'node:url';
import { freePort } from '../../tools/free-port.js';
import { newBase } from '../driver/events.js';
import { ServerProcess } from './server-process.js';

const SCRIPT = fileURLToPath(new URL('baseline-server.js', import.meta.url));

export const baseline = {
  title: 'Baseline',
  prepare: () => 'Nest @Sse on Express and PostgreSQL, one INSERT and NOTIFY per event; no auth or redaction',

  async start({ newDatabase, instances }) {
    const env = { DATABASE_URL: await newDatabase() };
    const servers = [];
    while (servers.length < instances) {
      servers.push(await ServerProcess.node(SCRIPT, { env, port: await freePort() }).start());
    }
    return {
      servers,
      async createRun() {
        const { run_id: id } = await (await fetch(`${servers[0].url}/runs`, { method: 'POST' })).json();
        return {
          base: newBase(),
          written: 0,
          append: { port: servers[0].port, path: `/runs/${id}/events`, envelope: ['{"events":[', ']}'] },
          feed: { port: servers.at(-1).port, path: `/runs/${id}/live` },
        };
      },
    };
  },
};
