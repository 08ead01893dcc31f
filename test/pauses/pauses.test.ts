import { randomUUID } from 'node:crypto';
import { approval, outcome, USER_SCOPES } from '../support/api.js';
import { useService } from '../support/service.js';
import { range, until } from '../support/until.js';

const service = useService();
let owner, reader, auditor;
beforeAll(async () => {
  owner = await service.root.issue();
  reader = await service.root.issue({ scopes: ['runs:read'] });
  auditor = await service.root.issue({ scopes: ['runs:read', 'runs:payloads'] });
});

const call = (id, more) => ({ id, name: 'email', params: { to: '<EMAIL_1>' }, ...more });
const REAL = { execution_params: { to: 'real@example.com' } };

async function paused(request, runRequest) {
  const runId = await owner.startRun(runRequest);
  const pauseId = await owner.pause(runId, request);
  const answer = (route, body, api = owner) =>
    api.post(`/runs/${runId}/${route}`, { expected_pause_id: pauseId, ...body });
  return { runId, pauseId, answer };
}

/** Everything that a credential can read of a run, as one text. */
async function everything(api, runId, query = '') {
  const paths = [
    `/runs/${runId}`,
    `/runs/${runId}/pending`,
    '/pending',
    ...['events?', 'pauses?'].map((route) => `/runs/${runId}/${route}${query}`),
  ];
  const responses = await Promise.all(paths.map((path) => api.get(path)));
  expect(responses.map(outcome)).toEqual(Array(5).fill('200'));
  return [...responses, await api.replay(runId, query)].map(({ text }) => text).join('\n');
}

describe('the pending pause', () => {
  test('is the JSON literal null while the run is not paused', async () => {
    expect(await owner.get(`/runs/${await owner.startRun()}/pending`)).toMatchObject({
      status: 200,
      text: 'null',
    });
  });

  test("shows an approval's model-sent arguments, and never its execution values or checkpoint", async () => {
    const { runId, pauseId, answer } = await paused(
      approval({ tool_calls: [call('c1', REAL)], checkpoint: 'saved-state', reason: 'outside address' }),
    );
    const pending = await reader.ok('GET', `/runs/${runId}/pending`);
    expect(pending).toEqual({
      run_id: runId,
      status: 'waiting_approval',
      kind: 'approval',
      pause_id: pauseId,
      schema: null,
      required_approvals: 1,
      answers: [],
      escalates_at: null,
      escalates_to: null,
      pending_tool_calls: [
        {
          id: 'c1',
          name: 'email',
          target: 'server',
          params: { to: '<EMAIL_1>' },
          args_hidden: false,
          editable: false,
          locked_fields: ['to'],
        },
      ],
      question: null,
      options: null,
      reason: 'outside address',
      message: null,
      approvers: null,
      exclude_owner: false,
      created_at: expect.any(String),
      expires_at: null,
    });
    expect((await reader.history(runId))[1].data).toEqual(pending);
    expect(await everything(service.root, runId, '&include_payloads=true')).not.toMatch(/real@|saved-state/);

    await answer('approval', { approved: true });
    expect((await reader.history(runId))[1].data).toEqual({
      status: 'waiting_approval',
      kind: 'approval',
      pause_id: pauseId,
      pending_tool_calls: [{ name: 'email', target: 'server' }],
    });
    expect(await everything(service.root, runId, '&include_payloads=true')).not.toMatch(/real@|saved-state/);
  });

  test("shows a client tool's execution values only to those who may run it or see payloads", async () => {
    const all = await reader.feed('/live');
    const { runId, answer } = await paused({
      kind: 'client_tool',
      tool_calls: [call('c1', REAL), call('c2')],
    });
    const shown = async (api) =>
      (await api.ok('GET', `/runs/${runId}/pending`)).pending_tool_calls.map(
        ({ params, args_hidden, target }) => [params, args_hidden, target],
      );
    for (const api of [owner, auditor])
      expect(await shown(api)).toEqual([
        [REAL.execution_params, false, 'client'],
        [{ to: '<EMAIL_1>' }, false, 'client'],
      ]);
    expect(await shown(reader)).toEqual(Array(2).fill([null, true, 'client']));
    expect(await everything(reader, runId)).not.toContain('real@');
    await all.received(2);
    expect(all.events[1].pause.pending_tool_calls[0].args_hidden).toBe(true);
    all.close();

    await answer('tool-results', {
      results: [
        { call_id: 'c2', success: false, error: 'no' },
        { call_id: 'c1', success: true, result: [1] },
      ],
    });
    expect(await everything(auditor, runId, '&include_payloads=true')).not.toContain('real@');
    expect((await owner.claim(runId)).pause).toMatchObject({
      outcome: 'answered',
      tool_calls: [
        { id: 'c1', success: true, result: [1] },
        { id: 'c2', success: false, error: 'no' },
      ],
    });
  });

  test('tells arguments that are unknown from ones that are empty', async () => {
    const { runId } = await paused(
      approval({ tool_calls: [call('a', { params: null, ...REAL }), call('b', { params: {} })] }),
    );
    expect((await owner.ok('GET', `/runs/${runId}/pending`)).pending_tool_calls).toMatchObject([
      { params: null, args_hidden: true },
      { params: {}, args_hidden: false },
    ]);
  });

  test.each([
    [{ kind: 'approval' }, /tool_calls/],
    [{ kind: 'client_tool', tool_calls: [] }, /tool_calls/],
    [{ kind: 'input' }, /question/],
    [approval({ tool_calls: [call('a'), call('a')] }), /distinct/],
    [approval({ tool_calls: [{ id: 'a', name: 'n' }] }), /tool_calls\[0\]\.params/],
    [approval({ tool_calls: range(1001).map((at) => call(`${at}`)) }), /tool_calls/],
    [approval({ approvers: ['finance'] }), /approvers/],
    [{ kind: 'input', question: '?', exclude_owner: true }, /only to an approval/],
  ])('is refused when it is incomplete (%#)', async (request, detail) => {
    const runId = await owner.startRun();
    expect((await owner.post(`/runs/${runId}/pauses`, request)).body).toMatchObject({
      code: 'invalid_argument',
      detail: expect.stringMatching(detail),
    });
    expect(await owner.history(runId)).toHaveLength(1);
  });
});

describe('an answer', () => {
  test('lands only on the active pause, by the route of its kind', async () => {
    const { runId, answer } = await paused(approval());
    expect(outcome(await owner.post(`/runs/${runId}/approval`, { approved: true }))).toBe(
      '400 pause_id_required',
    );
    const misses = [
      answer('resume'),
      answer('input', { text: 'yes' }),
      answer('tool-results', { results: [{ call_id: 'c1', success: true }] }),
      answer('approval', {
        expected_pause_id: randomUUID(),
        decisions: [{ call_id: 'unknown', approved: true }],
      }),
    ];
    expect((await Promise.all(misses)).map(outcome)).toEqual(Array(4).fill('409 pause_mismatch'));
    expect(await owner.history(runId)).toHaveLength(2);

    const raced = await Promise.all(range(20).map((at) => answer('approval', { approved: at % 2 === 0 })));
    expect(raced.map(outcome).sort()).toEqual(['200', ...Array(19).fill('409 pause_mismatch')]);
    expect((await owner.claim(runId)).pause.outcome).toBe(
      raced.findIndex(({ status }) => status === 200) % 2 ? 'rejected' : 'approved',
    );

    const next = await owner.pause(runId);
    expect(outcome(await answer('approval', { approved: true }))).toBe('409 pause_mismatch');
    expect((await owner.ok('GET', `/runs/${runId}/pending`)).pause_id).toBe(next);
  });

  test('reaches the worker with exactly the arguments that were shown, or their edit', async () => {
    const tool_calls = [call('a', REAL), call('b', { editable: true }), call('c')];
    const { runId, pauseId, answer } = await paused(approval({ tool_calls, checkpoint: { step: 2 } }));
    const decisions = [
      { call_id: 'c', approved: false, reason: 'too many' },
      { call_id: 'a', approved: true },
      { call_id: 'b', approved: true, params: { to: 'team' } },
    ];
    const wrong = [
      decisions.slice(1),
      [...decisions, decisions[0]],
      [decisions[0], decisions[0], decisions[1]],
      decisions.with(1, { call_id: 'a', approved: true, params: {} }),
    ];
    for (const each of wrong)
      expect(outcome(await answer('approval', { decisions: each }))).toBe('400 invalid_argument');
    expect(outcome(await answer('approval', { approved: true, decisions }))).toBe('400 invalid_argument');

    await answer('approval', { decisions });
    expect((await owner.claim(runId)).pause).toEqual({
      pause_id: pauseId,
      kind: 'approval',
      outcome: 'mixed',
      answered_by: 'owner',
      answered_at: expect.any(String),
      text: null,
      value: null,
      answers: [
        {
          answered_by: 'owner',
          answered_by_name: null,
          answered_with_key_id: expect.any(String),
          key_issued_by: 'runfeed:root',
          answered_at: expect.any(String),
          outcome: 'mixed',
          decisions: [
            { call_id: 'a', approved: true, reason: null },
            { call_id: 'b', approved: true, reason: null },
            { call_id: 'c', approved: false, reason: 'too many' },
          ],
        },
      ],
      checkpoint: { step: 2 },
      tool_calls: [
        { ...tool_calls[0], target: 'server', editable: false, approved: true, reason: null },
        { ...tool_calls[1], target: 'server', approved: true, reason: null, edited_params: { to: 'team' } },
        { ...tool_calls[2], target: 'server', editable: false, approved: false, reason: 'too many' },
      ].map((call) => ({ ...call, progress: 'not_started' })),
    });
  });

  test('cannot be blind: hidden arguments can only be rejected or failed', async () => {
    const tool_calls = [call('c1', { params: null, editable: true })];
    const asked = await paused(approval({ tool_calls }));
    expect(outcome(await asked.answer('approval', { approved: true }))).toBe('409 args_hidden');
    expect(
      outcome(await asked.answer('approval', { decisions: [{ call_id: 'c1', approved: true, params: {} }] })),
    ).toBe('409 args_hidden');
    expect(outcome(await asked.answer('approval', { approved: false }))).toBe('200');
    const tool = await paused({ kind: 'client_tool', tool_calls });
    expect(outcome(await tool.answer('tool-results', { results: [{ call_id: 'c1', success: true }] }))).toBe(
      '409 args_hidden',
    );
    expect(outcome(await tool.answer('tool-results', { results: [{ call_id: 'c1', success: false }] }))).toBe(
      '200',
    );
  });

  test('to a question or a plain pause needs runs:respond, and its text is a payload', async () => {
    const question = await paused({ kind: 'input', question: 'Which?', options: ['a'] });
    await question.answer('input', { text: 'neither-of-them' });
    expect(await everything(owner, question.runId)).not.toMatch(/neither-of-them|Which/);
    expect(
      (await auditor.ok('GET', `/runs/${question.runId}/pauses?include_payloads=true`)).items,
    ).toMatchObject([{ question: 'Which?', text: 'neither-of-them' }]);
    expect((await owner.claim(question.runId)).pause).toMatchObject({
      outcome: 'answered',
      text: 'neither-of-them',
    });
    expect((await (await paused({ kind: 'paused' })).answer('resume')).body.status).toBe('queued');
  });
});

describe('approval authority', () => {
  test('is narrowed by approvers, who thereby reach the run', async () => {
    const finance = await service.root.issue({ subject: 'controller', groups: ['finance'] });
    const { runId, answer } = await paused(approval({ approvers: ['group:finance'] }));
    for (const api of [owner, service.root]) {
      expect(
        outcome(await answer('approval', { decisions: [{ call_id: 'unknown', approved: true }] }, api)),
      ).toBe('403 not_an_approver');
    }
    expect((await finance.ok('GET', '/pending')).items).toMatchObject([
      { run: { run_id: runId }, can_answer: true },
    ]);
    expect(outcome(await answer('approval', { approved: true, reason: 'within budget' }, finance))).toBe(
      '200',
    );
    expect(outcome(await answer('approval', { approved: true }))).toBe('409 pause_mismatch');

    const trail = async (api) => (await api.ok('GET', `/runs/${runId}/pauses`)).items;
    const decided = { outcome: 'approved', answered_by: 'controller', answered_with_key_id: finance.keyId };
    expect(await trail(finance)).toMatchObject([
      { ...decided, tool_calls: [{ params: { amount: 40 }, approved: true, reason: 'within budget' }] },
    ]);
    expect(await trail(reader)).toMatchObject([decided]);
    expect((await trail(reader))[0].tool_calls).toEqual([
      {
        id: 'c1',
        name: 'refund',
        target: 'server',
        params: null,
        args_hidden: true,
        editable: false,
        locked_fields: [],
      },
    ]);
  });

  test('excludes the owner, then or now', async () => {
    const [heir, third] = await Promise.all(
      ['heir', 'third'].map((subject) =>
        service.root.issue({ subject, scopes: [...USER_SCOPES, 'runs:all'] }),
      ),
    );
    const { runId, answer } = await paused(approval({ exclude_owner: true }));
    await owner.put(`/runs/${runId}/access`, { owner_id: 'heir', shared_with: [] });
    for (const api of [owner, heir])
      expect(outcome(await answer('approval', { approved: true }, api))).toBe('403 not_an_approver');
    expect(outcome(await answer('approval', { approved: true }, third))).toBe('200');
  });
});

test('the audit trail is cut by bytes, approvers included', async () => {
  const approvers = ['user:owner', ...range(999).map((at) => `user:${String(at).padEnd(255, 'x')}`)];
  const runId = await owner.startRun();
  for (let count = 0; count < 18; count++) {
    await owner.approve(runId, await owner.pause(runId, approval({ approvers })));
    await owner.claim(runId);
  }
  expect((await owner.ok('GET', `/runs/${runId}/pauses`)).items).toHaveLength(17);
});

describe('expiry', () => {
  test("is nobody's answer, and wakes a waiting claim", async () => {
    const { runId, pauseId, answer } = await paused(approval({ expires_in_s: 1 }));
    expect((await owner.claim(runId, { wait_s: 20 })).pause).toMatchObject({
      outcome: 'expired',
      answered_by: null,
      tool_calls: [{ approved: false }],
    });
    expect((await owner.history(runId))[2].data).toEqual({
      pause_id: pauseId,
      kind: 'approval',
      outcome: 'expired',
      answered_by: null,
    });
    expect(outcome(await answer('approval', { approved: true }))).toBe('409 pause_mismatch');
  });

  test('beats a later answer whether or not a sweep has run', async () => {
    const { runId, pauseId, answer } = await paused(approval({ expires_in_s: 600 }));
    await service.sql(`UPDATE runfeed.pauses SET expires_at = now() - interval '2 ms' WHERE id = $1`, [
      pauseId,
    ]);
    expect(outcome(await answer('approval', { approved: true }))).toBe('409 pause_mismatch');
    expect((await owner.get(`/runs/${runId}/pending`)).text).toBe('null');
    expect((await owner.ok('GET', `/runs/${runId}/pauses`)).items[0].outcome).toBe('expired');
    expect((await owner.claim(runId)).pause.outcome).toBe('expired');
  });

  test('racing an answer gives one outcome, and the person is told which', async () => {
    const races = await Promise.all(range(30).map(() => paused(approval({ expires_in_s: 1 }))));
    await Promise.all(
      races.map(async ({ runId, answer }, at) => {
        const { expires_at } = (await owner.ok('GET', `/runs/${runId}/pauses`)).items[0];
        await until(() => Date.now() > Date.parse(expires_at) + (at - 20) * 5);
        const won = (await answer('approval', { approved: true })).status === 200;
        expect((await owner.claim(runId, { wait_s: 10 })).pause.outcome).toBe(won ? 'approved' : 'expired');
        expect((await owner.history(runId, '&event_type=run.resumed')).length).toBe(1);
      }),
    );
  });
});

test('the inbox lists active pauses oldest first, by page and by filter', async () => {
  const user = await service.root.issue({
    tenant_id: 'inbox',
    scopes: ['runs:read', 'runs:write', 'runs:approve'],
  });
  const admin = await service.root.issue({
    tenant_id: 'inbox',
    scopes: ['runs:read', 'runs:approve', 'runs:all'],
  });
  const runIds = [];
  for (const at of range(6)) runIds.unshift(await user.startRun({ agent_name: at < 2 ? 'late' : 'early' }));
  for (const [at, runId] of runIds.entries())
    await user.pause(
      runId,
      at % 2 ? { kind: 'input', question: '?' } : approval({ exclude_owner: at === 2 }),
    );
  const answered = await user.startRun();
  await user.approve(answered, await user.pause(answered));

  for (const api of [user, admin]) {
    const list = async (query) => {
      const found = [];
      for (let cursor = ''; cursor !== null;) {
        const page = await api.ok('GET', `/pending?limit=2&${query}${cursor && `&cursor=${cursor}`}`);
        found.push(...page.items.map(({ run }) => runIds.indexOf(run.run_id)));
        cursor = page.next_cursor;
      }
      return found;
    };
    expect(await list('')).toEqual([0, 1, 2, 3, 4, 5]);
    expect(await list('kind=input')).toEqual([1, 3, 5]);
    expect(await list('agent_name=late')).toEqual([4, 5]);
    expect(await list('can_answer=true')).toEqual([0, 4]);
    expect(await list('can_answer=false')).toEqual([1, 2, 3, 5]);
  }
});
