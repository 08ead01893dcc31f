import { jest } from '@jest/globals';
import { randomUUID } from 'node:crypto';
import { Database } from '../../src/database/database.js';
import { RunStore } from '../../src/index.js';
import { claimRun } from '../../src/claims/rules/claim-transitions.js';
import { setAccess } from '../../src/runs/rules/run-transitions.js';
import { RunTransactions } from '../../src/store/writes/run-transactions.js';
import { approval, delta, outcome } from '../support/api.js';
import { useService } from '../support/service.js';
import { range } from '../support/until.js';

const service = useService();

test('a claim from a queue and a change of access that meet in one statement both take effect', async () => {
  const worker = await service.root.issue();
  const runId = await worker.startRun();
  await worker.approve(runId, await worker.pause(runId));
  const [transactions, target] = [service.app.get(RunTransactions), { tenant: 'acme', runId }];
  const access = { owner_id: 'owner', shared_with: ['user:colleague'] };
  await Promise.all([
    transactions.changeIfFree(target, (run) => claimRun(run, randomUUID(), {})),
    transactions.change(target, (run) => setAccess(run, access, undefined)),
  ]);
  expect(await worker.ok('GET', `/runs/${runId}`)).toMatchObject({ status: 'running', ...access });
  expect((await worker.history(runId)).map((event) => event.sequence_index)).toEqual(range(4));
});

describe('a run that was just saved', () => {
  const as = { actor: { subject: 'worker' } };

  test('is changed again without a read, after appends too', async () => {
    const worker = await service.root.issue();
    const rows = jest.spyOn(service.app.get(Database), 'rows');
    const runId = await worker.startRun();
    await worker.append(runId, delta('x'));
    await worker.approve(runId, await worker.pause(runId));
    await worker.claim(runId);
    await worker.finish(runId);
    expect(rows.mock.calls.filter(([{ text }]) => text.includes('xmin'))).toEqual([]);
    rows.mockRestore();
    expect((await worker.history(runId)).map((event) => event.sequence_index)).toEqual(range(6));
  });

  test('is read again if someone else has changed it, whether or not that forbids the change', async () => {
    const worker = await service.root.issue();
    const [appended, cancelled] = [await worker.startRun(), await worker.startRun()];
    await service.sql(`INSERT INTO runfeed.event_chunks VALUES ($1, 1, 1, now(), NULL, E'note\\t\\t{}')`, [
      appended,
    ]);
    await service.sql('UPDATE runfeed.runs SET cancel_requested = true WHERE id = $1', [cancelled]);
    expect((await worker.finish(appended)).last_sequence_index).toBe(2);
    expect(outcome(await worker.post(`/runs/${cancelled}/pauses`, approval()))).toBe('409 cancel_requested');
  });

  test("is not changed by what a library's caller does to its objects", async () => {
    const store = service.app.get(RunStore);
    const start = { agent_name: 'billing', labels: { team: 'a' } };
    const { run } = await store.createRun('acme', start, as);
    start.labels.team = run.labels.team = 'b';
    run.shared_with.push('user:stranger');
    const request = approval({ checkpoint: { step: 1 } });
    const pause = await store.pause('acme', run.run_id, request, as);
    request.tool_calls[0].params.amount =
      pause.pending_tool_calls[0].params.amount =
      request.checkpoint.step =
        9;
    await store.submitApproval('acme', run.run_id, { expected_pause_id: pause.pause_id, approved: true }, as);
    expect(await store.claim('acme', run.run_id, {}, as)).toMatchObject({
      run: { labels: { team: 'a' }, shared_with: [] },
      pause: { checkpoint: { step: 1 }, tool_calls: [{ params: { amount: 40 } }] },
    });
  });
});
