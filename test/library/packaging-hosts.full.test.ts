import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SignJWT } from 'jose';
import { Api, delta, outcome } from '../support/api.js';
import { createDatabase } from '../support/database.js';
import {
  asLocked,
  copyOfSource,
  install,
  INSTALL_MS,
  installedIn,
  pack,
  run,
  runWith,
  startServer,
} from '../support/packages.js';
import { until } from '../support/until.js';

const JWT_SECRET = 'secret-for-tests-0123456789abcdef';
const SHARED = ['@nestjs/common', '@nestjs/core', 'typeorm', 'rxjs', 'reflect-metadata', 'class-validator'];
const NEST = ['@nestjs/common', '@nestjs/core', '@nestjs/platform-express'];
const IN_EVERY_HOST = 'passport@0.7 passport-jwt@4 @types/passport-jwt@4 class-transformer@0.5 pg@8'.split(
  ' ',
);
const { peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const asLowest = (name) => `${name}@${/[\d.]+/.exec(peerDependencies[name])[0]}`;

/** What matters of the settings that `nest new` writes. */
const COMPILER_OPTIONS = {
  module: 'nodenext',
  target: 'ES2023',
  outDir: 'dist',
  rootDir: 'src',
  esModuleInterop: true,
  isolatedModules: true,
  declaration: true,
  emitDecoratorMetadata: true,
  experimentalDecorators: true,
  skipLibCheck: true,
  strict: true,
};
const NEST_JEST = {
  moduleFileExtensions: ['js', 'json', 'ts'],
  rootDir: 'src',
  testRegex: '.*\\.spec\\.ts$',
  transform: { '^.+\\.(t|j)s$': 'ts-jest' },
  testEnvironment: 'node',
};

const HOSTS = [
  {
    name: 'Nest 11, CommonJS, TypeORM 0.3, class-validator 0.14 and no Swagger',
    packages: [
      ...[...NEST, '@nestjs/testing', '@nestjs/passport'].map((name) => `${name}@11`),
      ...'typeorm@0.3 class-validator@0.14 rxjs@7 reflect-metadata@0.2 typescript@5 @types/node@26'.split(
        ' ',
      ),
      ...'jest@30 ts-jest@29 @types/jest@30'.split(' '),
    ],
    hasJest: true,
    alsoEmbedded: true,
  },
  {
    name: 'Nest 12, ESM, TypeORM 1, class-validator 0.15, Swagger and TypeScript 7',
    type: 'module',
    packages: [
      ...[...Object.keys(peerDependencies), '@types/node'].map(asLocked),
      'typescript@7',
      '@nestjs/passport@12',
    ],
    hasSwagger: true,
  },
  {
    name: 'the lowest version of every peer, and node10 resolution',
    packages: [
      ...Object.keys(peerDependencies).map(asLowest),
      '@nestjs/passport@11',
      'typescript@5',
      '@types/node@26',
    ],
    compilerOptions: { module: 'commonjs', moduleResolution: 'node10' },
    hasSwagger: true,
  },
];

let tarball;
beforeAll(async () => void (tarball = (await pack(await copyOfSource())).path));

describe.each(HOSTS)('an application with $name', (setup) => {
  const { type, packages, compilerOptions, hasSwagger, hasJest, alsoEmbedded } = setup;
  let host, versionsBefore;
  const versions = () =>
    SHARED.map(
      (name) => JSON.parse(readFileSync(join(host, 'node_modules', name, 'package.json'), 'utf8')).version,
    );

  beforeAll(async () => {
    host = await install([...packages, ...IN_EVERY_HOST], { type });
    versionsBefore = versions();
    await run(host, 'npm', 'install', tarball);
    for (const folder of ['examples/passport', 'test/library/installed'])
      cpSync(folder, join(host, 'src'), { recursive: true });
    const tsconfig = {
      compilerOptions: { ...COMPILER_OPTIONS, ...compilerOptions },
      exclude: hasJest ? ['dist'] : ['dist', '**/*.spec.ts'],
    };
    writeFileSync(join(host, 'tsconfig.json'), JSON.stringify(tsconfig));
    await run(host, 'node_modules/.bin/tsc');
  }, INSTALL_MS);

  test('keeps its own versions, in one copy each', () => {
    expect(versions()).toEqual(versionsBefore);
    const copiesOf = (name) => installedIn(host).filter((path) => path.endsWith(`node_modules/${name}`));
    for (const name of SHARED) expect(copiesOf(name)).toEqual([`node_modules/${name}`]);
    expect(copiesOf('@nestjs/swagger')).toHaveLength(hasSwagger ? 1 : 0);
  });

  describe.each([
    ['on PostgreSQL', 'PostgreSQL', {}],
    ['with a prefix, versions and an interceptor', 'PostgreSQL', { PREFIXED: '1', INTERCEPTED: '1' }],
    ...(alsoEmbedded ? [['on the embedded database', 'embedded', {}]] : []),
  ])('%s', (_, kind, variables) => {
    const prefix = variables.PREFIXED ? '/api/v1' : '';
    const ownShape = (data) => (variables.INTERCEPTED ? { data } : data);
    let database, ownDatabase, server, ann;

    async function signIn(subject, expiresIn = '1h') {
      const token = new SignJWT()
        .setProtectedHeader({ alg: 'HS256' })
        .setSubject(subject)
        .setExpirationTime(expiresIn);
      return new Api(server.url + prefix, await token.sign(Buffer.from(JWT_SECRET)));
    }

    beforeAll(async () => {
      ownDatabase = await createDatabase();
      database = kind === 'embedded' ? await createDatabase(kind) : ownDatabase;
      const env = {
        ...database.env,
        ...variables,
        OWN_DATABASE_URL: ownDatabase.url,
        JWT_SECRET,
        ...(hasSwagger && { SWAGGER: '1' }),
      };
      server = await startServer(host, ['dist/main.js'], env, /can reach (\S+)\n/);
      ann = await signIn('ann');
    }, 120_000);
    afterAll(async () => {
      await server?.stop();
      for (const each of new Set([database, ownDatabase])) await each?.drop();
    });

    test('stores a 19-digit number and a body over 100 kB as they were sent', async () => {
      const runId = await ann.startRun();
      const data = `{"id":1234567890123456789,"text":"${'x'.repeat(200_000)}"}`;
      await ann.ok(
        'POST',
        `/runs/${runId}/events`,
        `{"events":[{"event_type":"custom.note","data":${data}}]}`,
      );
      expect((await ann.get(`/runs/${runId}/events?include_payloads=true`)).text).toContain(data);
      const params = '"params":{"id":1234567890123456789}';
      await ann.pause(runId, `{"kind":"approval","tool_calls":[{"id":"c1","name":"refund",${params}}]}`);
      expect((await ann.get(`/runs/${runId}/pending`)).text).toContain(params);
      expect(outcome(await ann.post('/runs', { agent_name: 7 }))).toBe('400 invalid_argument');
    });

    test('takes an approval, and delivers live events and the end', async () => {
      const runId = await ann.startRun();
      const feed = await ann.feed(`/runs/${runId}/live`);
      expect(feed.status).toBe(200);
      await ann.append(runId, delta('live'));
      await until(() => feed.events.some(({ data }) => data.text === 'live'));
      await ann.approve(runId, await ann.pause(runId));
      expect(await ann.ok('GET', `/tasks/${runId}`)).toEqual(ownShape({ state: 'queued' }));
      await ann.claim(runId);
      await ann.finish(runId);
      await feed.done;
      expect(feed.indexes).toEqual((await ann.history(runId)).map((event) => event.sequence_index));
      expect(feed.end.reason).toBe('terminal');
      const drained = await ann.feed(`/runs/${runId}/live`, { 'last-event-id': `${feed.indexes.at(-1)}` });
      expect(drained.status).toBe(204);
    });

    test("leaves the application's own parser, pipe and DataSource as they were", async () => {
      expect(await ann.ok('POST', '/notes', { text: 'mine' })).toEqual(ownShape({ id: 1, text: 'mine' }));
      expect((await ann.post('/notes', { text: 7 })).status).toBe(400);
      expect((await ann.post('/notes', { text: 'x'.repeat(200_000) })).status).toBe(413);
    });

    test('signs in with passport, and ends the feeds of an expired token and a removed user', async () => {
      expect((await new Api(ann.url).get('/runs')).status).toBe(401);
      const runId = await ann.startRun({ shared_with: ['user:bob'] });
      const people = [await signIn('ann', '4s'), await signIn('bob')];
      const feeds = await Promise.all(people.map((each) => each.feed(`/runs/${runId}/live`)));
      await ann.ok('DELETE', '/users/bob');
      await Promise.all(feeds.map(({ done }) => done));
      expect(feeds.map(({ end }) => end?.reason)).toEqual(['access_ended', 'access_ended']);
    });

    if (hasSwagger)
      test("appears in the application's OpenAPI document", async () => {
        const { paths, components } = await new Api(server.url).ok('GET', '/docs-json');
        expect(paths[`${prefix}/runs`].post.requestBody.content['application/json'].schema).toEqual({
          $ref: '#/components/schemas/RunfeedCreateRunRequest',
        });
        expect(components.schemas.RunfeedRun.properties).toHaveProperty('run_id');
        expect(Object.keys(components.schemas).filter((name) => !name.startsWith('Runfeed'))).toEqual([
          'Draft',
        ]);
      });
  });

  if (hasJest)
    describe("Jest, with the guide's settings", () => {
      const [, NODE_OPTIONS] = /NODE_OPTIONS=(\S+) npx jest/.exec(readFileSync('docs/installing.md', 'utf8'));
      const jest = (env, ...args) =>
        runWith(
          { JWT_SECRET, NODE_OPTIONS, ...env },
          host,
          'node_modules/.bin/jest',
          '--runInBand',
          `--cacheDirectory=${host}/cache`,
          ...args,
        );
      beforeAll(() => writeFileSync(join(host, 'jest.config.json'), JSON.stringify(NEST_JEST)));

      test('runs with a replaced store and no database', () => jest({}, 'replaced-store'), 180_000);

      test.each(['PostgreSQL', 'embedded'])(
        'runs with the real store: %s',
        async (kind) => {
          const database = await createDatabase(kind);
          await jest(database.env, 'real-store').finally(database.drop);
        },
        180_000,
      );
    });
});
