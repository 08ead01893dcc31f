/** Builds after an install from source or from git. An install with --omit=dev has no compiler, and keeps the build it has. */
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

if (existsSync('node_modules/@nestjs/cli'))
  execSync('npm run build', { stdio: ['ignore', process.stderr, process.stderr] });
