/** Compiles what a package's exports reach. `entries` are the paths of their .js files. */
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import ts from 'typescript';

export const ROOT = join(import.meta.dirname, '..');

const readJson = (folder, name) => JSON.parse(readFileSync(join(folder, name), 'utf8'));

export function readPackage(folder) {
  const manifest = readJson(folder, 'package.json');
  const scripts = Object.values(manifest.exports).filter((path) => path.endsWith('.js'));
  return { manifest, entries: scripts.map((path) => join(folder, path)) };
}

/** The text of each file that src makes under `outDir`, by path. Types lead far, so this is more than a package needs. */
export function compile(entries, outDir, overrides) {
  const rootDir = join(ROOT, 'src');
  const { options } = ts.convertCompilerOptionsFromJson(
    readJson(ROOT, 'tsconfig.json').compilerOptions,
    ROOT,
  );
  const sources = entries.map((path) => path.replace(outDir, rootDir).replace(/\.js$/, '.ts'));
  const program = ts.createProgram(sources, {
    ...options,
    ...overrides,
    rootDir,
    outDir,
    declaration: true,
    removeComments: false,
    typeRoots: [join(ROOT, 'node_modules/@types')],
  });
  const files = new Map();
  const { diagnostics } = program.emit(undefined, (path, text) => files.set(resolve(path), text));
  if (diagnostics.length > 0)
    throw new Error(ts.formatDiagnostics(diagnostics, ts.createCompilerHost(options)));
  return files;
}

/** By statement, because a file of DTOs also declares helpers, whose types are those of the server's packages. */
export function reachedDeclarations(compiled, entries) {
  const options = { module: ts.ModuleKind.Preserve, noLib: true, types: [] };
  const host = Object.assign(ts.createCompilerHost(options), {
    fileExists: (path) => compiled.has(resolve(path)),
    readFile: (path) => compiled.get(resolve(path)),
    directoryExists: undefined,
  });
  const roots = entries.map((path) => path.replace(/\.js$/, '.d.ts'));
  const program = ts.createProgram(roots, options, host);
  const checker = program.getTypeChecker();
  const reached = new Set(roots.flatMap((path) => program.getSourceFile(path).statements));

  function reach(symbol) {
    for (const declaration of symbol?.declarations ?? []) {
      if (ts.isSourceFile(declaration)) declaration.statements.forEach((each) => reached.add(each));
      else reached.add(ts.findAncestor(declaration, ({ parent }) => ts.isSourceFile(parent)));
    }
    if (symbol?.flags & ts.SymbolFlags.Alias) reach(checker.getImmediateAliasedSymbol(symbol));
  }
  function visit(node) {
    if (ts.isIdentifier(node)) reach(checker.getSymbolAtLocation(node));
    if (ts.isExportDeclaration(node) && !node.exportClause)
      reach(checker.getSymbolAtLocation(node.moduleSpecifier));
    ts.forEachChild(node, visit);
  }
  for (const statement of reached) visit(statement);

  return program.getSourceFiles().flatMap(({ fileName, statements }) => {
    const kept = statements.filter((each) => reached.has(each)).map((each) => each.getFullText());
    return kept.length > 0 ? [[fileName, `${kept.join('').trim()}\nexport {};\n`]] : [];
  });
}

export function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}
