import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { until } from './until.js';

export const INSTALL_MS = 600_000;
const { packages: locked } = JSON.parse(readFileSync('package-lock.json', 'utf8'));

export const asLocked = (name) => `${name}@${locked[`node_modules/${name}`].version}`;
export const newFolder = () => mkdtempSync(join(process.env.TEST_FOLDER, 'package-'));

/** `npm test` passes its own settings down as variables, which an outside project would not have. */
const OUTSIDE_ENV = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name),
    ),
  ),
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  SCARF_ANALYTICS: 'false',
};

export async function runWith(variables, cwd, command, ...args) {
  const options = { cwd, env: { ...OUTSIDE_ENV, ...variables }, maxBuffer: 1e8 };
  const { stdout } = await promisify(execFile)(command, args, options).catch((error) => {
    throw new Error(`${command} ${args.join(' ')}\n${error.stdout}${error.stderr}`);
  });
  return stdout;
}

export const run = (cwd, command, ...args) => runWith({}, cwd, command, ...args);

/** A new project with these packages. */
export async function install(packages, manifest = { type: 'module' }) {
  const project = newFolder();
  writeFileSync(join(project, 'package.json'), JSON.stringify({ private: true, ...manifest }));
  await run(project, 'npm', 'install', ...packages);
  return project;
}

/** Each package of a project, as its path from there. */
export const installedIn = (project) =>
  Object.keys(JSON.parse(readFileSync(join(project, 'package-lock.json'), 'utf8')).packages).filter(Boolean);

/** The working tree in a folder of its own, so that nothing touches the build that other tests are using. */
export async function copyOfSource() {
  const source = newFolder();
  const files = await run('.', 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').filter(existsSync)) cpSync(file, join(source, file));
  cpSync('dist', join(source, 'dist'), { recursive: true });
  return source;
}

/** What npm reports of the tarball, and its `path`. */
export async function pack(folder) {
  const [packed] = Object.values(JSON.parse(await run(folder, 'npm', 'pack', '--json')));
  return { ...packed, path: join(folder, packed.filename) };
}

/** Starts a server. `url` is the first group of `announcement` in its output. */
export async function startServer(cwd, args, env, announcement) {
  const child = spawn(process.execPath, args, { cwd, env });
  const closed = once(child, 'close');
  const stop = () => (child.kill(), closed);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  const announced = () => {
    if (child.exitCode !== null) throw new Error(output);
    return announcement.exec(output)?.[1];
  };
  try {
    return { url: await until(announced, 90_000), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
