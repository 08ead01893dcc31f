import { execSync } from 'node:child_process';
import { existsSync, readFileSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../../tools/free-port.js';
import { Api } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase, KINDS } from '../support/database.js';
import { runfeed, spawnService } from '../support/process.js';
import { range, until } from '../support/until.js';

const keep = useCleanup(afterAll);

async function run(line, env) {
  const command = runfeed(line.split(' '), env);
  return { code: await command.exited, stdout: command.stdout, stderr: command.stderr };
}

const jsonLines = ({ stdout }) =>
  stdout
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

test('--help names every command', async () => {
  const { code, stdout } = await run('--help', {});
  expect(code).toBe(0);
  for (const command of ['serve', 'migrate', 'keys', 'erase'])
    expect(stdout).toMatch(new RegExp(`^  ${command} `, 'm'));
});

test('a mistake gets one line that says what to change, and never a password', async () => {
  const DATABASE_URL = `postgres://runfeed:hunter2@127.0.0.1:${await freePort()}/runfeed`;
  const mistakes = [
    ['serve', { PORT: 'eighty' }, 'PORT must be a whole number'],
    ['serve', { DATABASE_URL }, 'Cannot open the database at DATABASE_URL'],
    ['serve', { DATABASE_URL, RUNFEED_RETENTION_DAY: '30' }, 'Rename it to RUNFEED_RETENTION_DAYS'],
    ['keys list', { NODE_ENV: 'production', DATABASE_URL: '' }, 'NODE_ENV is production'],
    ['erase --tenant acme', { DATABASE_URL }, 'Add --yes'],
    ['erase --all-tenants --yes', { DATABASE_URL }, 'needs --owner'],
  ];
  await Promise.all(
    mistakes.map(async ([line, env, advice]) => {
      const { code, stdout, stderr } = await run(line, env);
      expect({ code, stdout, stderr }).toEqual({
        code: 1,
        stdout: '',
        stderr: expect.stringMatching(/^runfeed: .*\n$/),
      });
      expect(stderr).toContain(advice);
      expect(stderr).not.toContain('hunter2');
    }),
  );
});

test('a command pointed at no database makes none, except keys create', async () => {
  const env = { RUNFEED_DATA_DIR: join(process.env.TEST_FOLDER, 'first-use') };
  const create = 'keys create --subject ci --tenant acme --scopes runs:read';
  const refused = [await run('keys list', env), await run(create, { ...env, RUNFEED_MIGRATE: 'false' })];
  for (const result of refused)
    expect(result).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('no Runfeed tables at RUNFEED_DATA_DIR'),
    });
  expect(existsSync(env.RUNFEED_DATA_DIR)).toBe(false);
  expect(jsonLines(await run(create, env))).toMatchObject([{ subject: 'ci' }]);
});

// A start on the embedded database takes seconds, so these go through one database in order.
describe.each(KINDS)('on one database: %s', (kind) => {
  let database, issued, service;
  const cli = (line) => run(line, database.env);

  beforeAll(async () => {
    database = await createDatabase(kind);
    if (kind === 'PostgreSQL') {
      await keep(database);
      return;
    }
    const awkward = `${database.env.RUNFEED_DATA_DIR} o'clock $HOME`;
    renameSync(database.env.RUNFEED_DATA_DIR, awkward);
    database.env.RUNFEED_DATA_DIR = awkward;
  });

  if (kind === 'PostgreSQL') {
    test('migrate makes the schema', async () => {
      expect((await cli('migrate')).stdout).toMatch(/migrations applied: [1-9]/);
    });
  }

  test('keys create prints a key that the service accepts', async () => {
    [issued] = jsonLines(
      await cli(
        'keys create --subject ci --name Builds --tenant acme --scopes runs:write,runs:read --expires-in-s 600',
      ),
    );
    service = await keep(
      spawnService(database, { RUNFEED_ROOT_KEY: '', RUNFEED_LOG_LEVEL: 'debug', RUNFEED_COLOUR: 'blue' }),
    );
    expect(await new Api(service.url, issued.key).ok('GET', '/me')).toMatchObject({
      subject: 'ci',
      name: 'Builds',
      tenant_id: 'acme',
      scopes: ['runs:write', 'runs:read'],
      expires_at: expect.any(String),
    });
  });

  test('serve warns of a variable that it does not know', () => {
    expect(service.stdout).toMatch(/"level":"warn".*ignored: RUNFEED_COLOUR/);
  });

  if (kind === 'embedded') {
    test('serve makes a private root key, and prints a curl line that works but not the key', async () => {
      const curl = await until(() => /^ *(curl .*)$/m.exec(service.stderr)?.[1]);
      const me = JSON.parse(execSync(curl, { env: { PATH: process.env.PATH }, stdio: 'pipe' }));
      expect(me).toMatchObject({ all_tenants: true });
      await until(() => service.stdout.split('"route":"/me"').length === 3);
      const keyFile = join(database.env.RUNFEED_DATA_DIR, 'root-key');
      expect(statSync(keyFile).mode & 0o777).toBe(0o600);
      expect(service.stdout + service.stderr).not.toContain(readFileSync(keyFile, 'utf8'));
    });
  }

  test("erase removes one owner's runs and reports its progress", async () => {
    const user = new Api(service.url, issued.key);
    await Promise.all(range(201).map(() => user.startRun({ owner_id: 'leaver' })));
    await user.startRun();
    await service.stop();
    expect(await cli('erase --all-tenants --owner leaver --yes')).toEqual({
      code: 0,
      stdout: 'Erased 201 runs.\n',
      stderr: 'Erased so far: 200\nErased so far: 201\n',
    });
  });

  if (kind === 'PostgreSQL') {
    test('erase keeps to the tenant that it is given', async () => {
      expect((await cli('erase --untenanted --yes')).stdout).toBe('Erased 0 runs.\n');
      expect((await cli('erase --tenant acme --yes')).stdout).toBe('Erased 1 run.\n');
    });
  }

  test('keys list shows a key without its secret', async () => {
    expect(jsonLines(await cli('keys list'))).toEqual([{ ...issued, key: undefined }]);
  });

  test('keys revoke revokes it', async () => {
    expect(await cli(`keys revoke ${issued.key_id}`)).toMatchObject({ code: 0, stdout: 'Revoked.\n' });
  });

  if (kind === 'PostgreSQL') {
    test('a revoked key is gone', async () => {
      expect(await cli('keys list')).toMatchObject({ code: 0, stdout: '' });
    });
  }
});
