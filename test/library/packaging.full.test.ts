import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Api, outcome, ROOT_KEY } from '../support/api.js';
import { createDatabase } from '../support/database.js';
import {
  asLocked,
  copyOfSource,
  install,
  INSTALL_MS,
  installedIn,
  newFolder,
  pack,
  run,
  startServer,
} from '../support/packages.js';

const SHARED = ['@nestjs/common', '@nestjs/core', 'typeorm', 'rxjs', 'reflect-metadata', 'class-validator'];

/** Runs a server until `use` is done. `use` gets the first group of `announcement` in its output. */
async function whileRunning(cwd, args, announcement, use, { embedded = false } = {}) {
  const database = embedded ? undefined : await createDatabase();
  try {
    const env = { PORT: '0', RUNFEED_ROOT_KEY: ROOT_KEY, ...database?.env };
    const server = await startServer(cwd, args, env, announcement);
    await use(server.url).finally(server.stop);
  } finally {
    await database?.drop();
  }
}

async function expectService(cwd, program, options) {
  const check = async (url) => {
    const root = new Api(url, ROOT_KEY);
    await root.startRun({ tenant_id: 'acme' });
    for (const path of ['/docs', '/docs/swagger-ui-bundle.js', '/docs-json', '/console', '/console/main.js'])
      expect([path, outcome(await root.get(path))]).toEqual([path, '200']);
  };
  await whileRunning(cwd, [program, 'serve'], /"url":"([^"]+)"/, check, options);
}

const IMPORTS = `
import { EventFeed, RunStore, UNSCOPED } from 'runfeed';
import { RunfeedClient } from 'runfeed/client';

console.log(typeof RunStore, typeof RunfeedClient);

type Methods = { [Name in keyof RunStore]: RunStore[Name] } & { [Name in keyof EventFeed]: EventFeed[Name] };
type WithOptionalScope = { [Name in keyof Methods]: undefined extends Parameters<Methods[Name]>[0] ? Name : never }[keyof Methods];
export const everyMethodNeedsItsScope: [WithOptionalScope] extends [never] ? true : WithOptionalScope = true;

export async function calls(store: RunStore, feed: EventFeed, id: string, maybe?: string) {
  const status: string = (await store.getRun(UNSCOPED, id)).status;
  // @ts-expect-error The scope is left out.
  await store.getRun(id);
  // @ts-expect-error The scope is left out.
  await feed.follow(id);
  // @ts-expect-error The scope may be undefined.
  await store.listRuns(maybe);
  // @ts-expect-error A write names its actor.
  await store.cancel(null, id, {});
  return status;
}
`;

/** With the library's own declarations checked, and no types but Node's. */
async function expectImports(host) {
  writeFileSync(join(host, 'imports.ts'), IMPORTS);
  const options = '--strict --module nodenext --target es2023 --lib es2023 --types node'.split(' ');
  await run(host, 'node_modules/.bin/tsc', ...options, 'imports.ts');
  expect(await run(host, process.execPath, 'imports.js')).toBe('function function\n');
}

const TYPESCRIPT = ['typescript', '@types/node'].map(asLocked);

/** As a repository of its own. */
let source;
beforeAll(async () => {
  source = await copyOfSource();
  await run(source, 'git', 'init');
  await run(source, 'git', 'add', '.');
  await run(
    source,
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.com',
    'commit',
    '--no-gpg-sign',
    '-m',
    'Source',
  );
});

test('npm pack refuses a clone that has no build and no compiler', async () => {
  const clone = newFolder();
  await run(source, 'git', 'clone', '.', clone);
  await expect(run(clone, 'npm', 'pack')).rejects.toThrow('Run npm ci first');
});

describe('the tarball', () => {
  let packed, host;
  beforeAll(async () => {
    packed = await pack(source);
    const nest = [...SHARED, '@nestjs/platform-express', 'class-transformer'].map(asLocked);
    const testing = asLocked('@nestjs/core').replace('core', 'testing');
    host = await install([packed.path, ...nest, testing, ...TYPESCRIPT]);
  }, INSTALL_MS);

  test('holds the build, the licence and the README, and nothing else', () => {
    const allowed =
      /^(package\.json|LICENSE|README\.md|dist\/(src|migrations|console)\/.*\.(js|d\.ts|css|html|svg)|dist\/api-docs\/(index\.html|openapi\.json|swagger-ui-init\.js)|dist\/ormconfig\..*)$/;
    expect(packed.files.map(({ path }) => path).filter((path) => !allowed.test(path))).toEqual([]);
    expect(packed.unpackedSize).toBeLessThan(2_000_000);
  });

  test('leaves a Nest application with one copy of Nest, TypeORM and RxJS', () => {
    const installed = installedIn(host);
    for (const name of SHARED)
      expect(installed.filter((path) => path.endsWith(`node_modules/${name}`))).toEqual([
        `node_modules/${name}`,
      ]);
  });

  test(
    'serves on the embedded database',
    () => expectService(host, 'node_modules/.bin/runfeed', { embedded: true }),
    120_000,
  );

  test('has both imports with their types, which need a tenant scope', () => expectImports(host), 120_000);

  test('can be required from CommonJS', async () => {
    const program =
      "console.log(typeof require('runfeed').RunfeedModule, typeof require('runfeed/client').RunfeedClient)";
    expect(await run(host, process.execPath, '--input-type=commonjs', '-e', program)).toBe(
      'function function\n',
    );
  });

  test('compiles and runs the own-routes example', async () => {
    cpSync(join(source, 'examples/own-routes'), join(host, 'own-routes'), { recursive: true });
    await run(host, 'node_modules/.bin/tsc', '-p', 'own-routes');
    await whileRunning(host, ['own-routes/dist/main.js'], /TASK=(\S+)\n/, async (url) => {
      const [task, user] = [new Api(url), { 'x-user': 'support-lead' }];
      const { reviewId } = (await task.ok('GET', '/review', undefined, user)).review;
      expect(await task.ok('POST', '/decision', { reviewId, approve: true }, user)).toEqual({
        state: 'queued',
      });
    });
  }, 120_000);

  test("works in Nest's testing module, with the real store or a replacement", async () => {
    const database = await createDatabase();
    const program = `
      import { Test } from '@nestjs/testing';
      import { RunfeedModule, RunStore } from 'runfeed';
      const builder = () => Test.createTestingModule({ imports: [RunfeedModule.forRoot({ databaseUrl: process.argv[1], routes: true })] });

      const real = await builder().compile();
      const { run } = await real.get(RunStore).createRun('acme', { agent_name: 'billing' }, { actor: { subject: 'test' } });
      await real.close();

      const replaced = await builder().overrideProvider(RunStore).useValue({ name: 'replaced' }).compile();
      const app = replaced.createNestApplication();
      await app.listen(0, '127.0.0.1');
      console.log(run.status, app.get(RunStore).name, (await fetch(await app.getUrl() + '/me')).status);
      await app.close();`;
    const output = await run(
      host,
      process.execPath,
      '--input-type=module',
      '-e',
      program,
      database.url,
    ).finally(database.drop);
    expect(output).toBe('running replaced 401\n');
  });
});

test(
  'an install from a git URL builds itself, serves, and has both imports',
  async () => {
    const host = await install([`git+file://${source}`, ...TYPESCRIPT]);
    await expectService(host, 'node_modules/.bin/runfeed');
    await expectImports(host);
  },
  INSTALL_MS,
);

test(
  'npm ci --omit=dev keeps the build, which then serves',
  async () => {
    await run(source, 'npm', 'ci', '--omit=dev');
    await expectService(source, 'dist/src/main.js');
  },
  INSTALL_MS,
);
