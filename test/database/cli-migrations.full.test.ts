import { restoreFormat } from './formats.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase } from '../support/database.js';
import { connect } from '../support/postgres.js';
import { runfeed } from '../support/process.js';

const CREATE_KEY = 'keys create --subject ci --tenant acme --scopes runs:read';
const keep = useCleanup(afterEach);
let database;
beforeEach(async () => (database = await keep(createDatabase())));

async function cli(line, env) {
  const command = runfeed(line.split(' '), { ...database.env, ...env });
  return { code: await command.exited, stderr: command.stderr };
}

test('on the schema of an older version, commands say what to do and only migrate changes it', async () => {
  database = await keep(restoreFormat('1', 'PostgreSQL'));
  const { sql } = await keep(connect(database.url));
  const revoke = 'keys revoke 01b8d9c0-0000-7000-8000-000000000000';
  for (const line of ['keys list', CREATE_KEY, revoke, 'erase --tenant acme --yes']) {
    expect(await cli(line)).toEqual({
      code: 1,
      stderr: expect.stringMatching(/^runfeed: .*older than this Runfeed. Run "runfeed migrate".*\n$/),
    });
  }
  expect(await sql('SELECT FROM runfeed.migrations')).toHaveLength(2);
  expect((await cli('migrate')).code).toBe(0);
  expect(await cli('keys list')).toEqual({ code: 0, stderr: '' });
});

test('on an empty database only keys create makes the schema', async () => {
  expect(await cli('keys list')).toEqual({
    code: 1,
    stderr: expect.stringContaining('no Runfeed tables at DATABASE_URL'),
  });
  expect(await cli(CREATE_KEY, { RUNFEED_COLOUR: 'blue' })).toEqual({
    code: 0,
    stderr: 'runfeed: These are not settings, and are ignored: RUNFEED_COLOUR.\n',
  });
});
