import { execFile, execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { startCluster } from '../../tools/postgres-cluster.js';
import { delta } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { connect } from '../support/postgres.js';
import { serve } from '../support/service.js';
import { until } from '../support/until.js';

const keep = useCleanup(afterEach);
const IS_ENCRYPTED = 'SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()';
let cluster, admin, data;

const write = (file, text) => fs.writeFileSync(join(data, file), text);
const urlOf = (user, query = '', host = '127.0.0.1') =>
  `postgres://${user}@${host}:${cluster.port}/postgres?${query.replace('=CA', `=${data}/server.crt`)}`;
const start = (databaseUrl, settings) => keep(serve({ databaseUrl, ...settings }, { database: {} }));

/** A server with a private CA, and a certificate for `localhost` alone. Each role is let in in one way. */
beforeAll(async () => {
  cluster = await startCluster();
  admin = await connect(cluster.url);
  [{ data_directory: data }] = await admin.sql('SHOW data_directory');
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=localhost';
  const files = ['-keyout', 'server.key', '-out', 'server.crt'];
  execFileSync('openssl', [...request.split(' '), ...files], { cwd: data, stdio: 'pipe' });
  fs.chownSync(join(data, 'server.key'), fs.statSync(data).uid, fs.statSync(data).gid);
  const rules = ['hostssl all tls_only all trust', 'hostnossl all plain_only all trust'];
  write(
    'pg_hba.conf',
    [...rules, 'host all postgres,guest,odd all trust', 'host all rotated all scram-sha-256'].join('\n'),
  );
  for (const role of ['tls_only', 'plain_only', 'odd', 'rotated'])
    await admin.sql(`CREATE ROLE ${role} LOGIN SUPERUSER`);
  await admin.sql('ALTER SYSTEM SET ssl = on');
  await cluster.restart();
  admin = await connect(cluster.url);
});
afterAll(() => cluster.stop());

async function psqlEncrypts(url) {
  const env = { PATH: process.env.PATH, HOME: data };
  const { stdout } = await promisify(execFile)('psql', ['-XAtc', IS_ENCRYPTED, url], { env });
  return stdout.trim() === 't';
}

describe('a URL that works in psql', () => {
  test.each([
    ['tls_only', ''],
    ['plain_only', ''],
    ['postgres', ''],
    ['postgres', 'sslmode=disable'],
    ['tls_only', 'sslmode=verify-ca&sslrootcert=CA'],
    ['tls_only', 'sslmode=verify-full&sslrootcert=CA', 'localhost'],
    ['tls_only', 'sslmode=require&sslrootcert=CA&dbname=postgres&connect_timeout=5', 'localhost'],
  ])('means the same for %s with "%s"', async (...parts) => {
    const url = urlOf(...parts);
    const service = await start(url);
    const [{ ssl }] = await service.sql(IS_ENCRYPTED);
    expect(ssl).toBe(await psqlEncrypts(url));
    const listener = `SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'runfeed listener'`;
    await until(async () => (await admin.sql(listener)).length === 1);
    expect(await admin.sql(listener)).toEqual([{ ssl }]);
  });

  test.each([
    ['sslmode=require', /not from a known CA.*Add sslrootcert.*sslmode=no-verify/],
    ['sslmode=prefer', /not from a known CA/],
    ['sslmode=require&sslrootcert=CA', /for another name.*verify-ca/],
    ['hostaddr=127.0.0.1', /hostaddr is not supported. Give the address as the host/],
    ['host=127.0.0.1,localhost', /several hosts/],
  ])('or is refused in one line that says what to change: %s', async (query, remedy) => {
    expect(await psqlEncrypts(urlOf('tls_only', query))).toBe(true);
    const { message } = await start(urlOf('tls_only', query)).catch((error) => error);
    expect(message).toMatch(/^Cannot open the database at DATABASE_URL: .+$/);
    expect(message).toMatch(remedy);
  });
});

test.each(['sslmode=no-verify', 'sslmode=require&uselibpqcompat=true'])(
  '%s encrypts without checking the certificate',
  async (query) =>
    expect(await (await start(urlOf('tls_only', query))).sql(IS_ENCRYPTED)).toEqual([{ ssl: true }]),
);

test.each([
  ['tls_only', 'sslmode=verify-ca', 'needs sslrootcert'],
  ['tls_only', 'ssl=no-verify&sslmode=verify-full', 'not from a known CA'],
  ['tls_only', 'sslmode=Require', 'sslmode must be one of'],
  ['tls_only', 'sslmode=verify-full&sslrootcert=system', 'not from a known CA'],
  ['tls_only', 'sslmode=verify-full&sslrootcert=/no/such/file', "open '/no/such/file'"],
  ['nobody', '', 'no pg_hba.conf entry'],
])('%s with "%s" is told the cause', (user, query, cause) =>
  expect(start(urlOf(user, query))).rejects.toThrow(cause),
);

test("neither the role's defaults nor an application's parsers change an answer", async () => {
  const odd = { DateStyle: 'SQL, DMY', TimeZone: 'Asia/Kathmandu', bytea_output: 'escape' };
  for (const [name, value] of Object.entries({ ...odd, standard_conforming_strings: 'off', search_path: '' }))
    await admin.sql(`ALTER ROLE odd SET ${name} = '${value}'`);
  for (const type of [...Object.values(pg.types.builtins), 1009]) {
    const usual = pg.types.getTypeParser(type);
    pg.types.setTypeParser(type, () => 'changed by the application');
    await keep({ stop: () => pg.types.setTypeParser(type, usual) });
  }
  const { root } = await start(urlOf('odd'));
  const request = { tenant_id: 'acme', agent_name: 'a', request_id: 'r', labels: { path: 'C:\\x' } };
  const runId = await root.startRun(request);
  expect(await root.startRun(request)).toBe(runId);
  await root.append(runId, delta('a\\b'));
  await root.pause(runId);
  const [{ run }] = (await root.ok('GET', '/pending')).items;
  expect(run).toMatchObject({ run_id: runId, labels: request.labels, last_sequence_index: 2 });
  expect(Math.abs(Date.parse(run.created_at) - Date.now())).toBeLessThan(60_000);
});

test.each(['databasePasswordFile', 'databasePassword'])(
  'with %s, a new password needs no restart',
  async (setting) => {
    let password;
    const rotate = async (next) => {
      await admin.sql(`ALTER ROLE rotated PASSWORD '${(password = next)}'`);
      write('password', `\ufeff${next}\r\n`);
      await admin.sql(
        `SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'rotated'`,
      );
    };
    await rotate('first one');
    const source = setting === 'databasePassword' ? async () => password : join(data, 'password');
    const { root } = await start(urlOf('rotated'), { [setting]: source });
    await rotate('second');
    await until(async () => (await root.get('/ready')).status === 200);
    await until(
      async () => (await admin.sql(`SELECT FROM pg_stat_activity WHERE query ^@ 'LISTEN'`)).length > 0,
    );
  },
);

test.each([
  ['50%off / now', 'rotated:50%off %2F now', ''],
  ['12?ss#', 'rotated:12?ss#', ''],
  ['ab+cd', 'rotated', '&password=ab+cd'],
])('the password %s in the URL reaches every connection', async (password, user, query) => {
  await admin.sql(`ALTER ROLE rotated PASSWORD '${password}'`);
  const url = urlOf(user, `sslmode=verify-ca&sslrootcert=CA&application_name=mine${query}`);
  if (!password.includes('%')) expect(await psqlEncrypts(url)).toBe(true);
  const { root } = await start(url);
  expect((await root.get('/ready')).status).toBe(200);
  const listeners = `SELECT FROM pg_stat_activity WHERE application_name = 'runfeed listener'`;
  await until(async () => (await admin.sql(listeners)).length > 0);
});

test("an application's default for TLS still checks the certificate", async () => {
  pg.defaults.ssl = true;
  await keep({ stop: () => (pg.defaults.ssl = false) });
  await expect(start(urlOf('postgres'))).rejects.toThrow('not from a known CA');
});

test('a role without grants is told which it lacks, and works once it has them', async () => {
  await start(urlOf('postgres'));
  await admin.sql('CREATE ROLE guest LOGIN');
  await expect(start(urlOf('guest'), { migrate: false })).rejects.toThrow(
    'Grant it USAGE on the schema runfeed',
  );
  await admin.sql(`
    GRANT USAGE ON SCHEMA runfeed TO guest; GRANT USAGE ON ALL SEQUENCES IN SCHEMA runfeed TO guest;
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA runfeed TO guest`);
  const { root } = await start(urlOf('guest'), { migrate: false });
  expect((await root.finish(await root.startRun({ tenant_id: null }))).status).toBe('success');
});

test('a schema is not upgraded under an instance that is running', async () => {
  await start(urlOf('postgres'));
  await until(
    async () => (await admin.sql(`SELECT FROM pg_stat_activity WHERE query ^@ 'LISTEN'`)).length > 0,
  );
  await admin.sql('DELETE FROM runfeed.migrations WHERE id = (SELECT max(id) FROM runfeed.migrations)');
  await expect(start(urlOf('postgres'))).rejects.toThrow('An older Runfeed is still running');
});
