import * as fc from 'fast-check';
import { UNSCOPED } from 'runfeed';
import { PAUSE_KINDS, PAUSE_OUTCOMES } from '../../src/wire.js';
import { exportAll, searchAll } from '../support/audit.js';
import { useAuditHost } from './audit-host.js';

/** For a longer search: AUDIT_SEED=7 AUDIT_SEARCHES=2000 npm run test:full -- audit-recount */
const seed = Number(process.env.AUDIT_SEED ?? 1);
const numRuns = Number(process.env.AUDIT_SEARCHES ?? 120);

const WORKER = { actor: { subject: 'worker' } };
const PEOPLE = [
  { subject: 'Ann@Example.com', name: 'Ann Ødegård' },
  { subject: 'bob', name: 'Bob' },
  { subject: 'Bob' },
];
const [AGENTS, TOOLS] = [
  ['billing', 'support'],
  ['refund', 'email', 'a\\u0000"b'],
];
/** A few instants and waits, so that times tie, and fall on both sides of a range and on its edges. */
const at = (seconds) => new Date(Date.UTC(2026, 0, 1, 0, 0, seconds)).toISOString();
const seconds = fc.constantFrom(0, 3, 5, 6, 100, 105, 7_200);

const one = (values) => fc.constantFrom(...values);
const pausePlan = fc.record({
  kind: one(['approval', 'approval', 'approval', ...PAUSE_KINDS]),
  tools: fc.array(one(TOOLS), { minLength: 1, maxLength: 3 }),
  named: fc.boolean(),
  quorum: one([1, 2]),
  people: fc.shuffledSubarray(PEOPLE, { minLength: 3 }),
  verdicts: fc.array(one([true, true, true, false]), { minLength: 3, maxLength: 3 }),
  ending: one(['answered', 'answered', 'answered', 'answered', 'open', 'overdue', 'cancelled', 'reassigned']),
  opened: seconds,
  waited: seconds,
});
const runPlan = fc.record({
  tenant: one(['acme', 'acme', 'acme', 'globex', null]),
  agent_name: one(AGENTS),
  owner_id: one(['olga@example.com', 'other']),
  shared_with: one([[], ['group:team']]),
  labels: one([{}, { region: 'north' }]),
  pauses: fc.array(pausePlan, { minLength: 1, maxLength: 3 }),
});

const host = useAuditHost();
const runs = [];

/** Whether the run can go on to another pause. */
async function play(tenant, id, plan) {
  const { kind, tools, people, verdicts, ending } = plan;
  const { store } = host;
  const tool_calls = tools.map((name, n) => ({ id: `c${n}`, name, params: { n, odd: '\0\ud800' } }));
  const quorum = plan.named ? plan.quorum : 1;
  const approvers = plan.named
    ? [...PEOPLE.map(({ subject }) => `user:${subject}`), 'group:finance']
    : undefined;
  const terms = {
    approval: { tool_calls, approvers, required_approvals: quorum, message: 'Look' },
    client_tool: { tool_calls },
    input: { question: 'Which?' },
    paused: { reason: 'Budget' },
  }[kind];
  const { pause_id } = await store.pause(tenant, id, { kind, ...terms }, WORKER);
  const answer = (method, actor, body) =>
    store[method](tenant, id, { expected_pause_id: pause_id, ...body }, { actor });
  const decide = (actor, approved) =>
    answer('submitApproval', actor, {
      decisions: tool_calls.map(({ id: call_id }, n) => ({
        call_id,
        approved: approved(n),
        reason: `Why\0 ${n}`,
      })),
    });

  if (kind === 'approval' && quorum > 1) await decide(people[1], () => true);
  if (kind === 'approval' && ending === 'reassigned')
    await answer('setApprovers', { subject: 'boss' }, { approvers: ['group:finance'] });
  if (ending === 'cancelled') await store.cancel(tenant, id, {}, { actor: people[verdicts[0] ? 1 : 2] });
  if (ending === 'answered') {
    // A quorum takes "bob" and "Bob" for one person.
    const last = people.find(({ subject }) => subject.toLowerCase() !== people[1].subject.toLowerCase());
    const results = tool_calls.map(({ id: call_id }) => ({ call_id, success: true, result: 'Done' }));
    await {
      approval: () => decide(last, (n) => verdicts[n]),
      client_tool: () => answer('submitToolResults', last, { results }),
      input: () => answer('submitInput', last, { text: 'This' }),
      paused: () => answer('resume', last),
    }[kind]();
    await store.claim(tenant, id, {}, WORKER);
  }
  const [opened, ended] = [at(plan.opened), at(plan.opened + plan.waited)];
  await host.sql(
    `WITH terms AS (UPDATE runfeed.pause_terms SET created_at = $2 WHERE pause_id = $1)
    UPDATE runfeed.pauses SET created_at = $2, answered_at = CASE WHEN outcome IS NOT NULL THEN $3::timestamptz END, expires_at = $4 WHERE id = $1`,
    [pause_id, opened, ended, ending === 'overdue' ? ended : null],
  );
  return ending === 'answered';
}

beforeAll(async () => {
  for (const { tenant, pauses, ...start } of await fc.sample(runPlan, {
    seed,
    numRuns: 70,
    unbiased: true,
  })) {
    const { run_id, tenant_id, agent_name } = (await host.store.createRun(tenant, start, WORKER)).run;
    runs.push({ run_id, tenant_id, agent_name });
    for (const plan of pauses) if (!(await play(tenant, run_id, plan))) break;
  }
}, 120_000);

const [READ, APPROVE, AUDIT, ALL] = ['runs:read', 'runs:approve', 'runs:audit', 'runs:all'];
const CALLERS = {
  'an owner': () => ({ subject: 'OLGA@example.com', scopes: [READ, APPROVE] }),
  'a member': () => ({ subject: 'mia', groups: ['team'], scopes: [READ, 'runs:respond'] }),
  'a guest': () => ({ subject: 'ann@example.com', scopes: [READ, APPROVE, AUDIT] }),
  'a member of some runs and a guest of others': () => ({
    subject: 'gus',
    groups: ['team', 'finance'],
    scopes: [READ, AUDIT, 'runs:payloads'],
  }),
  'an administrator': () => ({ subject: 'root', scopes: [READ, ALL] }),
  'an auditor': () => ({ subject: 'root', scopes: [READ, ALL, AUDIT] }),
  'an auditor of no tenant': () => ({ subject: 'root', tenant: null, scopes: [READ, ALL, AUDIT] }),
  'an operator': () => ({ subject: 'root', tenant: UNSCOPED, scopes: [READ, ALL, 'runs:payloads'] }),
  'a member in all tenants': () => ({ subject: 'mia', groups: ['team'], tenant: UNSCOPED, scopes: [READ] }),
  'a key for one run': () => ({
    subject: 'root',
    scopes: [READ, ALL, AUDIT],
    runId: runs.find((run) => run.tenant_id === 'acme').run_id,
  }),
  "an application's policy": () => ({ subject: 'pol', region: 'north', scopes: [READ, APPROVE] }),
};

/** Each run's own trail, as far as the caller gets it. A guest is refused payloads. */
async function crawl(api, query) {
  const entries = [];
  for (const run of runs) {
    const path = `/runs/${run.run_id}/pauses`;
    const first = await api.get(path + query);
    const { status, body } = first.status === 403 ? await api.get(path) : first;
    if (status !== 404) entries.push(...body.items.map((pause) => ({ ...run, ...pause })));
  }
  const place = (entry) => entry.created_at + entry.pause_id;
  return entries.sort((a, b) => (place(a) < place(b) ? 1 : -1));
}

const person = (subject) => (subject?.includes('@') ? subject.toLowerCase() : subject);
const TESTS = {
  answered_by: (entry, who) =>
    [entry, ...entry.answers].some(({ answered_by }) => person(answered_by) === person(who)),
  outcome: (entry, outcome) => entry.outcome === outcome,
  kind: (entry, kind) => entry.kind === kind,
  agent_name: (entry, name) => entry.agent_name === name,
  tenant_id: (entry, name) => entry.tenant_id === name,
  tool: (entry, name) => entry.tool_calls.some((call) => call.name === name),
  answered_after: (entry, time) => entry.answered_at !== null && entry.answered_at > time,
  answered_before: (entry, time) => entry.answered_at !== null && entry.answered_at < time,
};

const instant = fc.tuple(seconds, seconds).map(([a, b]) => at(a + b));
const filters = fc
  .tuple(
    fc.record({
      answered_by: one(['ANN@example.COM', 'bob', 'Bob', 'BOB']),
      outcome: one(PAUSE_OUTCOMES),
      kind: one(PAUSE_KINDS),
      agent_name: one([...AGENTS, 'absent']),
      tenant_id: one(['acme', 'globex']),
      tool: one([...TOOLS, '<unknown_tool>']),
      answered_after: instant,
      answered_before: instant,
    }),
    fc.subarray(Object.keys(TESTS), { maxLength: 3 }),
  )
  .map(([values, names]) => Object.fromEntries(names.map((name) => [name, values[name]])))
  .filter(({ answered_after = '', answered_before = 'Z' }) => answered_after < answered_before);

const cell = (value) => String(value ?? '').replace('\0', '\uFFFD');
const rowsOf = (entry) =>
  (entry.tool_calls.length > 0 ? entry.tool_calls : [{}]).map((call) => ({
    ...Object.fromEntries(
      [
        'run_id',
        'pause_id',
        'tenant_id',
        'outcome',
        'answered_at',
        'answered_by',
        'answered_by_name',
        'question',
        'text',
        'message',
      ].map((name) => [name, cell(entry[name])]),
    ),
    pause_reason: cell(entry.reason),
    tool: cell(call.name),
    approved: cell(call.approved),
    reason: cell(call.reason),
    params: call.params ? JSON.stringify(call.params) : '',
    result: call.result ? JSON.stringify(call.result) : '',
  }));

test("pages and exports hold what a recount of each run's own trail finds, for every kind of caller", async () => {
  const views = [];
  for (const [name, principal] of Object.entries(CALLERS)) {
    const api = host.signIn(principal());
    const asks = api.principal.scopes.includes('runs:payloads') ? [{}, { include_payloads: 'true' }] : [{}];
    for (const ask of asks) {
      const all = await crawl(api, `?${new URLSearchParams(ask)}`);
      expect([name, all.length > 0]).toEqual([name, true]);
      expect([name, await searchAll(api, ask)]).toEqual([name, all]);
      views.push({ api, ask, all, [fc.toStringMethod]: () => name });
    }
  }
  const found = new Set();
  await fc.assert(
    fc.property(one(views), filters, one([3, 10, 100]), async ({ api, ask, all }, given, limit) => {
      const expected = all.filter((entry) =>
        Object.entries(given).every(([name, value]) => TESTS[name](entry, value)),
      );
      expect(await searchAll(api, { ...ask, ...given, limit })).toEqual(expected);
      const rows = await exportAll(api, { ...ask, ...given });
      expect(rows).toMatchObject(expected.flatMap(rowsOf));
      expect(rows.map(({ answers }) => answers.match(/"reason"/g)?.length ?? 0)).toEqual(
        expected.flatMap((entry) =>
          rowsOf(entry).map(() => entry.answers.filter(({ decisions }) => decisions[0]?.reason).length),
        ),
      );
      if (expected.length > 0) for (const name of Object.keys(given)) found.add(name);
    }),
    { seed, numRuns, unbiased: true },
  );
  expect([...found].sort()).toEqual(Object.keys(TESTS).sort());
}, 300_000);
