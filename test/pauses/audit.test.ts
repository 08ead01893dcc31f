import { RunfeedClient } from '../../src/client/index.js';
import { approval, outcome, USER_SCOPES } from '../support/api.js';
import { exportAll, readCsv, searchAll } from '../support/audit.js';
import { waitingRun } from '../support/pauses.js';
import { useAuditHost } from './audit-host.js';

const host = useAuditHost();
let tenant, worker, auditor;
const person = (subject, more) =>
  host.signIn({ tenant, subject, scopes: [...USER_SCOPES, 'runs:all'], ...more });
beforeEach(() => {
  tenant = crypto.randomUUID();
  worker = person('worker');
  auditor = person('auditor', { scopes: ['runs:read', 'runs:all', 'runs:audit'] });
});

const call = (name, params = {}, id = name) => ({ id, name, params, editable: true });
const idsFound = async (filters, api = auditor) =>
  (await searchAll(api, filters)).map((entry) => entry.pause_id);

describe('runs:audit', () => {
  test("shows a past approval's arguments, edits and reasons, here and in the run's own trail, but no real value", async () => {
    const run = await waitingRun(worker, {
      tool_calls: [
        { ...call('refund', { to: '<IBAN_1>', amount: 40 }), execution_params: { to: 'DE89', amount: 40 } },
      ],
      approvers: ['user:ann'],
    });
    const params = { to: '<IBAN_1>', amount: 25 };
    await run.decide(person('ann'), {
      decisions: [{ call_id: 'refund', approved: true, reason: 'Less', params }],
    });

    const own = await run.audited(auditor);
    expect(own.tool_calls).toMatchObject([{ params: { amount: 40 }, edited_params: params, reason: 'Less' }]);
    expect(await searchAll(auditor)).toEqual([
      { ...own, run_id: run.id, tenant_id: tenant, agent_name: 'billing' },
    ]);
    expect(JSON.stringify([own, await exportAll(auditor)])).not.toContain('DE89');
    expect(JSON.stringify([await searchAll(worker), await exportAll(worker)])).not.toMatch(/Less|amount/);
  });

  test('opens no past question, gives a guest nothing, and neither writes nor reads by itself', async () => {
    const run = await waitingRun(worker, { kind: 'input', question: 'Secret?' });
    await worker.ok('POST', `${run.path}/input`, { expected_pause_id: run.pauseId, text: 'Secret' });
    await worker.claim(run.id);
    const next = await worker.pause(run.id, approval({ approvers: ['user:gus'] }));
    expect(
      outcome(await auditor.post(`${run.path}/approval`, { expected_pause_id: next, approved: true })),
    ).toBe('403 forbidden');
    await person('gus').approve(run.id, next);

    expect(JSON.stringify(await searchAll(auditor))).not.toContain('Secret');
    const [seen] = await searchAll(person('gus', { scopes: ['runs:read', 'runs:audit'] }));
    expect(seen).toMatchObject({ pause_id: next, tool_calls: [{ params: null }] });
    expect(outcome(await auditor.get('/pauses?include_payloads=true'))).toBe('403 forbidden');
    expect(outcome(await person('a', { scopes: ['runs:audit'] }).get('/pauses'))).toBe('403 forbidden');
  });
});

describe('a display name', () => {
  test('stays with each answer as it was then, for the trail, the inbox and the worker', async () => {
    const run = await waitingRun(worker, { required_approvals: 3 });
    const ann = person('ann', { name: 'Ann Ødegård' });
    await run.decide(ann);
    ann.change({ name: 'Ann Lee' });
    await run.decide(person('bob', { name: '' }));
    const names = ({ answers }) => answers.map((answer) => answer.answered_by_name);
    expect(names(await run.pending())).toEqual(['Ann Ødegård', null]);
    await run.decide(person('cy', { name: 'Cy' }));

    const [entry] = await searchAll(auditor);
    expect([entry.answered_by_name, names(entry)]).toEqual(['Cy', ['Ann Ødegård', null, 'Cy']]);
    expect(names((await worker.claim(run.id)).pause)).toEqual(names(entry));
  });

  test.each([['x'.repeat(256)], ['a\0'], [7], [{}]])('that is no name is refused: %#', async (name) => {
    const run = await waitingRun(worker);
    const answer = { expected_pause_id: run.pauseId, approved: true };
    await expect(
      host.store.submitApproval(tenant, run.id, answer, { actor: { subject: 'ann', name } }),
    ).rejects.toThrow('actor.name must be a name');
  });
});

describe('a rejection among several answers', () => {
  const TERMS = { tool_calls: [call('wire'), call('mail')], required_approvals: 2 };
  const rejectWire = (reason) => ({
    decisions: [
      { call_id: 'wire', approved: false, reason },
      { call_id: 'mail', approved: true },
    ],
  });
  const ann = () => person('Ann@Example.com', { name: 'Ann Ødegård' });
  const BY_ANN = { rejected_by: 'Ann@Example.com', rejected_by_name: 'Ann Ødegård' };
  const rejectorsIn = (calls) => calls.map(({ rejected_by }) => rejected_by);

  test.each([
    ['stands', () => undefined, ['bob']],
    ['a reassignment drops', (run) => run.reassign(worker, ['user:bob', 'user:cy']), ['bob', 'cy']],
    [
      'a change of owner drops',
      (run) => worker.ok('PUT', `${run.path}/access`, { owner_id: 'ann@example.com', shared_with: [] }),
      ['bob', 'cy'],
    ],
  ])('is credited to the person whose answer %s, not to whoever closes', async (_, change, others) => {
    const run = await waitingRun(worker, { ...TERMS, exclude_owner: true });
    await run.decide(ann(), rejectWire('Fraud'));
    await change(run);
    expect((await run.pending()).pending_tool_calls[0]).toMatchObject({ rejected: true, ...BY_ANN });
    expect(await idsFound({ answered_by: 'ann@example.com' })).toEqual([run.pauseId]);
    for (const subject of others) await run.decide(person(subject));

    const [{ tool_calls }] = await searchAll(auditor, { answered_by: 'ann@example.com' });
    expect(tool_calls[0]).toMatchObject({ approved: false, reason: 'Fraud', ...BY_ANN });
    expect(await exportAll(auditor)).toMatchObject([
      { answered_by: others.at(-1), approved: 'false', reason: 'Fraud', ...BY_ANN },
      { approved: 'true', rejected_by: '', rejected_by_name: '' },
    ]);
    const reader = person('reader', { scopes: ['runs:read', 'runs:all'] });
    expect(rejectorsIn((await run.audited(reader)).tool_calls)).toEqual([undefined, undefined]);
    expect(await exportAll(reader)).toMatchObject([{ rejected_by: '' }, { rejected_by: '' }]);
  });

  test('stays with the first to reject, after a cancel too, and is hidden from a guest who is not named', async () => {
    const run = await waitingRun(worker, { ...TERMS, required_approvals: 3 });
    await run.decide(ann(), rejectWire('Fraud'));
    await run.decide(person('bob'), rejectWire('Too much'));
    await run.reassign(worker, ['group:finance']);
    const { items } = await host.store.listPauses(tenant, run.id, {}, { audience: 'guest' });
    expect(rejectorsIn(items[0].tool_calls)).toEqual([undefined, undefined]);
    await worker.ok('POST', `${run.path}/cancel`, {});
    expect(rejectorsIn((await run.audited(auditor)).tool_calls)).toEqual(['Ann@Example.com', undefined]);
    expect(await idsFound({ answered_by: 'ann@example.com' })).toEqual([run.pauseId]);
    expect(await idsFound({ answered_by: 'bob' })).toEqual([]);
  });

  test('that was stored without its person is credited by the votes, before and after the pause closes', async () => {
    const run = await waitingRun(worker, TERMS);
    const forget = () =>
      host.sql(`UPDATE runfeed.pauses SET answer = (answer::jsonb - 'rejectors')::text WHERE id = $1`, [
        run.pauseId,
      ]);
    await run.decide(ann(), rejectWire('Fraud'));
    await forget();
    expect((await run.audited(auditor)).tool_calls[0]).toMatchObject(BY_ANN);
    await run.decide(person('bob'));
    await forget();
    expect(rejectorsIn((await run.audited(auditor)).tool_calls)).toEqual(['Ann@Example.com', undefined]);
  });

  test("has the same columns as one person's rejection", async () => {
    await (await waitingRun(worker, { tool_calls: TERMS.tool_calls })).decide(ann(), rejectWire('Fraud'));
    expect(await exportAll(auditor)).toMatchObject([BY_ANN, { rejected_by: '' }]);
  });
});

describe('a search', () => {
  test("finds a quorum's earlier answers once each, and none that a reassignment dropped", async () => {
    const run = await waitingRun(worker, { required_approvals: 2 });
    await run.decide(person('Ann@Example.com'));
    expect(await idsFound({ answered_by: 'ANN@example.com' })).toEqual([run.pauseId]);
    await run.reassign(worker, ['user:bob', 'user:cy']);
    expect(await idsFound({ answered_by: 'ann@example.com' })).toEqual([]);
    await run.decide(person('bob'));
    await person('bob').ok('POST', `${run.path}/cancel`, {});
    expect(await idsFound({ answered_by: 'bob' })).toEqual([run.pauseId]);
    expect(await idsFound({ answered_by: 'Bob' })).toEqual([]);
  });

  test("takes no answer's own text for a person", async () => {
    const run = await waitingRun(worker, { kind: 'client_tool', tool_calls: [call('read')] });
    const results = [
      { call_id: 'read', success: true, result: { votes: [{ answered_by: 'cfo' }], odd: '\0' } },
    ];
    await worker.ok('POST', `${run.path}/tool-results`, { expected_pause_id: run.pauseId, results });
    expect(await idsFound({ answered_by: 'cfo' })).toEqual([]);
  });

  test('matches the tool names that the trail shows, and none that only an event has', async () => {
    const runId = await worker.startRun({ tools: [] });
    await worker.append(runId, { event_type: 'tool.started', data: { tool_name: 'undeclared' } });
    const pauseId = await worker.pause(runId, approval({ tool_calls: [call('refund'), call('email')] }));
    const reader = person('reader', { scopes: ['runs:read', 'runs:all'] });
    const [{ tool_calls }] = (await reader.ok('GET', `/runs/${runId}/pauses`)).items;
    for (const { name } of tool_calls) expect(await idsFound({ tool: name }, reader)).toEqual([pauseId]);
    for (const tool of ['undeclared', '<unknown_tool>']) expect(await idsFound({ tool }, reader)).toEqual([]);
  });

  test('follows a change of access, and forgets an erased run', async () => {
    const run = await waitingRun(worker, { tool_calls: [call('a'), call('b')], required_approvals: 2 });
    await run.decide(person('ann'));
    const mia = person('mia', { scopes: ['runs:read'] });
    expect(await idsFound({}, mia)).toEqual([]);
    await worker.ok('PUT', `${run.path}/access`, { owner_id: 'worker', shared_with: ['user:mia'] });
    expect(await idsFound({}, mia)).toEqual([run.pauseId]);
    await host.store.eraseRun(tenant, run.id);
    expect(await idsFound({})).toEqual([]);
    expect(await host.sql('SELECT FROM runfeed.pause_terms WHERE tenant = $1', [tenant])).toEqual([]);
  });

  test.each([
    ['outcome=Approved', 'outcome must be one of'],
    ['answered_after=yesterday', 'answered_after must be an ISO 8601 date'],
    [
      'answered_after=2027-02-01&answered_before=2027-01-01',
      'answered_after must be earlier than answered_before',
    ],
    ['format=xlsx', 'format must be one of'],
    ['format=csv&limit=5', 'cursor and limit do not apply to CSV'],
    [`cursor=${'a'.repeat(104)}`, 'cursor must be the next_cursor'],
    ['person=ann', 'person is not known here'],
  ])('refuses %s', async (query, detail) => {
    expect((await auditor.get(`/pauses?${query}`)).body).toMatchObject({
      status: 400,
      detail: expect.stringContaining(detail),
    });
  });
});

describe('the CSV', () => {
  test('is the same through the route, the client and the library, with a byte order mark and exact numbers', async () => {
    const runId = await worker.startRun();
    await worker.ok(
      'POST',
      `/runs/${runId}/pauses`,
      `{"kind":"approval","tool_calls":[{"id":"c1","name":"pay","params":{"id":1234567890123456789}},{"id":"c2","name":"pay","params":1234567890123456789}]}`,
    );
    const client = new RunfeedClient({ url: auditor.url, token: auditor.key });
    const bytes = Buffer.concat(await Array.fromAsync(await client.exportPauses({ tool: 'pay' })));
    const text = bytes.toString();
    expect([...bytes.subarray(0, 3)]).toEqual([0xef, 0xbb, 0xbf]);
    expect(readCsv(text).map((row) => row.params)).toEqual([
      '{"id":1234567890123456789}',
      "'1234567890123456789",
    ]);
    expect((await Array.fromAsync(await host.store.exportPauses(tenant))).join('')).toBe(text);
    expect((await client.searchPauses({ tool: 'pay' })).items).toMatchObject([{ run_id: runId }]);
    const { headers } = await auditor.get('/pauses?format=csv');
    expect([headers.get('content-type'), headers.get('content-disposition')]).toEqual([
      'text/csv; charset=utf-8',
      'attachment; filename="runfeed-audit.csv"',
    ]);
  });

  test('keeps text as text', async () => {
    const guarded = [
      '=1+1',
      ' +1',
      '-x',
      '@SUM(A1)',
      '\t=1',
      '\r\n=1',
      '＝1',
      "'tis",
      '007',
      '1234567890123456789',
      '1e5',
      '1/2',
      '2027-01-31',
      'MAR1',
      '9 pm',
      '$5',
      'TRUE',
      '#N/A',
    ];
    const plain = [
      'a,"b"\r\nc',
      'a\nb',
      'a;=1',
      'Øre 😀',
      '00u1abcXYZ',
      '2 orders',
      'may',
      '01b8d9c0-0000-7000-8000-000000000000',
    ];
    const reasons = [...guarded, ...plain];
    const run = await waitingRun(
      worker,
      { tool_calls: reasons.map((_, n) => call('=cmd', {}, `${n}`)) },
      { agent_name: '+agent' },
    );
    await run.decide(person('@ann', { name: '=Ann' }), {
      decisions: reasons.map((reason, n) => ({ call_id: `${n}`, approved: true, reason })),
    });
    const rows = await exportAll(auditor);
    expect(rows.map((row) => row.reason)).toEqual([...guarded.map((text) => `'${text}`), ...plain]);
    expect(rows[0]).toMatchObject({
      tool: "'=cmd",
      call_id: "'0",
      agent_name: "'+agent",
      answered_by: "'@ann",
      answered_by_name: "'=Ann",
      run_id: run.id,
    });
  });

  test('cuts a cell that a spreadsheet could not hold, and says so', async () => {
    await waitingRun(worker, { kind: 'input', question: `${'1'.repeat(40_000)},=1+1` });
    const [{ question }] = await exportAll(auditor);
    expect(question).toBe(`${'1'.repeat(32_000)} [cut: 40005 characters in all]`);
  });
});
