import { RunStore, UNSCOPED } from '../../src/index.js';
import { outcome, USER_SCOPES } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { agePause, namesIn, waitingRun } from '../support/pauses.js';
import { serve } from '../support/service.js';
import { range, until } from '../support/until.js';

const keep = useCleanup(afterAll);
let a, b, worker, admin, ann, bob, cat;

beforeAll(async () => {
  a = await keep(serve());
  b = await keep(serve({}, { database: a.database }));
  [worker, ann, bob, cat] = await Promise.all(
    ['worker', 'ann', 'bob', 'cat'].map((subject) => a.root.issue({ subject })),
  );
  admin = await a.root.issue({ subject: 'admin', scopes: [...USER_SCOPES, 'runs:all'] });
});

const TWO = { required_approvals: 2, approvers: ['user:ann', 'user:bob', 'user:cat'] };
const onTenRuns = (terms, play) =>
  Promise.all(range(10).map(async () => play(await waitingRun(worker, terms))));
const race = async (run, ...apis) =>
  (await Promise.all(apis.map((api) => run.decide(api)))).map(outcome).sort();

test("one person's answers on two instances count once, and two people's both count", () =>
  onTenRuns({ ...TWO, required_approvals: 3 }, async (run) => {
    expect(await race(run, ann, ann.on(b))).toEqual(['200', '409 already_answered']);
    expect(await race(run, bob, cat.on(b))).toEqual(['200', '200']);
    expect(await run.types()).toEqual(['run.approval_recorded', 'run.approval_recorded', 'run.resumed']);
    expect(namesIn((await worker.claim(run.id)).pause).sort()).toEqual(['ann', 'bob', 'cat']);
  }));

test('of two who race for the last approval, one loses', () =>
  onTenRuns(TWO, async (run) => {
    await run.decide(ann);
    expect(await race(run, bob, cat.on(b))).toEqual(['200', '409 pause_mismatch']);
  }));

test('an answer that races its own removal never counts', () =>
  onTenRuns(TWO, async (run) => {
    await Promise.all([run.decide(ann), run.reassign(admin.on(b), ['user:bob', 'user:cat'])]);
    expect((await run.decide(bob)).body.status).toBe('waiting_approval');
    expect(namesIn(await run.pending())).toEqual(['bob']);
  }));

test('both instances sweep, a pause escalates once, and followers on each hear of it', async () => {
  const run = await waitingRun(worker, {
    approvers: ['user:ann'],
    escalate: [{ after_s: 60, approvers: ['user:dan'] }],
  });
  const dan = await a.root.issue({ subject: 'dan' });
  const feeds = await Promise.all(
    [a, b].flatMap((on) => [dan.on(on).feed('/live'), ann.on(on).feed(`${run.path}/live`)]),
  );
  await agePause(a, run.pauseId, 60);
  await Promise.all([a, b].map(({ app }) => app.get(RunStore).sweep(UNSCOPED, 'escalate pauses')));
  for (const feed of feeds)
    await until(() => feed.events.some(({ event_type }) => event_type === 'run.escalated'));
  expect(await run.types()).toEqual(['run.escalated']);

  // Whichever instance only heard of the event must still know the pause as pending.
  for (const on of [a, b]) {
    const late = await dan.on(on).feed(`${run.path}/live`);
    await late.received(3);
    expect(late.events[1].data.pending_tool_calls[0].params).toEqual({ amount: 40 });
    feeds.push(late);
  }
  feeds.forEach((feed) => feed.close());
});
