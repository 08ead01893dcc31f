import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';

test('the browser bundle is under 15 kB gzipped, and holds nothing of the server', async () => {
  const { outputFiles, metafile } = await build({
    entryPoints: ['src/client/index.ts'],
    platform: 'browser',
    format: 'esm',
    bundle: true,
    minify: true,
    metafile: true,
    write: false,
  });

  expect(gzipSync(outputFiles[0]!.contents).length).toBeLessThan(15_000);
  const allowed =
    /^src\/client\/|^src\/(wire|domain\/(json|vocabulary|pause-kinds))\.ts$|node_modules\/eventsource-parser\//;
  expect(Object.keys(metafile.inputs).filter((file) => !allowed.test(file))).toEqual([]);
});
