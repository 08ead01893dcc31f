/** Compiles packages/client/dist from src: the code and the declarations that the package's exports reach, and no more. */
import { rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';
import { compile, reachedDeclarations, readPackage, ROOT, write } from './compile.js';

const PACKAGE = join(ROOT, 'packages/client');
const OUTPUT = join(PACKAGE, 'dist');

const { manifest, entries } = readPackage(PACKAGE);
const importsOf = (text) => ts.preProcessFile(text).importedFiles.map(({ fileName }) => fileName);

function reachedCode(compiled) {
  const paths = new Set(entries);
  for (const path of paths)
    for (const name of importsOf(compiled.get(path)))
      if (name.startsWith('.')) paths.add(join(dirname(path), name));
  return [...paths].map((path) => [path, compiled.get(path)]);
}

const compiled = compile(entries, OUTPUT);
const declared = { ...manifest.dependencies, ...manifest.peerDependencies };
rmSync(OUTPUT, { recursive: true, force: true });
for (const [path, text] of [...reachedCode(compiled), ...reachedDeclarations(compiled, entries)]) {
  const stray = importsOf(text).find(
    (name) =>
      !/^(\.|node:)/.test(name) && !Object.keys(declared).some((each) => `${name}/`.startsWith(`${each}/`)),
  );
  if (stray) throw new Error(`${path} imports ${stray}, which ${manifest.name} does not depend on.`);
  write(path, text);
}
