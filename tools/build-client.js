/** Compiles packages/client/dist from src: the code and the declarations that the package's exports reach, and no more. */
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const [SOURCE, PACKAGE] = [join(ROOT, 'src'), join(ROOT, 'packages/client')];
const OUTPUT = join(PACKAGE, 'dist');

const readJson = (folder, name) => JSON.parse(readFileSync(join(folder, name), 'utf8'));
const manifest = readJson(PACKAGE, 'package.json');
const entries = Object.values(manifest.exports).flatMap((path) =>
  path.endsWith('.js') ? join(PACKAGE, path) : [],
);
const importsOf = (text) => ts.preProcessFile(text).importedFiles.map(({ fileName }) => fileName);

/** By path. Types lead to much of the server, so this is more than the package holds. */
function compile() {
  const { options } = ts.convertCompilerOptionsFromJson(
    readJson(ROOT, 'tsconfig.json').compilerOptions,
    ROOT,
  );
  const sources = entries.map((path) => path.replace(OUTPUT, SOURCE).replace(/\.js$/, '.ts'));
  const program = ts.createProgram(sources, {
    ...options,
    rootDir: SOURCE,
    outDir: OUTPUT,
    typeRoots: [join(ROOT, 'node_modules/@types')],
  });
  const files = new Map();
  const { diagnostics } = program.emit(undefined, (path, text) => files.set(resolve(path), text));
  if (diagnostics.length > 0)
    throw new Error(ts.formatDiagnostics(diagnostics, ts.createCompilerHost(options)));
  return files;
}

function reachedCode(compiled) {
  const paths = new Set(entries);
  for (const path of paths)
    for (const name of importsOf(compiled.get(path)))
      if (name.startsWith('.')) paths.add(join(dirname(path), name));
  return [...paths].map((path) => [path, compiled.get(path)]);
}

/** By statement, because a file of DTOs also declares helpers, whose types are those of the server's packages. */
function reachedDeclarations(compiled) {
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

const compiled = compile();
const declared = { ...manifest.dependencies, ...manifest.peerDependencies };
rmSync(OUTPUT, { recursive: true, force: true });
for (const [path, text] of [...reachedCode(compiled), ...reachedDeclarations(compiled)]) {
  const stray = importsOf(text).find(
    (name) =>
      !/^(\.|node:)/.test(name) && !Object.keys(declared).some((each) => `${name}/`.startsWith(`${each}/`)),
  );
  if (stray) throw new Error(`${path} imports ${stray}, which ${manifest.name} does not depend on.`);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}
