import { approval, outcome } from '../support/api.js';
import { until } from '../support/until.js';
import { MISSING_ID } from './host.js';
import { approve, as, host, pause, startIn, USERS } from './hooked-host.js';

describe("the host's authenticator", () => {
  test('replaces bearer credentials', async () => {
    expect(await as('north').ok('GET', '/me')).toMatchObject({
      subject: 'north',
      tenant_id: 'acme',
      groups: ['north'],
    });
    for (const user of ['nobody', 'expired'])
      expect(outcome(await as(user).get('/me'))).toBe('401 unauthenticated');
  });

  test.each([
    'broken',
    'tenantless',
    'scopes as text',
    'groups as text',
    'a number as subject',
    'seconds as expiry',
  ])('lets nobody in, and blames no caller: %s', async (user) => {
    expect((await as(user).get('/runs')).status).toBe(500);
  });
});

describe("the host's run access policy", () => {
  test('decides single runs, lists and the inbox', async () => {
    const [north, south] = [await startIn('north', 'listed'), await startIn('south', 'listed')];
    for (const id of [north, south]) await pause(id);
    const user = as('north');
    expect(outcome(await user.get(`/runs/${north}`))).toBe('200');
    for (const route of ['', '/events', '/pending', '/pauses', '/live'])
      expect(outcome(await user.get(`/runs/${south}${route}`))).toBe('404 run_not_found');
    expect(outcome(await user.post(`/runs/${south}/cancel`))).toBe('404 run_not_found');
    expect(outcome(await user.post('/runs', { agent_name: 'child', parent_run_id: south }))).toBe(
      '404 run_not_found',
    );
    expect((await user.ok('GET', '/runs?agent_name=listed')).items).toMatchObject([{ run_id: north }]);
    expect((await user.ok('GET', '/pending?agent_name=listed')).items).toMatchObject([
      { run: { run_id: north } },
    ]);
    expect((await as('foreigner').ok('GET', '/runs')).items).toEqual([]);
  });

  test('decides claims, waiting or not', async () => {
    const [south, north] = [await startIn('south', 'claimed'), await startIn('north', 'claimed')];
    await approve(south, await pause(south));
    expect(outcome(await as('north').post('/claims', { agent_name: 'claimed' }))).toBe('204');
    const waiting = as('north').ok('POST', '/claims', { agent_name: 'claimed', wait_s: 30 });
    await until(() => host.gauge('waitingClaims'));
    await approve(north, await pause(north));
    expect((await waiting).run.run_id).toBe(north);
    expect((await as('south').ok('POST', '/claims', { agent_name: 'claimed' })).run.run_id).toBe(south);
  });

  test('is not outlived by a waiting claim', async () => {
    USERS.demoted = { groups: ['north'] };
    const [north, south] = [await startIn('north', 'outlived'), await startIn('south', 'outlived')];
    const waiting = as('demoted').post('/claims', { agent_name: 'outlived', wait_s: 30 });
    await until(() => host.gauge('waitingClaims'));
    let checks = 0;
    USERS.demoted = {
      get groups() {
        checks++;
        return ['south'];
      },
    };
    await until(() => checks > 0);
    for (const id of [north, south]) await approve(id, await pause(id));
    expect((await waiting).body.run.run_id).toBe(south);
  });

  test.each(['/live', '/own/live'])('decides what %s sends, as it stands at delivery', async (path) => {
    USERS.mover = { groups: ['north'] };
    const feed = await as('mover').feed(path);
    await startIn('south', 'before');
    await startIn('north', 'before');
    await feed.received(1);
    USERS.mover = { groups: ['south'] };
    await until(async () => {
      await startIn('south', 'probe');
      return feed.events.length > 1;
    });
    await startIn('north', 'after');
    await startIn('south', 'after');
    const seen = () =>
      feed.events
        .map(({ run }) => `${run.agent_name} ${run.labels.region}`)
        .filter((text) => !text.startsWith('probe'));
    await until(() => seen().includes('after south'));
    expect(seen()).toEqual(['before north', 'after south']);
    feed.close();
  });
});

describe("the host's approval authority", () => {
  const refund = (amount, more) =>
    approval({ tool_calls: [{ id: 'c1', name: 'refund', params: { amount }, editable: true }], ...more });
  const decide = async (user, id, expected_pause_id) =>
    outcome(await as(user).post(`/runs/${id}/approval`, { expected_pause_id, approved: true }));

  test('decides approvals and can_answer', async () => {
    const id = await startIn('north', 'authority');
    const pauseId = await pause(id, refund(5_000));
    const canAnswer = async (user) =>
      (await as(user).ok('GET', '/pending?agent_name=authority')).items[0].can_answer;
    expect([await canAnswer('north'), await canAnswer('manager')]).toEqual([false, true]);
    expect(await decide('north', id, MISSING_ID)).toBe('409 pause_mismatch');
    expect(await decide('north', id, pauseId)).toBe('403 not_an_approver');
    expect(await decide('manager', id, pauseId)).toBe('200');
  });

  test("does not override a pause's approvers", async () => {
    const id = await startIn('north');
    expect(await decide('manager', id, await pause(id, refund(5, { approvers: ['user:north'] })))).toBe(
      '403 not_an_approver',
    );
  });

  test('judges edited arguments too', async () => {
    const id = await startIn('north');
    const decisions = [{ call_id: 'c1', approved: true, params: { amount: 5_000 } }];
    const edit = { expected_pause_id: await pause(id, refund(5)), decisions };
    expect(outcome(await as('north').post(`/runs/${id}/approval`, edit))).toBe('403 not_an_approver');
  });
});
