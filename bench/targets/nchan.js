import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../../tools/free-port.js';
import { newBase } from '../driver/events.js';
import { scratchDirectory, ServerProcess } from './server-process.js';

const NGINX = process.env.NGINX ?? '/usr/sbin/nginx';
const MODULE = process.env.NCHAN_MODULE ?? '/usr/lib/nginx/modules/ngx_nchan_module.so';

const configuration = (port, workers) => `
  load_module ${MODULE};
  daemon off;
  pid nginx.pid;
  error_log stderr warn;
  worker_processes ${workers};
  worker_rlimit_nofile 12000;
  events { worker_connections 12000; }
  http {
    access_log off;
    keepalive_requests 100000000;
    ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path temp;`).join(' ')}
    server {
      listen 127.0.0.1:${port};
      location = /ready { return 200; }
      location ~ ^/publish/(\\d+)$ { nchan_publisher; nchan_channel_id $1; nchan_message_buffer_length 1000; }
      location ~ ^/follow/(\\d+)$ { nchan_subscriber eventsource; nchan_channel_id $1; }
    }
  }`;

export const nchan = {
  title: 'Nchan',

  prepare({ nchanWorkers }) {
    if (!fs.existsSync(NGINX) || !fs.existsSync(MODULE)) {
      throw new Error(
        'Nchan was not found. Install it (on Debian: apt-get install nginx-light libnginx-mod-nchan), ' +
          'name its files in NGINX and NCHAN_MODULE, or leave it out with --targets.',
      );
    }
    const version = spawnSync(NGINX, ['-v'], { encoding: 'utf8' }).stderr.trim().split(' ').at(-1);
    return `on ${version}, worker_processes ${nchanWorkers}; memory only, so not durable; no auth or redaction`;
  },

  async start({ nchanWorkers }) {
    const port = await freePort();
    const directory = scratchDirectory();
    fs.writeFileSync(join(directory, 'nginx.conf'), configuration(port, nchanWorkers));
    const args = ['-p', directory, '-c', 'nginx.conf', '-e', 'stderr'];
    // SIGKILL would orphan the worker.
    const server = await new ServerProcess({ command: NGINX, args, port, killSignal: 'SIGTERM' }).start();
    return {
      servers: [server],
      createRun() {
        const base = newBase();
        return {
          base,
          written: 0,
          append: { port, path: `/publish/${base}`, envelope: ['', ''] },
          feed: { port, path: `/follow/${base}` },
        };
      },
    };
  },
};
