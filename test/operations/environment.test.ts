import 'reflect-metadata';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { settingsFromEnvironment } from '../../src/config/environment.js';
import { ServiceSettings } from '../../src/config/settings.js';
import { unknownVariablesWarning, variableOf } from '../../src/config/variables.js';

const SETTINGS = Object.keys(new ServiceSettings());
const FREE_TEXT = ['dataDir', 'oidcConsoleScope'];

function rulesFrom(content) {
  const path = join(process.env.TEST_FOLDER, 'rules.json');
  writeFileSync(path, content);
  return settingsFromEnvironment({ RUNFEED_VIEW_RULES: path }).viewRules;
}

test('values are read by their kind, and an empty variable is unset', () => {
  const settings = settingsFromEnvironment({
    PORT: ' 8080\r',
    HOST: '',
    RUNFEED_MIGRATE: 'False',
    RUNFEED_HEARTBEAT_S: '0.5',
    RUNFEED_MAX_FOLLOWERS_PER_TENANT: 'none',
    RUNFEED_CORS_ORIGINS: 'https://a.example.com/, https://B.example.com:443',
    RUNFEED_OIDC_GROUP_SCOPES: '{"Finance": ["runs:approve"]}',
  });
  expect(settings).toMatchObject({
    port: 8080,
    host: '127.0.0.1',
    migrate: false,
    heartbeatS: 0.5,
    maxFollowersPerTenant: 'none',
    corsOrigins: ['https://a.example.com', 'https://b.example.com'],
    oidcGroupScopes: { Finance: ['runs:approve'] },
  });
});

test.each(SETTINGS.filter((setting) => !FREE_TEXT.includes(setting)).map(variableOf))(
  'a bad %s is refused in one line that names it',
  (variable) => {
    const read = () => settingsFromEnvironment({ [variable]: 'not right\n'.repeat(30) });
    expect(read).toThrow(new RegExp(`^${variable}\\b.*$`));
    expect(read).not.toThrow('not right');
  },
);

test.each([
  ['PORT', '65536'],
  ['RUNFEED_MAX_FOLLOWERS', '0'],
  ['RUNFEED_MAX_FOLLOWERS', '1e3'],
  ['RUNFEED_RETENTION_DAYS', '0'],
  ['RUNFEED_RETENTION_DAYS', '1,5'],
  ['RUNFEED_ROOT_KEY', 'short'],
  ['RUNFEED_CORS_ORIGINS', '*'],
  ['RUNFEED_OIDC_ISSUER', 'http://id.example.com'],
  ['RUNFEED_OIDC_AUDIENCE', 'without-an-issuer'],
  ['RUNFEED_OIDC_GROUP_SCOPES', '{"finance": ["approve"]}'],
])('%s=%s is refused', (variable, value) => {
  expect(() => settingsFromEnvironment({ [variable]: value })).toThrow(variable);
});

test('production needs its database chosen', () => {
  const read = (more) => settingsFromEnvironment({ NODE_ENV: 'production', ...more });
  for (const unset of [{}, { DATABASE_URL: '' }, { DATABASE_URL: ' ', RUNFEED_DATA_DIR: '' }])
    expect(() => read(unset)).toThrow(/DATABASE_URL.*RUNFEED_DATA_DIR/);
  expect(read({ RUNFEED_DATA_DIR: '.runfeed' }).databaseUrl).toBeUndefined();
  expect(read({ DATABASE_URL: 'postgres://db/runfeed' }).databaseUrl).toBe('postgres://db/runfeed');
});

test.each([
  ['RUNFEED_RETENTION_DAY', 'RUNFEED_RETENTION_DAYS'],
  ['RUNFEED_RETENTION', 'RUNFEED_RETENTION_DAYS'],
  ['RUNFEED_HEARTBEAT_SECONDS', 'RUNFEED_HEARTBEAT_S'],
  ['RUNFEED_STATEMENT_TIMEOUT_MS', 'RUNFEED_STATEMENT_TIMEOUT_S'],
  ['RUNFEED_OIDC_SCOPE_CLAIM', 'RUNFEED_OIDC_SCOPES_CLAIM'],
  ['RUNFEED_ODIC_ISSUER', 'RUNFEED_OIDC_ISSUER'],
  ['RUNFED_POOL_SIZE', 'RUNFEED_POOL_SIZE'],
  ['runfeed_poolsize', 'RUNFEED_POOL_SIZE'],
  ['RUNFEED_DATABASE_URL', 'DATABASE_URL'],
  ['RUNFEED_PORT', 'PORT'],
  ['RUNFEED_HOST', 'HOST'],
])('%s is refused as a near miss of %s', (given, intended) => {
  expect(() => settingsFromEnvironment({ [given]: '30' })).toThrow(
    `${given} is not a setting. Rename it to ${intended}, or unset it.`,
  );
});

test("the variables of clients and of Kubernetes' services pass without a word", () => {
  const environment = {
    RUNFEED_URL: 'http://127.0.0.1:3000',
    RUNFEED_KEY: 'rf_secret',
    RUNFEED_PORT: 'tcp://10.0.0.11:80',
    RUNFEED_PORT_80_TCP: 'tcp://10.0.0.11:80',
    RUNFEED_PORT_80_TCP_ADDR: '10.0.0.11',
    RUNFEED_PORT_80_TCP_PORT: '80',
    RUNFEED_PORT_80_TCP_PROTO: 'tcp',
    RUNFEED_SERVICE_HOST: '10.0.0.11',
    RUNFEED_SERVICE_PORT: '80',
    RUNFEED_SERVICE_PORT_HTTP: '80',
    RUNFEED_DB_PORT: 'tcp://10.0.0.12:5432',
    RUNFEED_DB_SERVICE_HOST: '10.0.0.12',
    RUNFEED_RETENTION_DAY: '',
    LOG_LEVEL: 'trace',
  };
  expect(settingsFromEnvironment(environment)).toEqual(new ServiceSettings());
  expect(unknownVariablesWarning(environment)).toBeUndefined();
});

test('any other unknown variable, and a near miss that changes nothing, is warned of by name only', () => {
  const environment = { RUNFEED_TEST: 'secret', RUNFEED_PORT: '80', PORT: '80' };
  expect(settingsFromEnvironment(environment).port).toBe(80);
  expect(unknownVariablesWarning(environment)).toBe(
    'These are not settings, and are ignored: RUNFEED_TEST, RUNFEED_PORT.',
  );
});

test('a rules file may have a byte order mark and Windows line ends', () => {
  expect(rulesFrom('\ufeff{\r\n"order.placed": {"größe": "number"}\r\n}\r\n')).toEqual({
    'order.placed': { größe: 'number' },
  });
});

test.each([
  ['is missing a comma', '{\n"a": {}\n"b": {}}', /not valid JSON \(line 3\)/],
  ['repeats a type', '{"a": {}, "a": {"secret": "text"}}', /repeats a key/],
  ['is UTF-16', Buffer.from('\ufeff{}', 'utf16le'), /UTF-8/],
  [
    'misspells a kind',
    '{"order.placed": {"total": "Number"}}',
    /\["order.placed"\]\["total"\] must be "number"/,
  ],
])('a rules file that %s is refused with the cause', (_, content, cause) => {
  expect(() => rulesFrom(content)).toThrow(cause);
});

test('every setting is in the documentation, with its default', () => {
  const rows = readFileSync('docs/configuration.md', 'utf8').split('\n');
  const defaults = new ServiceSettings();
  for (const setting of SETTINGS) {
    const row = rows.find((line) => line.startsWith(`| \`${variableOf(setting)}\``));
    expect([setting, row]).toEqual([setting, expect.any(String)]);
    if (!['object', 'undefined'].includes(typeof defaults[setting]))
      expect(row).toContain(`\`${defaults[setting]}\``);
  }
});
