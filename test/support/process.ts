import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { Api, ROOT_KEY } from './api.js';
import { until } from './until.js';

const MAIN = fileURLToPath(new URL('../../dist/src/main.js', import.meta.url));

/** Starts the built command line with only the given environment. `exited` resolves to its exit code. */
export function runfeed(args, env) {
  const child = spawn(process.execPath, [MAIN, ...args], { env });
  const command = { child, stdout: '', stderr: '', exited: once(child, 'close').then(([code]) => code) };
  child.stdout.setEncoding('utf8').on('data', (text) => (command.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (command.stderr += text));
  return command;
}

/** The service as a process of its own, on a database from `createDatabase`. Much quicker to load than `serve`. */
export async function spawnService(database, env = {}) {
  const command = runfeed(['serve'], { PORT: '0', RUNFEED_ROOT_KEY: ROOT_KEY, ...database.env, ...env });
  const url = await until(() => {
    if (command.child.exitCode !== null) throw new Error(`The service exited: ${command.stderr}`);
    return /"url":"([^"]+)"/.exec(command.stdout)?.[1];
  }, 45_000);
  const stop = (signal = 'SIGTERM') => (command.child.kill(signal), command.exited);
  return Object.assign(command, { url, port: new URL(url).port, root: new Api(url, ROOT_KEY), stop });
}
