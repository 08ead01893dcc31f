import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';

const BENCH = new URL('..', import.meta.url);

function manifest(directory) {
  const file = new URL(`${directory}/package.json`, BENCH);
  return fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, 'utf8')) : null;
}

/** Installs the peers' packages unless this one is there, and gives its name and version. */
export function installPeer(name) {
  const version = manifest('.').dependencies[name];
  if (manifest(`node_modules/${name}`)?.version !== version) {
    const flags = ['--prefix', fileURLToPath(BENCH), '--ignore-scripts', '--no-audit', '--no-fund'];
    const { status } = spawnSync('npm', ['ci', ...flags], { stdio: ['ignore', 2, 2] });
    if (status !== 0) throw new Error(`${name} could not be installed. Run "npm ci" in bench/.`);
  }
  return `${name} ${version}`;
}
