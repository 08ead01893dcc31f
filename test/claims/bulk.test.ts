import { randomUUID } from 'node:crypto';
import { approval, outcome } from '../support/api.js';
import { useService } from '../support/service.js';
import { range, until } from '../support/until.js';

const service = useService();
let agent_name, starter, worker;

beforeEach(async () => {
  agent_name = randomUUID();
  starter = await service.root.issue({ subject: 'checkout', scopes: ['runs:start'] });
  worker = await service.root.issue({ subject: 'fleet', groups: [`agent:${agent_name}`] });
});

const bulk = async (api, route, body) => (await api.ok('POST', `/bulk/${route}`, body))?.results;
const outcomes = (results) => results.map(({ answer, problem }) => problem?.code ?? (answer ? 'ok' : 'none'));
const start = (request) => ({ agent_name, queued: true, ...request });
const queue = (request) => starter.startRun(start(request));
const newKeys = (count) => range(count).map(() => randomUUID());
const claims = (idempotency_keys, terms) =>
  bulk(worker, 'claims', { agent_name, resumable: true, idempotency_keys, ...terms });
const claimed = async (request) => (await queue(request), (await claims(newKeys(1)))[0].answer);
const ending = ({ run, claim_id }, more) => ({ run_id: run.run_id, claim_id, status: 'success', ...more });

describe('starts', () => {
  test('succeed or fail each by itself, and a request_id gives its run again', async () => {
    const results = await bulk(starter, 'starts', {
      starts: [
        start({ request_id: 'a' }),
        start({ max_attempts: 0 }),
        start({ queued: false }),
        'no object',
        start({ tenant_id: 'globex' }),
        start({ parent_run_id: await (await service.root.issue()).startRun() }),
        start({ request_id: 'a' }),
        start({ request_id: 'a', input: 'another' }),
      ],
    });
    expect(outcomes(results)).toEqual([
      ...['ok', 'invalid_argument', 'invalid_argument', 'invalid_argument'],
      ...['forbidden', 'run_not_found', 'ok', 'idempotency_conflict'],
    ]);
    expect(results[1].problem.detail).toContain('max_attempts');
    const again = await starter.ok('POST', '/runs', start({ request_id: 'a' }));
    expect([results[0].answer, results[6].answer]).toEqual([again, again]);
    expect((await worker.ok('GET', '/runs')).items).toHaveLength(1);
  });

  test('are claimed in their order', async () => {
    await bulk(starter, 'starts', { starts: range(20).map((input) => start({ input })) });
    const inputs = [];
    while (inputs.length < 20) inputs.push((await claims(newKeys(1)))[0].answer.input);
    expect(inputs).toEqual(range(20));
  });
});

describe('claims', () => {
  test('win a run each, and the same keys get the same claims on either route', async () => {
    const [runIds, keys] = [[await queue(), await queue()], newKeys(3)];
    const results = await claims(keys, { wait_s: 25 });
    expect(outcomes(results).sort()).toEqual(['none', 'ok', 'ok']);
    expect(results.flatMap(({ answer }) => answer?.run.run_id ?? []).sort()).toEqual(runIds);

    expect(await claims(keys, { wait_s: 25 })).toEqual(results);
    const at = outcomes(results).indexOf('ok');
    const headers = { 'idempotency-key': keys[at] };
    expect(await worker.ok('POST', '/claims', { agent_name, resumable: true }, headers)).toEqual(
      results[at].answer,
    );
  });

  test('wait until the first of them wins', async () => {
    expect(await claims(newKeys(2))).toBeUndefined();
    const waiting = claims(newKeys(3), { wait_s: 25 });
    await until(async () => (await service.root.metric('runfeed_waiting_claims')) === 3);
    await queue();
    expect(outcomes(await waiting).sort()).toEqual(['none', 'none', 'ok']);
    expect(await service.root.metric('runfeed_waiting_claims')).toBe(0);
  });

  test('that are repeated while another run waits leave that one alone', async () => {
    await queue();
    const keys = newKeys(2);
    const first = await claims(keys, { wait_s: 25 });
    const [won, next] = [outcomes(first).indexOf('ok'), await queue()];
    expect(await claims([keys[won]], { wait_s: 25 })).toEqual([first[won]]);
    expect((await claims(newKeys(1), { wait_s: 25 }))[0].answer.run.run_id).toBe(next);
  });

  test('do not get a run that was taken from their reach while it was queued', async () => {
    const owner = await service.root.issue();
    const runId = await owner.startRun({ agent_name, shared_with: ['user:fleet'] });
    const pauseId = await owner.pause(runId);
    await claims(newKeys(1), { wait_s: 0.01 });
    await owner.approve(runId, pauseId);
    await owner.ok('PUT', `/runs/${runId}/access`, { owner_id: 'owner', shared_with: [] });
    expect(await claims(newKeys(1), { wait_s: 0.01 })).toBeUndefined();
  });

  test('whose answers do not fit together are told so, and hold all the same', async () => {
    for (const at of range(5)) await queue({ input: `${at}`.repeat(1_000_000) });
    const keys = newKeys(5);
    const results = await claims(keys);
    expect(outcomes(results).sort()).toEqual(['ok', 'ok', 'ok', 'ok', 'too_large']);
    const headers = { 'idempotency-key': keys[outcomes(results).indexOf('too_large')] };
    const last = await worker.ok('POST', '/claims', { agent_name, resumable: true }, headers);
    const firsts = [last, ...results.flatMap(({ answer }) => answer ?? [])].map(({ input }) => input[0]);
    expect(firsts.sort().join('')).toBe('01234');
  });
});

test('finishes are each fenced and checked for access, and a key repeats on either route', async () => {
  const [one, two, three] = [await claimed(), await claimed(), await claimed()];
  const stranger = await service.root.issue({ subject: 'stranger' });
  const others = await stranger.ok('POST', '/runs', { agent_name });
  const first = ending(one, { output: 1, idempotency_key: 'k' });
  const results = await bulk(worker, 'finishes', {
    finishes: [
      first,
      ending(two, { claim_id: three.claim_id }),
      ending(two, { claim_id: undefined }),
      ending(two, { status: 'done' }),
      ending(two, { run_id: 'two' }),
      null,
      ending({ run: others, claim_id: others.claim_id }),
      ending(three, { status: 'error', idempotency_key: null }),
    ],
  });
  expect(outcomes(results)).toEqual([
    ...['ok', 'claim_lost', 'invalid_argument', 'invalid_argument', 'invalid_argument', 'invalid_argument'],
    ...['run_not_found', 'ok'],
  ]);
  expect((await worker.ok('GET', `/runs/${two.run.run_id}`)).status).toBe('running');

  const headers = { 'idempotency-key': 'k', 'runfeed-claim': one.claim_id };
  const path = `/runs/${one.run.run_id}/finish`;
  expect(await worker.ok('POST', path, { status: 'success', output: 1 }, headers)).toEqual(results[0].answer);
  expect(await bulk(worker, 'finishes', { finishes: [first] })).toEqual([results[0]]);
});

test('a guest finishes nothing and reads no result', async () => {
  const claim = await claimed();
  const { run_id } = claim.run;
  await worker.pause(run_id, approval({ approvers: ['user:guest'] }));
  const guest = await service.root.issue({ subject: 'guest', scopes: ['runs:write', 'runs:payloads'] });
  expect(outcomes(await bulk(guest, 'finishes', { finishes: [ending(claim)] }))).toEqual(['forbidden']);
  expect(outcomes(await bulk(guest, 'results', { run_ids: [run_id] }))).toEqual(['forbidden']);
});

describe('results', () => {
  test('come as soon as one run has ended, with the error only for runs:payloads', async () => {
    const [slow, quick] = [await claimed(), await claimed()];
    const run_ids = [slow.run.run_id, quick.run.run_id];
    expect(await bulk(starter, 'results', { run_ids })).toBeUndefined();
    const waiting = bulk(starter, 'results', { run_ids, wait_s: 25 });
    await until(async () => (await service.root.metric('runfeed_waiting_results')) === 2);
    await worker.finish(quick.run.run_id, { status: 'error', output: 'half', error: 'secret' });

    const answer = { status: 'error', output: 'half', failure_reason: null };
    expect(await waiting).toEqual([{}, { answer }]);
    expect(await bulk(service.root, 'results', { run_ids })).toEqual([
      {},
      { answer: { ...answer, error: 'secret' } },
    ]);
  });

  test('are only for whoever started the run', async () => {
    const { run_id } = (await claimed()).run;
    await worker.finish(run_id, { output: 'secret' });
    const neighbour = await service.root.issue({ subject: 'checkout', tenant_id: 'globex' });
    expect(outcomes(await bulk(worker, 'results', { run_ids: [run_id] }))).toEqual(['forbidden']);
    const unknown = await bulk(neighbour, 'results', { run_ids: [run_id, randomUUID()] });
    expect(outcomes(unknown)).toEqual(['run_not_found', 'run_not_found']);
    expect(unknown[0]).toEqual(unknown[1]);
  });

  test('are not given to one who lost the run while waiting', async () => {
    const { run_id } = (await claimed({ shared_with: ['user:auditor'] })).run;
    const auditor = await service.root.issue({ subject: 'auditor', scopes: ['runs:payloads'] });
    const waiting = bulk(auditor, 'results', { run_ids: [run_id], wait_s: 25 });
    await until(() => service.root.metric('runfeed_waiting_results'));
    await service.root.ok('PUT', `/runs/${run_id}/access`, { owner_id: 'checkout', shared_with: [] });
    await worker.finish(run_id, { output: 'secret' });
    expect(outcomes(await waiting)).toEqual(['run_not_found']);
  });
});

test.each([
  ['starts', { starts: [] }, 'starts'],
  ['finishes', { finishes: range(101) }, 'finishes'],
  ['results', { run_ids: ['one'] }, 'run_ids'],
  ['claims', { agent_name: 'a', idempotency_keys: ['k', 'k'] }, 'idempotency_keys'],
])('a bad list of %s is refused whole', async (route, body, field) => {
  const response = await worker.post(`/bulk/${route}`, body);
  expect(outcome(response)).toBe('400 invalid_argument');
  expect(response.body.detail).toContain(field);
});
