/** Runs a command with TEST_DATABASE_URL set to a throw-away cluster: `node tools/with-postgres.js npm test`. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { startCluster } from './postgres-cluster.js';

const [command, ...args] = process.argv.slice(2);
const cluster = await startCluster({ settings: { max_connections: 300 } });
const child = spawn(command, args, {
  stdio: 'inherit',
  env: { ...process.env, TEST_DATABASE_URL: cluster.url },
});
process.on('SIGINT', () => child.kill('SIGINT'));
const [code] = await once(child, 'exit');
await cluster.stop();
process.exitCode = code ?? 1;
