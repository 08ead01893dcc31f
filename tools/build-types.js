/** Writes to dist the declarations that the package's exports reach, with their comments. */
import { join } from 'node:path';
import { compile, reachedDeclarations, readPackage, ROOT, write } from './compile.js';

const { entries } = readPackage(ROOT);
const compiled = compile(entries, join(ROOT, 'dist/src'), { emitDeclarationOnly: true, noCheck: true });
for (const [path, text] of reachedDeclarations(compiled, entries)) write(path, text);
