import { RunfeedClient } from '../../src/client/index.js';
import { RunStore, UNSCOPED } from '../../src/index.js';
import { approval, outcome, USER_SCOPES } from '../support/api.js';
import { agePause, namesIn, waitingRun } from '../support/pauses.js';
import { useService } from '../support/service.js';
import { range, until } from '../support/until.js';

const service = useService();
let worker, admin, ann, bob, cat;

beforeAll(async () => {
  [worker, ann, bob, cat] = await Promise.all(
    ['worker', 'ann', 'bob', 'cat'].map((subject) =>
      service.root.issue({ subject, groups: [`team-${subject}`] }),
    ),
  );
  admin = await service.root.issue({ subject: 'admin', scopes: [...USER_SCOPES, 'runs:all'] });
});

const users = (...names) => names.map((name) => `user:${name}`);
const step = (after_s, ...names) => ({ after_s, approvers: users(...names) });
const sweep = () => service.app.get(RunStore).sweep(UNSCOPED, 'escalate pauses');

async function pass(run, seconds) {
  const { length } = await run.types();
  await agePause(service, run.pauseId, seconds);
  await until(async () => (await sweep().then(run.types)).length > length);
}

describe('escalation', () => {
  const escalating = (terms, start) =>
    waitingRun(worker, { approvers: users('ann'), escalate: [step(60, 'bob')], ...terms }, start);

  test('adds approvers to the same pause by itself, and tells their feeds', async () => {
    const feed = await bob.feed('/live');
    const run = await escalating({ escalate: [step(1, 'bob')] });
    await feed.received(1);
    feed.close();
    const pause = {
      pause_id: run.pauseId,
      approvers: users('ann', 'bob'),
      escalates_at: null,
      escalates_to: null,
    };
    expect(feed.events.at(-1)).toMatchObject({ pause, can_answer: true });
    expect(await run.events(bob)).toMatchObject([
      { event_type: 'run.escalated', data: { pause_id: run.pauseId, approvers: users('bob') } },
    ]);
    expect(await run.inboxItem(bob, '&can_answer=true')).toMatchObject({ pause });
    expect(outcome(await bob.post(`${run.path}/cancel`, {}))).toBe('403 forbidden');
    expect((await run.decide(bob)).body.status).toBe('queued');
  });

  test('takes its steps in the order of their times, and keeps the earlier approvers and answers', async () => {
    const escalate = [step(120, 'cat'), step(60, 'bob'), step(60, 'ann', 'dan')];
    const run = await escalating({ escalate, required_approvals: 3 });
    const next = async () => {
      const { created_at, escalates_at, escalates_to } = await run.pending();
      return [(Date.parse(escalates_at) - Date.parse(created_at)) / 1000, escalates_to];
    };
    expect(await next()).toEqual([60, users('bob', 'ann', 'dan')]);
    expect(outcome(await run.decide(bob))).toBe('404 run_not_found');
    await run.decide(ann);

    await pass(run, 60);
    expect(await next()).toEqual([120, users('cat')]);
    expect((await run.pending()).approvers).toEqual(users('ann', 'bob', 'dan'));
    expect(outcome(await run.decide(cat))).toBe('404 run_not_found');
    await pass(run, 60);
    for (const api of [cat, bob]) await run.decide(api);
    expect(namesIn((await worker.claim(run.id)).pause)).toEqual(['ann', 'cat', 'bob']);
  });

  test('counts from its time, whoever comes to it first, and is logged once', async () => {
    const [answered, expired] = [
      await escalating({}, { shared_with: users('bob') }),
      await escalating({ expires_in_s: 90 }),
    ];
    expect(outcome(await answered.decide(bob))).toBe('403 not_an_approver');
    await agePause(service, answered.pauseId, 60);
    expect(outcome(await answered.decide(bob))).toBe('200');
    await agePause(service, expired.pauseId, 90);
    expect((await worker.claim(expired.id)).pause.outcome).toBe('expired');
    await sweep();
    expect(await answered.types()).toEqual(['run.escalated', 'run.resumed']);
    expect(await expired.types()).toEqual(['run.escalated', 'run.resumed', 'run.claimed']);
  });

  test('ends with its pause', async () => {
    const [answered, cancelled] = [await escalating(), await escalating()];
    await answered.decide(ann);
    await worker.ok('POST', `${cancelled.path}/cancel`, {});
    for (const run of [answered, cancelled]) {
      await agePause(service, run.pauseId, 60);
      await sweep();
      expect(await run.types()).toHaveLength(1);
      expect(outcome(await bob.get(run.path))).toBe('404 run_not_found');
    }
  });

  test('does not lift exclude_owner', async () => {
    const run = await escalating({ escalate: [step(60, 'worker')], exclude_owner: true });
    await pass(run, 60);
    expect(outcome(await run.decide(worker))).toBe('403 not_an_approver');
  });

  const many = (prefix) => range(600).map((at) => `user:${prefix}${at}`);
  test.each([
    ['no approvers', { approvers: undefined }, 'escalate needs approvers'],
    ['another kind', { kind: 'paused', approvers: undefined }, 'only to an approval'],
    ['a step at its expiry', { expires_in_s: 60 }, 'would never come'],
    ['a step with no time', { escalate: [step(0, 'bob')] }, 'escalate[0].after_s must be'],
    ['a step with nobody', { escalate: [step(1)] }, 'escalate[0].approvers must be'],
    [
      'eleven steps',
      { escalate: range(11, 1).map((at) => step(at, 'bob')) },
      'escalate must be a list of 0 to 10',
    ],
    [
      'too many guests in the end',
      { approvers: many('a'), escalate: [{ after_s: 1, approvers: many('b') }] },
      '1000 guests',
    ],
  ])('is refused with %s', async (_, terms, cause) => {
    const request = approval({ approvers: users('ann'), escalate: [step(60, 'bob')], ...terms });
    const { status, body } = await worker.post(`/runs/${await worker.startRun()}/pauses`, request);
    expect([status, body.detail]).toEqual([400, expect.stringContaining(cause)]);
  });
});

describe('reassignment', () => {
  test('replaces the approvers and guests of the same pause, as an event', async () => {
    const run = await waitingRun(worker, { approvers: users('ann') });
    const [following, feed] = [await ann.feed(`${run.path}/live`), await bob.feed('/live')];
    const client = new RunfeedClient({ url: service.url, token: admin.key });
    const reassigned = await client.setApprovers(run.id, {
      expected_pause_id: run.pauseId,
      approvers: users('bob'),
    });
    expect(reassigned).toMatchObject({ status: 'waiting_approval', pause_id: run.pauseId, shared_with: [] });

    expect((await run.events()).map(({ event_type, data }) => [event_type, data])).toEqual([
      [
        'run.reassigned',
        { pause_id: run.pauseId, approvers: users('bob'), reassigned_by: 'admin', dropped_answers: [] },
      ],
    ]);
    await feed.received(1);
    feed.close();
    expect(feed.events).toMatchObject([{ event_type: 'run.reassigned', can_answer: true }]);
    expect(outcome(await run.decide(ann))).toBe('404 run_not_found');
    expect(await run.inboxItem(ann)).toBeUndefined();
    await following.done;
    expect(following.end.reason).toBe('access_ended');
    expect((await run.decide(bob)).body.status).toBe('queued');
  });

  test('leaves the guests of earlier pauses, and narrows an approval that named nobody', async () => {
    const run = await waitingRun(worker, { approvers: users('cat') });
    await run.decide(cat);
    await worker.claim(run.id);
    run.pauseId = await worker.pause(run.id);
    await run.reassign(admin, users('bob'));
    for (const api of [cat, worker]) expect(outcome(await run.decide(api))).toBe('403 not_an_approver');
    expect(outcome(await run.decide(bob))).toBe('200');
  });

  test('drops the answers of those removed, but no rejection', async () => {
    const tool_calls = ['a', 'b'].map((id) => ({ id, name: 'refund', params: {} }));
    const run = await waitingRun(worker, {
      tool_calls,
      required_approvals: 3,
      approvers: users('ann', 'bob', 'cat'),
    });
    const decisions = [
      { call_id: 'a', approved: true },
      { call_id: 'b', approved: false, reason: 'Not b' },
    ];
    await run.decide(ann, { decisions });
    await run.decide(bob);
    await run.reassign(admin, ['group:team-bob', ...users('cat', 'worker')]);
    expect(namesIn(await run.pending())).toEqual(['bob']);
    expect((await run.events()).at(-1).data.dropped_answers).toEqual(['ann']);

    expect(outcome(await run.decide(bob))).toBe('409 already_answered');
    expect((await run.decide(cat)).body.status).toBe('waiting_approval');
    await run.decide(worker);
    const { pause } = await worker.claim(run.id);
    expect(pause.tool_calls).toMatchObject([{ approved: true }, { approved: false, reason: 'Not b' }]);
  });

  test('bars whoever did it, drops their own answer, and holds when a call is asked about again', async () => {
    const approvers = users('admin', 'ann', 'bob');
    const run = await waitingRun(worker, { approvers, required_approvals: 2, escalate: [step(60, 'cat')] });
    await run.decide(admin);
    await run.reassign(admin, approvers);
    await run.reassign(service.root, approvers);
    expect((await run.pending()).answers).toEqual([]);
    expect(outcome(await run.decide(admin))).toBe('403 not_an_approver');
    expect((await run.inboxItem(admin)).can_answer).toBe(false);

    for (const api of [ann, bob]) await run.decide(api);
    await worker.claim(run.id);
    const again = await worker.ok('POST', `${run.path}/ask-again`, { call_ids: ['c1'] });
    expect(again).toMatchObject({ approvers, escalates_to: users('cat') });
    run.pauseId = again.pause_id;
    expect(outcome(await run.decide(admin))).toBe('403 not_an_approver');
  });

  test('cannot name only those who may not decide', async () => {
    const run = await waitingRun(worker, { approvers: users('ann') });
    expect(outcome(await run.reassign(admin, users('admin')))).toBe('400 invalid_argument');
  });

  test('shows no reasons or past arguments to whoever names themselves', async () => {
    const run = await waitingRun(worker, { approvers: users('ann', 'bob'), required_approvals: 2 });
    await run.decide(ann, { approved: true, reason: 'planted' });
    await run.reassign(admin, users('admin', 'ann', 'bob'));
    expect(JSON.stringify(await run.pending(admin))).not.toContain('planted');
    await run.decide(bob);
    expect(JSON.stringify(await run.audited(admin))).not.toContain('planted');
    expect(JSON.stringify(await run.audited(bob))).toContain('planted');
  });

  test('removes those whose step has come, and leaves the later steps', async () => {
    const run = await waitingRun(worker, {
      approvers: users('dan'),
      escalate: [step(60, 'bob'), step(120, 'cat')],
    });
    await agePause(service, run.pauseId, 60);
    await run.reassign(admin, users('ann'));
    await pass(run, 60);
    expect(await run.types()).toEqual(['run.escalated', 'run.reassigned', 'run.escalated']);
    expect((await run.pending()).approvers).toEqual(users('ann', 'cat'));
  });

  test('is done once for its idempotency key, and leaves the repeat of the pause as it was', async () => {
    const [runId, key] = [await worker.startRun(), { 'idempotency-key': 'once' }];
    const pause = () =>
      worker.ok('POST', `/runs/${runId}/pauses`, approval({ approvers: users('ann') }), key);
    const opened = await pause();
    const body = { expected_pause_id: opened.pause_id, approvers: users('bob') };
    const reassign = () => admin.ok('PUT', `/runs/${runId}/approvers`, body, key);
    expect(await reassign()).toEqual(await reassign());
    expect(await pause()).toEqual(opened);
    expect(await worker.history(runId)).toHaveLength(3);
  });

  test('is refused, and changes nothing, without both scopes, a pending approval or enough people', async () => {
    const run = await waitingRun(worker, {
      approvers: users('ann', 'bob'),
      required_approvals: 2,
      expires_in_s: 60,
    });
    const watcher = await service.root.issue({ scopes: ['runs:read', 'runs:approve', 'runs:all'] });
    for (const api of [worker, ann, watcher])
      expect(outcome(await run.reassign(api, users('cat', 'dan')))).toBe('403 forbidden');
    for (const approvers of [[], null, ['cat'], users('cat'), users('cat', 'admin')])
      expect(outcome(await run.reassign(admin, approvers))).toBe('400 invalid_argument');
    const put = (body) => admin.put(`${run.path}/approvers`, { approvers: users('cat', 'dan'), ...body });
    expect(outcome(await put())).toBe('400 pause_id_required');
    expect(outcome(await put({ expected_pause_id: run.id }))).toBe('409 pause_mismatch');
    expect(await run.types()).toEqual([]);

    await agePause(service, run.pauseId, 60);
    for (const other of [run, await waitingRun(worker, { kind: 'paused' })])
      expect(outcome(await other.reassign(admin, users('cat', 'dan')))).toBe('409 pause_mismatch');
  });
});
