import * as fc from 'fast-check';
import { UNSCOPED } from '../../src/domain/tenant-scope.js';
import { RunStore } from '../../src/store/run-store.js';
import { useService } from '../support/service.js';
import { watchStatements } from '../support/statements.js';
import { range } from '../support/until.js';

const service = useService();
const { statementsOf, rowsTouched } = watchStatements(service);
const store = () => service.app.get(RunStore);

/** What the work gives, and how many rows its statements touch and return. */
async function measured(work) {
  let page;
  const statements = await statementsOf(/read_events|bytes_before|AS ids/, async () => (page = await work()));
  let touched = 0;
  for (const statement of statements) touched += await rowsTouched(statement);
  return { page, touched, rows: statements.flatMap(({ result }) => result) };
}

describe('history by type, of 70,000 events', () => {
  const LAST = 70_000;
  const MARKS = [7, 19_999, 20_000, 65_000];
  const typeAt = (index) =>
    index === 0 ? 'run.started' : MARKS.includes(index) ? 'mark' : index % 997 ? 'message.delta' : 'note';
  let runId;

  beforeAll(async () => {
    runId = await service.root.startRun({ tenant_id: 'logs' });
    // Lone events up to 50,000, with tokens in short, and then chunks of 400.
    const chunks = [
      ...range(50_000, 1).map((first) => [first]),
      ...range(50).map((at) => range(400, 50_001 + at * 400)),
    ];
    const rows = chunks.map((indexes) => {
      const types = indexes.map(typeAt);
      const lines = types.map((type) => `${type}\t\t{}`).join('\n');
      return {
        first: indexes[0],
        last: indexes.at(-1),
        types: types.length > 1 ? [...new Set(types)] : null,
        lines: lines === 'message.delta\t\t{}' ? '\tm\tx' : lines,
      };
    });
    await service.sql(
      `INSERT INTO runfeed.event_chunks SELECT $1, last, first, now(), types, lines
      FROM json_to_recordset($2::text::json) c (first integer, last integer, types text[], lines text)`,
      [runId, JSON.stringify(rows)],
    );
  });

  test('stops looking after 20,000, and says where', async () => {
    const event_type = range(900).map((n) => `absent.${n}`);
    const { page, touched } = await measured(() => store().getEvents('logs', runId, { event_type }));
    expect(page).toEqual({ items: [], next_cursor: 19_999, has_more: true });
    expect(touched).toBeLessThan(21_100);
  });

  test('gives each wanted event once, from any cursor', async () => {
    const queries = fc.record({
      event_type: fc.subarray(['mark', 'note', 'absent', 'run.started'], { minLength: 1 }),
      after_sequence_index: fc.option(fc.integer({ min: 0, max: LAST }), { nil: undefined }),
      limit: fc.constantFrom(2, 7, 1000),
    });
    const readsAll = async (query) => {
      const indexes = [];
      for (let page = { has_more: true, next_cursor: query.after_sequence_index }; page.has_more;) {
        page = await store().getEvents('logs', runId, { ...query, after_sequence_index: page.next_cursor });
        indexes.push(...page.items.map((event) => event.sequence_index));
      }
      const isWanted = (index) =>
        index > (query.after_sequence_index ?? -1) && query.event_type.includes(typeAt(index));
      expect(indexes).toEqual(range(LAST + 1).filter(isWanted));
    };
    await readsAll({ event_type: ['message.delta'], after_sequence_index: 48_500, limit: 1000 });
    await fc.assert(fc.property(queries, readsAll), { seed: 20270104, numRuns: 25, endOnFailure: true });
  });
});

describe('among 36,000 runs', () => {
  const idOf = (n) => `00000000-0000-4000-8000-${String(n).padStart(12, '0')}`;
  const isRare = (n) => n % 11_000 === 10_998;
  const statusOf = (n) => {
    if (n % 11_000 === 0) return 'error';
    if (n % 11_000 === 1) return 'waiting_human_input';
    return n % 4 === 3 ? 'success' : 'waiting_approval';
  };
  // Oldest first, three to a millisecond. The newest 12,000 are another tenant's.
  const runs = range(36_000).map((n) => ({
    n,
    id: idOf(n),
    tenant: n < 24_000 ? 'many' : 'other',
    agent_name: isRare(n) ? 'rare' : n % 30 === 4 ? 'seldom' : `agent-${n % 2}`,
    status: statusOf(n),
    owner_id: `user-${n % 3}`,
    shared_with: n % 5 ? [`group:team-${n % 2}`] : [],
    labels: { side: String(n % 2), ticket: String(n % 24_000) },
    request_id: `request-${n}`,
    parent_run_id: n >= 24_000 ? idOf(24_000) : isRare(n) ? idOf(1) : n % 2 ? idOf(0) : null,
    approvers: isRare(n) ? ['user:Ann@Example.com'] : n === 6 ? null : ['group:finance'],
  }));
  const ann = { subject: 'ANN@example.com' };
  const CALLERS = {
    'an administrator': ['many', {}],
    'an operator': [UNSCOPED, {}],
    'an owner': ['many', { readers: ['user:user-0'] }],
    'a member': ['many', { readers: ['user:user-0', 'group:team-0', 'group:team-1'] }],
  };
  const list = (caller, query) => {
    const [scope, reach] = CALLERS[caller];
    return store().listRuns(scope, query, { reach });
  };
  const inbox = (caller, query) => {
    const [scope, reach] = CALLERS[caller];
    return store().listPending(scope, query, { reach, actor: ann });
  };
  const isReached = (caller, run) => {
    const [scope, { readers }] = CALLERS[caller];
    const entries = [`user:${run.owner_id}`, ...run.shared_with];
    return (
      (scope === UNSCOPED || run.tenant === scope) &&
      (!readers || entries.some((entry) => readers.includes(entry)))
    );
  };

  beforeAll(async () => {
    await service.sql(`DELETE FROM runfeed.runs`);
    for (const table of ['runs', 'run_readers', 'pauses'])
      await service.sql(`ALTER TABLE runfeed.${table} SET (autovacuum_enabled = false)`);
    for (let from = 0; from < runs.length; from += 3_000) {
      await service.sql(
        `WITH seed AS (
          SELECT *, '2027-01-01Z'::timestamptz + n / 3 * interval '1 ms' AS at FROM json_to_recordset($1::text::json) s (n integer, id uuid,
            tenant text, agent_name text, status text, owner_id text, shared_with text[], labels jsonb, request_id text, parent_run_id uuid, approvers text[])
        ), runs AS (
          INSERT INTO runfeed.runs (id, tenant, agent_name, status, owner_id, created_by, shared_with, labels, request_id, parent_run_id, tools,
            last_pause_id, cancel_requested, last_sequence_index, size, created_at, updated_at, status_at, seen_at)
          SELECT id, tenant, agent_name, status, owner_id, owner_id, shared_with, labels, request_id, parent_run_id, '{}', id, false, 1, 600, at, at, at, at FROM seed
        ), readers AS (
          INSERT INTO runfeed.run_readers SELECT id, reader, tenant, at, CASE WHEN status LIKE 'waiting%' THEN at END
          FROM seed, unnest(shared_with || ('user:' || owner_id)) reader
        )
        INSERT INTO runfeed.pauses (id, run_id, sequence_index, kind, content, approvers, exclude_owner, owner_at_pause, created_at)
        SELECT id, id, 1, CASE status WHEN 'waiting_approval' THEN 'approval' ELSE 'input' END, '{"tool_calls":[]}', approvers, false, owner_id, at
        FROM seed WHERE status LIKE 'waiting%'`,
        [JSON.stringify(runs.slice(from, from + 3_000))],
      );
    }
  });

  describe.each(['without', 'with'])('%s statistics', (statistics) => {
    beforeAll(async () => {
      if (statistics === 'with')
        await service.sql('ANALYZE runfeed.runs, runfeed.run_readers, runfeed.pauses');
    });

    describe.each(Object.keys(CALLERS))('%s', (caller) => {
      test('reads little for a page without filters', async () => {
        for (const read of [list, inbox]) {
          const { page, touched } = await measured(() => read(caller, { limit: 20 }));
          expect(page.items).toHaveLength(20);
          expect(touched).toBeLessThan(200);
        }
      });

      test.each([
        [list, { label: ['ticket:6'] }, 6],
        [list, { request_id: 'request-6' }, 6],
        [list, { parent_run_id: idOf(1) }, 10_998],
        [list, { agent_name: 'rare' }, 10_998],
        [list, { status: ['error', 'cancelled'] }, 0],
        [inbox, { agent_name: 'rare', can_answer: true }, 10_998],
        [inbox, { kind: 'input' }, 11_001],
      ])('finds what is rare on the first page: %p %j', async (read, query, n) => {
        const { page, touched } = await measured(() => read(caller, query));
        expect(page.items.map((item) => (item.run ?? item).run_id)).toContain(idOf(n));
        expect(page.next_cursor).toBeNull();
        expect(touched).toBeLessThan(40);
      });

      test.each([
        [list, { agent_name: 'agent-0', label: ['side:1'] }],
        [list, { agent_name: 'agent-0', status: ['success'] }],
        [inbox, { agent_name: 'agent-1', can_answer: true }],
      ])(
        'gives up on common filters that never meet, at a run that they reach: %p %j',
        async (read, query) => {
          const { page, touched, rows } = await measured(() => read(caller, query));
          expect(page.items).toEqual([]);
          expect(
            isReached(
              caller,
              runs.find(({ id }) => page.next_cursor.endsWith(id)),
            ),
          ).toBe(true);
          // A run, its reader and its pause for each of 5,000, and the probes.
          expect(touched).toBeLessThan(16_100);
          expect(rows.filter((row) => row.pause_content)).toEqual([]);
        },
      );
    });

    test("an administrator's one filter reads only its matches", async () => {
      const { page, touched } = await measured(() => list('an administrator', { agent_name: 'seldom' }));
      expect(page.items).toHaveLength(100);
      expect(touched).toBeLessThan(150);
    });

    test.each(['an administrator', 'a member'])(
      "%s does not read the children of another tenant's run",
      async (caller) => {
        const { page, touched } = await measured(() => list(caller, { parent_run_id: idOf(24_000) }));
        expect(page).toEqual({ items: [], next_cursor: null });
        expect(touched).toBeLessThan(10);
      },
    );
  });

  async function readAll(read, caller, query) {
    const ids = [];
    let cursor;
    do {
      const page = await read(caller, { ...query, cursor });
      ids.push(...page.items.map((item) => (item.run ?? item).run_id));
      cursor = page.next_cursor;
    } while (cursor);
    return ids;
  }

  const callers = fc.constantFrom(...Object.keys(CALLERS));
  const maybe = (...values) => fc.option(fc.constantFrom(...values), { nil: undefined, freq: 2 });
  const agents = maybe('agent-0', 'agent-1', 'seldom', 'rare', 'absent');
  const limit = fc.constantFrom(333, 1000);
  const timeOf = (n) => new Date(Date.UTC(2027, 0, 1) + Math.floor(n / 3)).toISOString();

  test('the pages of a run list add up to a recount, whatever the filters', async () => {
    const queries = fc.record({
      agent_name: agents,
      status: maybe(['success'], ['success', 'error'], ['waiting_approval', 'success'], ['error']),
      owner_id: maybe('user-0', 'user-1'),
      label: maybe(['side:0'], ['side:1'], ['side:0', 'ticket:6']),
      parent_run_id: fc.constantFrom(undefined, undefined, undefined, idOf(0)),
      created_before: maybe(timeOf(15_000)),
      limit,
    });
    const matches = (query, run) =>
      ['agent_name', 'owner_id', 'parent_run_id'].every((key) => !query[key] || query[key] === run[key]) &&
      (query.status?.includes(run.status) ?? true) &&
      (query.label ?? []).every((label) => run.labels[label.split(':')[0]] === label.split(':')[1]) &&
      (!query.created_before || timeOf(run.n) < query.created_before);
    await fc.assert(
      fc.property(callers, queries, async (caller, query) => {
        const expected = runs.filter((run) => isReached(caller, run) && matches(query, run));
        expect(await readAll(list, caller, query)).toEqual(expected.map(({ id }) => id).reverse());
      }),
      { seed: 20270104, numRuns: 40, endOnFailure: true },
    );
  }, 180_000);

  test('so do those of the inbox', async () => {
    const queries = fc.record({
      agent_name: agents,
      kind: maybe('approval', 'input'),
      can_answer: maybe(true, true, false),
      limit,
    });
    const kindOf = { waiting_approval: 'approval', waiting_human_input: 'input' };
    const matches = ({ agent_name, kind, can_answer }, run) =>
      run.status in kindOf &&
      (!kind || kind === kindOf[run.status]) &&
      (!agent_name || agent_name === run.agent_name) &&
      (can_answer === undefined || can_answer === (run.approvers?.[0] !== 'group:finance'));
    await fc.assert(
      fc.property(callers, queries, async (caller, query) => {
        const expected = runs.filter((run) => isReached(caller, run) && matches(query, run));
        expect(await readAll(inbox, caller, query)).toEqual(expected.map(({ id }) => id));
      }),
      { seed: 20270104, numRuns: 15, endOnFailure: true },
    );
  }, 180_000);

  test('a cursor hides a run that `allows` refused', async () => {
    const options = { reach: { allows: (run) => run.run_id === idOf(22_500) } };
    const { items, next_cursor: cursor } = await store().listRuns('many', {}, options);
    expect(items).toEqual([]);
    expect(cursor + Buffer.from(cursor, 'base64url').toString()).not.toContain('-4000-8000-');
    expect((await store().listRuns('many', { cursor }, options)).items).toMatchObject([
      { run_id: idOf(22_500) },
    ]);

    const refused = 'the next_cursor of the page before';
    await expect(store().listRuns('many', { cursor: 'A'.repeat(104) }, options)).rejects.toThrow(refused);
    await expect(store().listPauses('many', idOf(6), { cursor })).rejects.toThrow(refused);
  });
});
