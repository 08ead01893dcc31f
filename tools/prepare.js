/** Builds after an install from source or from git. An install with --omit=dev has no compiler, and keeps the build it has. */
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

if (existsSync('node_modules/@nestjs/cli')) {
  execSync('npm run build', { stdio: ['ignore', process.stderr, process.stderr] });
} else if (['pack', 'publish'].includes(process.env.npm_command) && !existsSync('dist')) {
  console.error('There is no build to pack, and no compiler to make one. Run npm ci first.');
  process.exitCode = 1;
}
