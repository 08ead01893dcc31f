import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from '../../tools/free-port.js';
import { unprivilegedUser } from '../../tools/postgres-cluster.js';
import { until } from './until.js';

async function accepts(port) {
  const socket = connect(port, '127.0.0.1');
  const connected = await once(socket, 'connect').then(Boolean, () => false);
  socket.destroy();
  return connected;
}

/** Runs a server from the system's packages on loopback, in a folder of its own. `setUp` gives its files and arguments. */
async function startProgram(name, setUp) {
  const [port, folder] = [await freePort(), mkdtempSync(join(tmpdir(), `runfeed-${name}-`))];
  const { files, args } = setUp(port, folder);
  chmodSync(folder, 0o777);
  for (const [file, text] of Object.entries(files)) writeFileSync(join(folder, file), text);
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const child = spawn(name, args, {
    ...unprivilegedUser(),
    env,
    cwd: folder,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let log = '';
  child.stderr.on('data', (text) => (log += text));
  await once(child, 'spawn');
  const exited = once(child, 'exit');
  await until(() => {
    if (child.exitCode !== null) throw new Error(`${name} exited: ${log}`);
    return accepts(port);
  });
  async function stop() {
    child.kill('SIGKILL');
    await exited;
    rmSync(folder, { recursive: true });
  }
  return { port, stop };
}

/** nginx with its default buffering, and with gzip on for pages and JSON. */
export async function startNginxWith({ upstream = '', location }) {
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${kind};`,
  );
  const nginx = await startProgram('nginx', (port, folder) => ({
    args: ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr'],
    files: {
      'nginx.conf': `daemon off; master_process off; pid nginx.pid; events { worker_connections 4096; }
        http {
          access_log off; gzip on; gzip_types application/json; ${temporary.join(' ')}
          ${upstream}
          server { listen 127.0.0.1:${port}; ${location} }
        }`,
    },
  }));
  return { ...nginx, url: `http://127.0.0.1:${nginx.port}` };
}

/** nginx with nothing but `proxy_pass`. */
export function startNginx(target) {
  return startNginxWith({ location: `location / { proxy_pass ${target}; }` });
}

/** nginx that gives each request under `/tools/runfeed` to the next of the instances, and serves nothing else. */
export async function startBalancer(instances) {
  const prefix = '/tools/runfeed';
  // Otherwise an instance that has been restarted is left out for 10 s.
  const servers = instances.map(({ port }) => `server 127.0.0.1:${port} max_fails=0;`);
  const nginx = await startNginxWith({
    upstream: `upstream runfeed { ${servers.join(' ')} }`,
    location: `location / { return 404; }
      location ${prefix}/ { proxy_pass http://runfeed/; proxy_http_version 1.1; client_max_body_size 9m; }`,
  });
  return { ...nginx, url: nginx.url + prefix };
}

/** PgBouncer in transaction mode, with fewer server connections than one instance's pool. */
export async function startPgBouncer(target) {
  const { hostname, port: targetPort, username, password } = new URL(target);
  const bouncer = await startProgram('pgbouncer', (port) => ({
    args: ['pgbouncer.ini'],
    files: {
      users: `"${username}" "${password}"\n`,
      'pgbouncer.ini': [
        '[databases]',
        `* = host=${hostname} port=${targetPort}`,
        '[pgbouncer]',
        'listen_addr = 127.0.0.1',
        `listen_port = ${port}`,
        'unix_socket_dir =',
        'auth_type = trust',
        'auth_file = users',
        'pool_mode = transaction',
        'default_pool_size = 4\n',
      ].join('\n'),
    },
  }));
  return {
    ...bouncer,
    url: Object.assign(new URL(target), { hostname: '127.0.0.1', port: bouncer.port }).href,
  };
}
