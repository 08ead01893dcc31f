// Bundles the console into dist/console, from where the service serves it.
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

await build({
  absWorkingDir: fileURLToPath(new URL('..', import.meta.url)),
  entryPoints: ['main.tsx', 'index.html', 'icon.svg'].map((file) => `src/console/ui/${file}`),
  outdir: 'dist/console',
  loader: { '.html': 'copy', '.svg': 'copy' },
  bundle: true,
  // The OIDC library is a chunk of its own, which only those who sign in with it load.
  splitting: true,
  format: 'esm',
  target: 'es2024',
  minify: true,
  logLevel: 'warning',
});
