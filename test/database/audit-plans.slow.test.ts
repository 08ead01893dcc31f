import { Database } from '../../src/database/database.js';
import { searchAll } from '../support/audit.js';
import { useService } from '../support/service.js';
import { watchStatements } from '../support/statements.js';

const service = useService({ statementTimeoutS: 60 });
const { statementsOf, rowsTouched } = watchStatements(service);
const RUNS = 16_000;
/** Pause n opened n seconds before 2026. */
const secondsBack = (n) => new Date(Date.UTC(2026, 0, 1) - n * 1000).toISOString();
const callers = {};

/** Most pauses are alike. The three oldest differ in everything, and waited for hours. One in ten is shared with a team. */
beforeAll(async () => {
  await service.sql('ALTER TABLE runfeed.pauses SET (autovacuum_enabled = off)');
  await service.sql(`
    WITH seed AS (
      SELECT n, md5(n::text)::uuid AS id, n > ${RUNS - 3} AS odd, '2026-01-01Z'::timestamptz - n * interval '1 s' AS at
      FROM generate_series(1, ${RUNS}) n
    ), runs AS (
      INSERT INTO runfeed.runs (id, tenant, agent_name, status, owner_id, created_by, shared_with, labels, tools,
        cancel_requested, last_sequence_index, size, created_at, updated_at, status_at, seen_at)
      SELECT id, 'acme', CASE WHEN odd THEN 'rare' ELSE 'common' END, 'success', CASE WHEN odd THEN 'rare' ELSE 'common' END, 'worker',
        ARRAY['group:team-' || n % 10], '{}', '{}', false, 1, 600, at, at, at, at FROM seed RETURNING *
    ), readers AS (
      INSERT INTO runfeed.run_readers SELECT id, unnest(shared_with || ('user:' || owner_id)), tenant, created_at FROM runs
    )
    INSERT INTO runfeed.pauses (id, run_id, sequence_index, kind, content, exclude_owner, owner_at_pause, created_at,
      outcome, answered_by, answered_at, tenant, agent_name, tool, other_tools)
    SELECT id, id, 1, CASE WHEN odd THEN 'client_tool' ELSE 'approval' END, '{"tool_calls":[]}', false, 'owner', at,
      CASE WHEN odd THEN 'cancelled' ELSE 'approved' END, name, CASE WHEN odd THEN '2026-01-02Z' ELSE at + n % 4 * interval '3 s' END,
      'acme', name, name, CASE WHEN n % 2 = 0 THEN ARRAY['second-' || name] END
    FROM seed, LATERAL (SELECT CASE WHEN odd THEN 'rare' ELSE 'common' END AS name) names`);
  const scopes = ['runs:read', 'runs:all'];
  callers.administrator = await service.root.issue({ scopes });
  callers.operator = await service.root.issue({ scopes, all_tenants: true });
  callers.member = await service.root.issue({ subject: 'member', groups: ['team-0'] });
  callers.owner = await service.root.issue({ subject: 'rare' });
  callers.neighbour = await service.root.issue({ scopes, tenant_id: 'globex' });
}, 180_000);

/** One request's page, and the rows that all its statements touch. */
async function cost(caller, query) {
  let page;
  const statements = await statementsOf(/runfeed\.pauses/, async () => {
    page = await callers[caller].ok('GET', `/pauses?limit=20&${query}`);
  });
  let touched = 0;
  // The sweep's statements may come in between.
  for (const each of statements.filter(({ statement }) => /key_at| AS ids/.test(statement.text)))
    touched += await rowsTouched(each);
  return { ...page, touched };
}

/** How many pages of the indexes of `pauses` an administrator's request reads. Entries that an index itself passes over touch no row. */
async function indexPagesRead(query) {
  const [{ statement }] = await statementsOf(/key_at/, () =>
    callers.administrator.ok('GET', `/pauses?${query}`),
  );
  return service.app.get(Database).transaction(async ({ manager }) => {
    const soFar = async () => {
      const [{ pages }] = await manager.query(`
        SELECT sum(pg_stat_get_xact_blocks_fetched(indexrelid))::integer AS pages FROM pg_index WHERE indrelid = 'runfeed.pauses'::regclass`);
      return pages;
    };
    const before = await soFar();
    await manager.query(statement.text, statement.values);
    return (await soFar()) - before;
  });
}

const COMMON = [
  '',
  'answered_by=common',
  'tool=common',
  'tool=second-common',
  'agent_name=common',
  'outcome=approved',
  'kind=approval',
];
const RARE = ['answered_by=rare', 'tool=rare', 'agent_name=rare', 'outcome=cancelled', 'kind=client_tool'];
const ABSENT = [
  'answered_by=no',
  'tool=no',
  'agent_name=no',
  'outcome=expired',
  'outcome=mixed',
  'kind=input',
];
const DATES = {
  common: ['answered_after=2020-01-01', `answered_before=${secondsBack(8_000)}`],
  rare: ['answered_after=2026-01-01T12:00Z'],
  absent: ['answered_after=2026-02-01', 'answered_before=2020-01-01'],
};

describe.each(['missing', 'fresh'])('with statistics that are %s', (statistics) => {
  beforeAll(async () => {
    if (statistics === 'fresh') await service.sql('ANALYZE');
  });

  test.each([
    ...[...COMMON, ...DATES.common].map((query) => [query, 20]),
    ...[...RARE, ...DATES.rare].map((query) => [query, 3]),
    ...[...ABSENT, ...DATES.absent].map((query) => [query, 0]),
  ])("an administrator's page under '%s' touches about as many rows as it holds", async (query, count) => {
    const { items, next_cursor, touched } = await cost('administrator', query);
    expect([items.length, next_cursor !== null]).toEqual([count, count === 20]);
    expect(touched).toBeLessThan(130);
    if (next_cursor)
      expect((await cost('administrator', `${query}&cursor=${next_cursor}`)).touched).toBeLessThan(130);
    expect((await cost('neighbour', query)).touched).toBeLessThan(10);
  });

  test('the end of a range in the middle finds those that had waited since before it, and reads no others', async () => {
    const from = `answered_after=${secondsBack(8_000)}`;
    const lastPage = `cursor=${Date.parse(secondsBack(7_995))}_${'0'.repeat(8)}-0000-0000-0000-${'0'.repeat(12)}`;
    for (const caller of ['administrator', 'operator']) {
      const range = await cost(caller, `${from}&answered_before=${secondsBack(7_990)}`);
      const end = await cost(caller, `${from}&${lastPage}`);
      expect([range.items.length, range.next_cursor, end.items.length, end.next_cursor]).toEqual([
        8,
        null,
        11,
        null,
      ]);
      expect(Math.max(range.touched, end.touched)).toBeLessThan(130);
    }
  });

  test('under a filter, a longer range costs no more, and still finds those that had waited since before it', async () => {
    const since = (seconds) => `answered_by=rare&answered_after=${secondsBack(seconds)}`;
    const [shorter, longer] = [await indexPagesRead(since(10_500)), await indexPagesRead(since(15_900))];
    expect(shorter).toBeGreaterThan(0);
    expect(longer).toBeLessThan(shorter + 5);
    const { items, next_cursor, touched } = await cost('administrator', since(15_900));
    expect([items.length, next_cursor, touched < 5_200]).toEqual([3, null, true]);
  });

  test.each([
    ['a short range ends at once', 8, 4, 130],
    ['a long range goes on through its older pauses', 10_500, 5_250, 11_000],
  ])('under a common filter, %s', async (_, seconds, count, most) => {
    const filters = { tool: 'second-common', answered_after: secondsBack(seconds) };
    const found = await searchAll(callers.administrator, { ...filters, limit: 1000 });
    // The last had opened 2 s before the range, and waited for 6 s.
    expect([found.length, found.at(-1).created_at]).toEqual([count, secondsBack(seconds + 2)]);
    const last = `cursor=${Date.parse(found.at(-2).created_at)}_${found.at(-2).pause_id}`;
    const end = await cost('administrator', `${new URLSearchParams(filters)}&${last}`);
    expect([end.items, end.next_cursor]).toEqual([found.slice(-1), null]);
    expect(end.touched).toBeLessThan(most);
  });

  test("a member's page touches the pauses that it passes over, and no more", async () => {
    for (const query of [...COMMON, ...DATES.common, ...RARE, ...DATES.rare, ...ABSENT])
      expect([query, (await cost('member', query)).touched < 700]).toEqual([query, true]);
  });

  test.each([
    ['an owner of a few old runs', 'owner', ''],
    ['an operator, by a rare value', 'operator', 'tool=rare'],
    [
      'an administrator, by a common value and a rare one',
      'administrator',
      'answered_by=common&outcome=cancelled',
    ],
  ])('%s gets the whole answer after one bounded scan', async (_, caller, query) => {
    const { items, next_cursor, touched } = await cost(caller, query);
    expect([items.length, next_cursor]).toEqual([query.includes('common') ? 0 : 3, null]);
    expect(touched).toBeLessThan(5_200);
  });
});

test('where nothing is narrow, pages end early with a cursor that shows nothing, and lose nothing', async () => {
  const inTeams = (...groups) => service.root.issue({ subject: 'member', groups });
  const odd = await inTeams('team-1', 'team-3');
  expect(await odd.ok('GET', '/pauses?tool=second-common')).toEqual({
    items: [],
    next_cursor: expect.stringMatching(/^[\w-]{88,104}$/),
  });
  const found = await searchAll(await inTeams('team-1', 'team-0'), { tool: 'second-common', limit: 1000 });
  expect([found.length, new Set(found.map((entry) => entry.pause_id)).size]).toEqual([1_599, 1_599]);
});
