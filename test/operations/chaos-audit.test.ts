import { FENCED } from '../../tools/chaos/actors.js';
import { audit } from '../../tools/chaos/audit.js';
import { auditOverviews } from '../../tools/chaos/overviews.js';
import { auditQueued, hasLanded } from '../../tools/chaos/queue-audit.js';
import { auditQuorum } from '../../tools/chaos/quorums.js';
import { missedBy } from '../../tools/chaos/webhooks.js';

const CLEAN = { lost: 0, undelivered: 0, repeated: 0, outOfOrder: 0, twoOutcomes: 0, unfenced: 0 };
const LOG = [
  { sequence_index: 0, event_type: 'message.delta', data: { text: 'a' } },
  { sequence_index: 1, event_type: 'run.resumed', data: { pause_id: 'p', outcome: 'approved' } },
];
const RECORD = {
  acknowledged: [[0, 'a']],
  outcomes: [['p', 'approved']],
  readings: [{ indexes: [0, 1] }, { indexes: [1], lifecycleOnly: true }],
  seen: ['0 a'],
};

test.each([
  ['nothing in a faithful record', {}, {}],
  ['an acknowledged event that is not stored', { acknowledged: [[2, 'b']] }, { lost: 1 }],
  ['a delivered event that differs from the stored one', { seen: ['0 b'] }, { lost: 1 }],
  ['an event that a follower missed', { readings: [{ indexes: [0] }] }, { undelivered: 1 }],
  ['an event delivered twice', { readings: [{ indexes: [0, 0, 1] }] }, { repeated: 1 }],
  ['events delivered out of order', { readings: [{ indexes: [1, 0] }] }, { outOfOrder: 1 }],
  [
    'an event stored twice',
    { readings: [], log: [...LOG, { ...LOG[0], sequence_index: 2 }] },
    { repeated: 1 },
  ],
  ['a gap in the log', { readings: [], log: [LOG[0], { ...LOG[1], sequence_index: 2 }] }, { outOfOrder: 1 }],
  [
    'a write under a lost claim',
    { readings: [], log: [...LOG, { sequence_index: 2, event_type: FENCED, data: {} }] },
    { unfenced: 1 },
  ],
  ['a pause with two outcomes', { outcomes: [['p', 'rejected']] }, { twoOutcomes: 1 }],
])('the chaos audit finds %s', (_, { log = LOG, ...changes }, found) => {
  expect(audit({ ...RECORD, ...changes }, log)).toEqual({ ...CLEAN, ...found });
});

describe('of a queued run', () => {
  const calls = (...ids) => ids.map((id) => ({ id, params: { action: `0.${id}` } }));
  const paused = (pause_id, ids, message) => [
    'run.paused',
    { pause_id, message, pending_tool_calls: calls(...ids) },
  ];
  const resumed = (pause_id, decisions) => [
    'run.resumed',
    { pause_id, calls: Object.entries(decisions).map(([call_id, approved]) => ({ call_id, approved })) },
  ];
  const spent = { input_tokens: 7, output_tokens: 2, cost_usd: 0.1 };
  const toLog = (events) =>
    events.map(([event_type, data = {}, correlation_id], sequence_index) => ({
      sequence_index,
      event_type,
      data,
      correlation_id,
    }));

  /** Call a completes, b is left in doubt and approved again, and c is rejected. */
  const EVENTS = [
    ['run.started'],
    ['run.claimed'],
    ['llm.completed', { claim: 1, attempt: 1, ...spent }],
    paused('p', ['a', 'b', 'c']),
    resumed('p', { a: true, b: true, c: false }),
    ['run.claimed'],
    ['tool.started', { claim: 5 }, 'a'],
    ['tool.completed', { claim: 5, result: 'A' }, 'a'],
    ['tool.started', { claim: 5 }, 'b'],
    ['run.requeued', { attempt: 2 }],
    ['run.claimed'],
    ['llm.completed', { claim: 10, attempt: 2, ...spent }],
    paused('q', ['b'], 'In doubt: it may have run.'),
    resumed('q', { b: true }),
    ['run.claimed'],
    ['tool.started', { claim: 14 }, 'b'],
    ['tool.completed', { claim: 14, result: 'B' }, 'b'],
    ['run.completed', { output: ['A', 'B'] }],
  ];
  const run = { status: 'success', attempt: 2, usage: { input_tokens: 14, output_tokens: 4, cost_usd: 0.2 } };
  const result = { status: 'success', output: ['A', 'B'], failure_reason: null };
  const effects = [
    { action: '0.a', claim: 5 },
    { action: '0.b', claim: 5 },
    { action: '0.b', claim: 14 },
  ];
  const writes = [
    { claim: 1, pause_id: 'p' },
    { claim: 5, after: 7 },
    { claim: 14, after: 16 },
  ];
  const lost = {
    events: EVENTS.with(17, ['run.error', { failure_reason: 'worker_lost' }]),
    run: { ...run, status: 'error' },
    result: { status: 'error', output: null, failure_reason: 'worker_lost' },
  };
  const onlyA = { result: { ...result, output: ['A'] }, effects: effects.slice(0, 2), writes: [] };

  test.each([
    ['nothing in a faithful record', {}, {}],
    ['nothing in a run that used up its attempts', { ...lost, maxAttempts: 2 }, {}],
    ['a log with no ending', { events: EVENTS.slice(0, -1), result: undefined }, { unended: 1 }],
    ['a run that outlasts its log', { run: { ...run, status: 'running' } }, { unended: 1 }],
    ['a service that got no result', { result: undefined }, { wrongResult: 1 }],
    ['a result that differs from the log', { result: { ...result, output: ['A'] } }, { wrongResult: 1 }],
    [
      "an output that lacks an earlier worker's result",
      { events: EVENTS.with(17, ['run.completed', { output: ['B'] }]), result: { ...result, output: ['B'] } },
      { wrongResult: 1 },
    ],
    ['an effect repeated under one claim', { effects: [...effects, effects[0]] }, { repeatedEffect: 1 }],
    [
      'an effect repeated by the next worker, under an approval of another call',
      {
        events: EVENTS.toSpliced(
          17,
          0,
          ['tool.started', { claim: 14 }, 'a'],
          ['tool.completed', { claim: 14, result: 'A' }, 'a'],
        ).with(19, ['run.completed', { output: ['A', 'A', 'B'] }]),
        result: { ...result, output: ['A', 'A', 'B'] },
        effects: [...effects, { action: '0.a', claim: 14 }],
      },
      { repeatedEffect: 1 },
    ],
    [
      'an effect that was rejected',
      { events: EVENTS.with(4, resumed('p', { a: false, b: true, c: false })) },
      { unapproved: 1 },
    ],
    [
      'an effect that was rejected when asked again',
      { events: EVENTS.with(13, resumed('q', { b: false })) },
      { unapproved: 1 },
    ],
    [
      'an effect ahead of its approval',
      { effects: [...effects, { action: '0.a', claim: 1 }] },
      { unapproved: 1, hiddenDoubt: 1 },
    ],
    [
      'a run that succeeds with a call in doubt',
      { ...onlyA, events: [...EVENTS.slice(0, 12), ['run.completed', { output: ['A'] }]] },
      { hiddenDoubt: 1 },
    ],
    [
      'a new approval that does not mention the doubt',
      { events: EVENTS.with(12, paused('q', ['b'])) },
      { hiddenDoubt: 1 },
    ],
    [
      'a call in doubt that is simply started over',
      { events: EVENTS.with(12, ['run.released']).with(13, ['run.released']) },
      { hiddenDoubt: 1, repeatedEffect: 1 },
    ],
    [
      'an effect with no stored start',
      { events: EVENTS.with(8, ['message.delta', { claim: 5 }]) },
      { hiddenDoubt: 1 },
    ],
    [
      "a lost worker's event under the next claim",
      { events: EVENTS.with(11, ['llm.completed', { claim: 5, ...spent }]) },
      { fencedWrite: 1 },
    ],
    [
      "a lost worker's checkpoint while the run is queued",
      { writes: [{ claim: 5, after: 9 }] },
      { fencedWrite: 1 },
    ],
    ["a lost worker's pause", { writes: [{ claim: 5, pause_id: 'q' }] }, { fencedWrite: 1 }],
    ['an attempt that the log does not have', { run: { ...run, attempt: 3 } }, { wrongAttempt: 1 }],
    [
      'a worker that was told the wrong attempt',
      { events: EVENTS.with(11, ['llm.completed', { claim: 10, attempt: 1, ...spent }]) },
      { wrongAttempt: 1 },
    ],
    ['more attempts than allowed', { maxAttempts: 1 }, { wrongAttempt: 1 }],
    ['a run given up with attempts left', lost, { wrongAttempt: 1 }],
    ...Object.keys(spent).map((figure) => [
      `${figure} that differs from the sum`,
      { run: { ...run, usage: { ...run.usage, [figure]: spent[figure] } } },
      { wrongUsage: 1 },
    ]),
  ])('the chaos audit finds %s', (_, { events = EVENTS, ...changes }, found) => {
    const counts = auditQueued({
      run,
      result,
      effects,
      writes,
      maxAttempts: 3,
      log: toLog(events),
      ...changes,
    });
    expect(Object.fromEntries(Object.entries(counts).filter(([, count]) => count !== 0))).toEqual(found);
  });

  test.each([
    ['SIGKILL', 'run.requeued', 'run.released'],
    ['SIGSTOP', 'run.requeued', 'run.paused'],
    ['SIGTERM', 'run.released', 'run.requeued'],
  ])('%s counts only at the moment that the log shows, and only with %s', (signal, right, wrong) => {
    const landings = (ending, call_id) =>
      ['before', 'during', 'after'].filter((moment) =>
        hasLanded({ signal, moment, claim: 5, call_id }, toLog(EVENTS.with(9, [ending]))),
      );
    expect(['a', 'b', 'c'].map((id) => landings(right, id))).toEqual([['after'], ['during'], ['before']]);
    expect(['a', 'b', 'c'].flatMap((id) => landings(wrong, id))).toEqual([]);
  });
});

describe('the audit of a two-person approval finds', () => {
  const by = (...subjects) => ({
    accepted: subjects,
    answers: subjects.map((answered_by) => ({ answered_by })),
  });
  test.each([
    ['nothing in a faithful record', {}, {}],
    ['one that closed on one answer', by('a@x.y'), { closedAlone: 1, miscounted: 1 }],
    ['one person under two spellings', by('a@x.y', 'A@x.y'), { closedAlone: 1 }],
    ['one that did not wait for the second person', { statusAlone: 'queued' }, { closedAlone: 1 }],
    ['an accepted answer that is not recorded', { accepted: ['a@x.y', 'b@x.y', 'c@x.y'] }, { miscounted: 1 }],
    ['one that never closed', { log: [] }, { miscounted: 1 }],
  ])('%s', (_, change, found) => {
    const record = { ...by('a@x.y', 'b@x.y'), log: LOG, ...change };
    expect(auditQuorum(record)).toEqual({ closedAlone: 0, miscounted: 0, ...found });
  });
});

test('the audit of a webhook counts the lifecycle events that its receiver did not accept', () => {
  const accepted = new Set(['r1 1 run.resumed']);
  expect([missedBy(accepted, 'r1', LOG), missedBy(accepted, 'r2', LOG)]).toEqual([0, 1]);
});

describe('the audit of the statistics and the audit trail finds', () => {
  const usage = { input_tokens: 7, output_tokens: 2, cost_usd: 0.1 };
  const paused = (pause_id) => ({ event_type: 'run.paused', data: { pause_id } });
  const known = [
    {
      run: { run_id: 'r', agent_name: 'a', status: 'cancelled', usage },
      log: [paused('p'), LOG[1], paused('q'), { event_type: 'run.cancelled', data: {} }],
    },
  ];
  const total = {
    runs: 1,
    by_status: { running: 0, cancelled: 1 },
    pauses: 2,
    by_outcome: { approved: 1, rejected: 0, cancelled: 1 },
    ...usage,
  };
  const group = { agent_name: 'a', ...total };
  const [p, q] = [
    { run_id: 'r', pause_id: 'p', outcome: 'approved' },
    { run_id: 'r', pause_id: 'q', outcome: 'cancelled' },
  ];
  test.each([
    ['nothing in a faithful record', {}, {}],
    ['a run counted twice', { items: [{ ...group, runs: 2 }] }, { wrongFigures: 1 }],
    ['a stale status', { items: [{ ...group, by_status: { running: 1 } }] }, { wrongFigures: 1 }],
    ['a stale outcome', { items: [{ ...group, by_outcome: { approved: 1 } }] }, { wrongFigures: 1 }],
    ['a wrong cost', { items: [{ ...group, cost_usd: 0.2 }] }, { wrongFigures: 1 }],
    ['runs under another agent', { items: [{ ...group, agent_name: 'b' }] }, { wrongFigures: 2 }],
    ['a pause that is not listed', { entries: [p] }, { wrongEntries: 1 }],
    ['a pause that is listed twice', { entries: [p, q, q] }, { wrongEntries: 1 }],
    ['an entry with another outcome', { entries: [p, { ...q, outcome: null }] }, { wrongEntries: 2 }],
  ])('%s', (_, { items = [group], entries = [p, q] }, found) => {
    const counts = auditOverviews({ known, stats: { items, total }, entries });
    expect(counts).toEqual({ wrongFigures: 0, wrongEntries: 0, ...found });
  });
});
