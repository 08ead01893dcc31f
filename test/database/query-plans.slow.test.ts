import sql from 'sql-template-tag';
import { delta } from '../support/api.js';
import { useService } from '../support/service.js';
import { watchStatements } from '../support/statements.js';
import { range } from '../support/until.js';

const MIB = 1024 * 1024;
const service = useService();
const { statementsOf, rowsTouched } = watchStatements(service);

test('a save touches only its own rows, under a plan that was made while the tables were small', async () => {
  const runId = await service.root.startRun({ tenant_id: 'acme' });
  await service.root.pause(runId);
  const statement = sql`
    SELECT (SELECT saved[1] FROM runfeed.save_runs(NULL, json_build_array(json_build_object('id', r.id, 'version', r.xmin::text, 'last_index', 1)),
      json_build_array(r), NULL, NULL, json_build_array(p), NULL, NULL,
      json_build_array(json_build_object('run_id', r.id)), NULL, NULL)) AS id
    FROM (SELECT xmin, * FROM runfeed.runs WHERE id = ${runId}) r, runfeed.pauses p WHERE p.run_id = ${runId}`;
  const copies = (table, changes) => `
    INSERT INTO runfeed.${table} SELECT (jsonb_populate_record(t, jsonb_build_object(${changes}))).*
    FROM runfeed.${table} t, generate_series(2, 1000) n`;
  const touched = await rowsTouched({ statement }, async (manager) => {
    await manager.query('DISCARD PLANS');
    expect(await manager.query(statement.text, statement.values)).toEqual([{ id: runId }]);
    await manager.query(copies('runs', `'id', md5(n::text), 'tenant', 'copies', 'status', 'success'`));
    await manager.query(copies('run_readers', `'run_id', md5(n::text)`));
    await manager.query(copies('pauses', `'id', md5(n::text), 'run_id', md5(n::text)`));
  });
  expect(touched).toBeLessThan(50);
});

describe('catching up', () => {
  async function replay(runId, count) {
    const pages = await statementsOf(/read_events/, async () => {
      const feed = await service.root.feed(`/runs/${runId}/live`);
      await feed.done;
      expect(feed.end).toEqual({ reason: 'terminal', cursor: count - 1 });
      expect(feed.indexes.every((index, at) => index === at) && feed.events.length).toBe(count);
      await service.root.ok('GET', `/runs/${runId}/events?limit=1000&after_sequence_index=1`);
    });
    const bytes = pages.map(({ result }) => result.reduce((sum, row) => sum + (row.lines?.length ?? 0), 0));
    return { pages, feedBytes: Math.max(...bytes.slice(0, -1)), historyBytes: bytes.at(-1) };
  }

  test('on 20,000 events reads bounded pages from the index', async () => {
    const runId = await service.root.startRun({ tenant_id: 'acme' });
    await service.sql(
      `INSERT INTO runfeed.event_chunks SELECT $1, n, n, now(), '{note}', E'note\\t\\t{}' FROM generate_series(1, 20000) n`,
      [runId],
    );
    await service.sql('UPDATE runfeed.runs SET last_sequence_index = 20000 WHERE id = $1', [runId]);
    await service.sql('ANALYZE runfeed.event_chunks');
    await service.root.finish(runId);

    const { pages } = await replay(runId, 20_002);
    expect(Math.max(...pages.map(({ result }) => result.length))).toBeLessThanOrEqual(2_000);
    for (const page of [pages[0], pages[5], pages.at(-1)])
      expect(await rowsTouched(page)).toBeLessThan(3_100);
  });

  test('on 1 MiB events reads bounded bytes', async () => {
    const runId = await service.root.startRun({ tenant_id: 'acme' });
    for (let count = 0; count < 2; count++)
      await service.root.append(runId, ...range(7).map(() => delta('x'.repeat(MIB - 100))));
    await service.root.finish(runId);
    const { feedBytes, historyBytes } = await replay(runId, 16);
    expect(feedBytes).toBeLessThan(2 * MIB);
    expect(historyBytes).toBeLessThan(6 * MIB);
  });
});

describe('among 20,000 runs', () => {
  beforeAll(async () => {
    // Four owners and two groups; one run in twenty waits for an approval, and one in twenty is queued.
    await service.sql(`
      INSERT INTO runfeed.runs (id, tenant, agent_name, status, owner_id, created_by, shared_with, labels, tools, last_pause_id,
        cancel_requested, last_sequence_index, size, created_at, updated_at, status_at, seen_at)
      SELECT id, 'many', 'agent', CASE n % 100 / 5 WHEN 0 THEN 'waiting_approval' WHEN 1 THEN 'queued' ELSE 'success' END,
        'user-' || n % 4, 'worker', ARRAY['group:team-' || n % 2], jsonb_build_object('ticket', n::text), '{}', id, false, 1, 600, at, at, at, at
      FROM (SELECT n, gen_random_uuid() AS id, now() - n * interval '1 s' AS at FROM generate_series(1, 20000) n) seed`);
    await service.sql(`
      INSERT INTO runfeed.run_readers SELECT id, reader, tenant, created_at, CASE status WHEN 'waiting_approval' THEN status_at END
      FROM runfeed.runs, unnest(shared_with || ('user:' || owner_id)) reader WHERE tenant = 'many'`);
    await service.sql(`
      INSERT INTO runfeed.pauses (id, run_id, sequence_index, kind, content, exclude_owner, owner_at_pause, created_at)
      SELECT id, id, 1, 'approval', '{"tool_calls":[]}', false, owner_id, status_at FROM runfeed.runs WHERE tenant = 'many'`);
    await service.sql('ANALYZE runfeed.runs, runfeed.run_readers, runfeed.pauses');
  });

  test('the query that claims share passes over few of the runs that a worker does not reach', async () => {
    const stranger = await service.root.issue({ tenant_id: 'many', subject: 'stranger' });
    const [look] = await statementsOf(/is_sure/, () =>
      stranger.ok('POST', '/claims', { agent_name: 'agent' }),
    );
    expect(await rowsTouched(look)).toBeLessThan(350);
  });

  test('a claim picks from the queue, not from all the runs that its worker reaches', async () => {
    const worker = await service.root.issue({ tenant_id: 'many', subject: 'member', groups: ['team-0'] });
    await service.sql('UPDATE runfeed.runs SET last_pause_id = NULL WHERE status = $1', ['queued']);
    await service.sql(`
      INSERT INTO runfeed.event_chunks (run_id, first_index, last_index, created_at, lines)
      SELECT id, n, n, now(), E'run.started\\t\\t{}' FROM runfeed.runs, generate_series(0, 1) n WHERE status = 'queued'`);
    const [pick] = await statementsOf(/bytes_before/, () =>
      worker.ok('POST', '/claims', { agent_name: 'agent' }),
    );
    expect(await rowsTouched(pick)).toBeLessThan(50);
  });

  test('an append touches only its own run, though its plan is older than they are', async () => {
    await service.sql(`UPDATE runfeed.runs SET status = 'running' WHERE status = 'queued'`);
    const runId = await service.root.startRun({ tenant_id: 'many' });
    const [append] = await statementsOf(/append_events/, () => service.root.append(runId, delta('x')));
    expect(await rowsTouched(append)).toBeLessThan(10);
  });

  test('a rare tool is found behind 1,000 other pauses by one statement, which fetches none of them', async () => {
    const admin = await service.root.issue({ tenant_id: 'many', scopes: ['runs:read', 'runs:all'] });
    const runId = await service.root.startRun({ tenant_id: 'many' });
    await service.root.pause(runId);
    const pages = await statementsOf(/bytes_before/, () => admin.ok('GET', '/pending?tool=refund'));
    expect(pages.map(({ result }) => result.map(({ id }) => id))).toEqual([[runId]]);
    expect(await rowsTouched(pages[0])).toBeLessThan(3_100);
  });

  test.each([
    ['an owner', { subject: 'user-1' }],
    ['a group member', { subject: 'member', groups: ['team-0', 'team-1'] }],
    ['an administrator', { scopes: ['runs:read', 'runs:all'] }],
    ['an operator', { scopes: ['runs:read', 'runs:all'], tenant_id: undefined, all_tenants: true }],
  ])('a page for %s touches about as many rows as it holds', async (_, key) => {
    const api = await service.root.issue({ tenant_id: 'many', ...key });
    for (const list of ['/runs', '/pending']) {
      const pages = await statementsOf(/bytes_before/, async () => {
        const { next_cursor } = await api.ok('GET', `${list}?limit=20`);
        expect((await api.ok('GET', `${list}?limit=20&cursor=${next_cursor}`)).items).toHaveLength(20);
      });
      for (const page of pages) expect(await rowsTouched(page)).toBeLessThan(150);
    }
    const [byLabel] = await statementsOf(/bytes_before/, () => api.ok('GET', '/runs?label=ticket:19001'));
    expect(await rowsTouched(byLabel)).toBeLessThan(150);
    const [waiting] = await statementsOf(/bytes_before/, () => api.ok('GET', '/pending?label=ticket:1'));
    expect([waiting.result.length, (await rowsTouched(waiting)) < 150]).toEqual([1, true]);
  });
});
