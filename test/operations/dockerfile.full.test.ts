/** Replays the Dockerfile with no engine: each stage is a folder, and this machine's Node stands in for the base image's. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from '../../tools/free-port.js';
import { Api, ROOT_KEY } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase } from '../support/database.js';
import { INSTALL_MS, runWith } from '../support/packages.js';
import { until } from '../support/until.js';

const keep = useCleanup(afterEach);
const linesOf = (file) => readFileSync(file, 'utf8').match(/^[^#\n].*/gm);

async function replay(folder) {
  const context = linesOf('.dockerignore').flatMap((line) => /^!(.+)/.exec(line)?.[1] ?? []);
  let stage;
  const steps = {
    FROM(image, _, name = 'image') {
      expect(image).toBe(`node:${parseInt(process.versions.node)}-slim`);
      stage = { root: join(folder, name), env: {} };
    },
    WORKDIR: (path) => mkdirSync((stage.cwd = join(stage.root, path)), { recursive: true }),
    ENV: (...pairs) => Object.assign(stage.env, Object.fromEntries(pairs.map((pair) => pair.split('=')))),
    COPY(...parts) {
      const from = /^--from=(.+)/.exec(parts[0])?.[1];
      if (!from) expect(parts).toEqual(['.', '.']);
      const copies = from ? [[join(folder, from, parts[1]), parts[2]]] : context.map((path) => [path, path]);
      for (const [source, target] of copies)
        cpSync(source, join(stage.cwd, target), { recursive: true, verbatimSymlinks: true });
    },
    RUN: (...words) => runWith({ NODE_ENV: '', ...stage.env }, stage.cwd, 'sh', '-c', words.join(' ')),
    USER: (user) => ([stage.uid, stage.gid] = user.split(':').map(Number)),
    EXPOSE: (port) => expect(port).toBe(stage.env.PORT),
    HEALTHCHECK: (...words) => (stage.check = JSON.parse(words.slice(words.indexOf('CMD') + 1).join(' '))),
    ENTRYPOINT: (...words) => (stage.entry = JSON.parse(words.join(' '))),
    CMD: (...words) => (stage.command = JSON.parse(words.join(' '))),
  };
  for (const [step, ...words] of linesOf('Dockerfile').map((line) => line.split(' ')))
    await steps[step](...words);
  return stage;
}

test(
  "the Dockerfile's steps give a service that is not root, turns healthy and stops on SIGTERM",
  async () => {
    const folder = mkdtempSync(join(tmpdir(), 'runfeed-image-'));
    await keep({ stop: () => rmSync(folder, { recursive: true }) });
    chmodSync(folder, 0o755);
    const { cwd, env, uid, gid, check, entry, command } = await replay(folder);
    expect(uid).toBeGreaterThan(0);
    expect(existsSync(join(cwd, 'node_modules/jest'))).toBe(false);

    const [database, port] = [await keep(createDatabase()), await freePort()];
    const given = { ...database.env, HOST: '127.0.0.1', PORT: port, RUNFEED_ROOT_KEY: ROOT_KEY };
    const user = process.getuid() === 0 && { uid, gid };
    const execute = ([program, ...args]) =>
      spawn(program, args, {
        cwd,
        env: { PATH: process.env.PATH, ...env, ...given },
        stdio: 'ignore',
        ...user,
      });
    const isHealthy = async () => (await once(execute(check), 'exit'))[0] === 0;
    expect(await isHealthy()).toBe(false);

    const service = execute([...entry, ...command]);
    await keep({ stop: () => service.kill('SIGKILL') });
    await until(isHealthy, 45_000);
    const root = new Api(`http://127.0.0.1:${port}`, ROOT_KEY);
    expect((await root.finish(await root.startRun({ tenant_id: 'acme' }))).status).toBe('success');
    for (const page of ['/console/', '/docs']) expect((await fetch(root.url + page)).status).toBe(200);
    service.kill('SIGTERM');
    expect(await once(service, 'exit')).toEqual([0, null]);
  },
  INSTALL_MS,
);
