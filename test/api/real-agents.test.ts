/** What models and other languages' workers really send. */
import { approval, outcome } from '../support/api.js';
import { useService } from '../support/service.js';
import { range } from '../support/until.js';

const service = useService();
let owner;
beforeAll(async () => void (owner = await service.root.issue()));

const decide = (runId, expected_pause_id, ...decisions) =>
  owner.post(`/runs/${runId}/approval`, { expected_pause_id, decisions });

test.each(['call_Qm3|fc_0a1', 'a/b+c=', '"quoted"\t\n\0\ud800\x1e', '😀'.repeat(4_096)])(
  'a call id is any text, for which a view shows a stand-in (%#)',
  async (id) => {
    const runId = await owner.startRun();
    const feed = await owner.feed(`/runs/${runId}/live`);
    const pauseId = await owner.pause(runId, approval({ tool_calls: [{ id, name: 'refund', params: {} }] }));
    expect((await owner.ok('GET', `/runs/${runId}/pending`)).pending_tool_calls).toMatchObject([{ id }]);
    await decide(runId, pauseId, { call_id: id, approved: true });
    expect((await owner.claim(runId)).pause.tool_calls).toMatchObject([{ id, approved: true }]);
    const ids = [id, 'plain', id, `!${id.slice(2)}`];
    await owner.append(
      runId,
      ...ids.map((correlation_id) => ({ event_type: 'tool.started', correlation_id })),
    );
    await owner.finish(runId);
    await feed.done;

    const idsIn = (events) => events.flatMap(({ correlation_id }) => correlation_id ?? []);
    const shown = idsIn(await owner.history(runId));
    expect(shown).toEqual([
      expect.stringMatching(/^id:[0-9a-f]{32}$/),
      'plain',
      shown[0],
      expect.not.stringContaining(shown[0]),
    ]);
    expect(idsIn(feed.events)).toEqual(shown);
    expect(idsIn(await service.root.history(runId, '&include_payloads=true'))).toEqual(ids);
  },
);

test.each([
  ['ls -l', ''],
  [0, false],
  ['', [1]],
  [[1], 0],
])('arguments are any JSON: %j, edited to %j', async (params, edit) => {
  const runId = await owner.startRun();
  const tool_calls = ['a', 'b'].map((id) => ({ id, name: 'shell', params, editable: id === 'b' }));
  const pauseId = await owner.pause(runId, approval({ tool_calls }));
  expect((await owner.ok('GET', `/runs/${runId}/pending`)).pending_tool_calls[0]).toMatchObject({
    params,
    args_hidden: false,
  });
  const answer = (a, b) =>
    decide(runId, pauseId, { call_id: 'a', approved: true, ...a }, { call_id: 'b', approved: true, ...b });
  expect(outcome(await answer({ params: edit }))).toBe('400 invalid_argument');
  expect(outcome(await answer({}, { params: edit, approved: false }))).toBe('400 invalid_argument');
  await answer({}, { params: edit });
  expect((await owner.claim(runId)).pause.tool_calls).toMatchObject([
    { params },
    { params, edited_params: edit },
  ]);
});

test('one string that stands for another is locked whole', async () => {
  const runId = await owner.startRun();
  const call = { id: 'a', name: 'shell', params: 'login <PASSWORD>', execution_params: '', editable: true };
  const pauseId = await owner.pause(runId, approval({ tool_calls: [call] }));
  expect((await owner.ok('GET', `/runs/${runId}/pending`)).pending_tool_calls[0].locked_fields).toEqual(['']);
  const edit = (params) => decide(runId, pauseId, { call_id: 'a', approved: true, params });
  expect((await edit('other')).body.detail).toMatch(/^decisions\[0\]\.params is or holds a locked value/);
  await edit(call.params);
  expect((await owner.claim(runId)).pause.tool_calls[0].edited_params).toBe('');
});

test('an option that is null is absent', async () => {
  const nulls = (names) => Object.fromEntries(names.split(' ').map((name) => [name, null]));
  const run = await owner.ok('POST', '/runs', {
    agent_name: 'python',
    ...nulls(
      'request_id owner_id shared_with tools labels parent_run_id lease_s max_attempts queued start_by_s input',
    ),
  });
  expect(run).toMatchObject({ owner_id: 'owner', labels: {}, status: 'running' });
  const { run_id, claim_id } = run;
  await owner.append(run_id, { event_type: 'a', ...nulls('data correlation_id') });
  expect(
    (await owner.ok('POST', '/appends', { appends: [{ run_id, claim_id, ...nulls('batch events') }] }))
      .results,
  ).toEqual([{ cancel_requested: false }]);
  const tool_calls = [{ id: 'a', name: 'n', params: {}, ...nulls('target editable') }];
  const expected_pause_id = await owner.pause(
    run_id,
    approval({ tool_calls, ...nulls('question options reason message expires_in_s checkpoint') }),
  );
  await owner.ok('POST', `/runs/${run_id}/approval`, {
    expected_pause_id,
    approved: true,
    ...nulls('reason decisions'),
  });
  await owner.claim(run_id, nulls('wait_s lease_s default_lease_s resumable tools'));
  expect((await owner.ok('POST', `/runs/${run_id}/cancel`, nulls('force'))).status).toBe('running');
});

test('null is refused where absence would be the less safe choice', async () => {
  const [running, paused] = [await owner.startRun(), await owner.startRun()];
  const pauseId = await owner.pause(
    paused,
    approval({ tool_calls: [{ id: 'a', name: 'n', params: {}, editable: true }] }),
  );
  const pause = (more) => owner.post(`/runs/${running}/pauses`, approval(more));
  const key = (more) =>
    service.root.post('/keys', { subject: 's', tenant_id: 'acme', scopes: ['runs:read'], ...more });
  const responses = await Promise.all([
    key({ run_id: null }),
    key({ expires_in_s: null }),
    pause({ approvers: null }),
    pause({ exclude_owner: null }),
    pause({ tool_calls: [{ id: 'a', name: 'n', params: {}, execution_params: null }] }),
    decide(paused, pauseId, { call_id: 'a', approved: true, params: null }),
  ]);
  expect(responses.map(({ body }) => body.detail.split(' must')[0])).toEqual([
    'run_id',
    'expires_in_s',
    'approvers',
    'exclude_owner',
    'tool_calls[0].execution_params',
    'decisions[0].params',
  ]);
});

test('NaN in a large checkpoint is refused in those words', async () => {
  const body = `{"checkpoint":[${range(60_000)},NaN]}`;
  expect((await owner.put(`/runs/${await owner.startRun()}/checkpoint`, body)).body.detail).toContain(
    'NaN or Infinity',
  );
});

test('views show the model, a handoff and a discarded message, and no reasoning', async () => {
  const runId = await owner.startRun();
  const shown = {
    'llm.completed': { model: 'm-1' },
    'agent.handoff': { from: 'a', to: 'b' },
    'message.discarded': { message_id: 'm1' },
    'reasoning.delta': {},
  };
  await owner.append(
    runId,
    ...Object.entries(shown).map(([event_type, data]) => ({
      event_type,
      data: { ...data, text: 'private' },
    })),
  );
  expect((await owner.history(runId)).slice(1).map(({ data }) => data)).toEqual(Object.values(shown));
});
