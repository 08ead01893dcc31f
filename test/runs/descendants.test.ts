import { approval, outcome } from '../support/api.js';
import { useService } from '../support/service.js';
import { range } from '../support/until.js';

const service = useService();
let owner, canceller;
beforeAll(async () => {
  owner = await service.root.issue();
  canceller = await service.root.issue({ subject: 'canceller' });
});

const startRoot = () => owner.startRun({ shared_with: ['user:canceller'] });
const childOf = (parent_run_id) => owner.startRun({ parent_run_id });
const tryChildOf = (parent_run_id) => owner.post('/runs', { agent_name: 'billing', parent_run_id });
const lastEvent = async (runId) => {
  const { event_type, data } = (await owner.history(runId)).at(-1);
  return `${event_type} ${data.requested_by}`;
};

test('a cancel reaches every unfinished descendant, through finished ones, and names who asked', async () => {
  const root = await startRoot();
  const [waiting, queued, running, finished] = await Promise.all(range(4).map(() => childOf(root)));
  const [grandchild, unrelated] = [await childOf(finished), await startRoot()];
  const expected_pause_id = await owner.pause(waiting);
  await owner.approve(queued, await owner.pause(queued));
  await owner.pause(grandchild);
  await owner.finish(finished);
  const feed = await owner.feed(`/runs/${grandchild}/live`);

  await canceller.ok('POST', `/runs/${root}/cancel`);
  expect(
    await Promise.all([root, running, waiting, queued, grandchild, finished, unrelated].map(lastEvent)),
  ).toEqual([
    ...Array(2).fill('run.cancel_requested canceller'),
    ...Array(3).fill('run.cancelled canceller'),
    'run.completed undefined',
    'run.started undefined',
  ]);
  const refusals = [
    await owner.post(`/runs/${waiting}/approval`, { expected_pause_id, approved: true }),
    await owner.post(`/runs/${queued}/claim`),
    await owner.post(`/runs/${running}/pauses`, approval()),
    ...(await Promise.all([root, waiting, running, finished].map(tryChildOf))),
  ];
  expect(refusals.map(outcome)).toEqual([
    '409 pause_mismatch',
    '409 run_finished',
    ...Array(5).fill('409 cancel_requested'),
  ]);
  await feed.done;
  expect(feed.end.reason).toBe('terminal');

  await owner.finish(running, { status: 'cancelled' });
  expect(await lastEvent(running)).toBe('run.cancelled canceller');
});

test('force ends running descendants too', async () => {
  const root = await startRoot();
  const child = await childOf(root);
  await canceller.ok('POST', `/runs/${root}/cancel`, { force: true });
  expect(await lastEvent(child)).toBe('run.cancelled canceller');
});

test.each([
  ['its worker ends it as cancelled', (root) => owner.finish(root, { status: 'cancelled' })],
  [
    'it is cancelled after its end',
    (root) => owner.finish(root).then(() => owner.post(`/runs/${root}/cancel`)),
  ],
])("a run's children are cancelled when %s", async (_, cancel) => {
  const root = await startRoot();
  const child = await childOf(root);
  await owner.pause(child);
  await cancel(root);
  expect(await lastEvent(child)).toBe('run.cancelled owner');
});

test("a child's cancel leaves its parent and its siblings alone", async () => {
  const root = await startRoot();
  const [child, sibling] = [await childOf(root), await childOf(root)];
  await owner.ok('POST', `/runs/${child}/cancel`, { force: true });
  expect(await Promise.all([root, sibling].map(lastEvent))).toEqual(Array(2).fill('run.started undefined'));
});

test('a child that starts during a cancel is refused or cancelled, at any depth', async () => {
  const roots = await Promise.all(range(3).map(startRoot));
  await Promise.all(
    roots.map(async (root, round) => {
      const family = [root];
      let cancel;
      const keepStarting = async (starter) => {
        for (;;) {
          const response = await tryChildOf(family[(family.length * 7 + starter) % family.length]);
          if (response.status !== 201) return outcome(response);
          if (family.push(response.body.run_id) === 10 + round * 5)
            cancel = canceller.ok('POST', `/runs/${root}/cancel`, { force: true });
        }
      };
      expect(await Promise.all(range(4).map(keepStarting))).toEqual(Array(4).fill('409 cancel_requested'));
      await cancel;
      expect(new Set(await Promise.all(family.map(lastEvent)))).toEqual(new Set(['run.cancelled canceller']));
    }),
  );
});

test('cancels that meet in one family all succeed, and end each run once', async () => {
  const family = [await startRoot()];
  for (const at of range(14)) family.push(await childOf(family[at >> 1]));
  const cancels = family.toReversed().map((runId) => owner.post(`/runs/${runId}/cancel`, { force: true }));
  expect(new Set((await Promise.all(cancels)).map(outcome))).toEqual(new Set(['200']));
  for (const runId of family) expect(await owner.history(runId)).toHaveLength(2);
});
