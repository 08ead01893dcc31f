import { randomUUID } from 'node:crypto';
import { claimRun } from '../../src/pauses/rules/pause-transitions.js';
import { setAccess } from '../../src/runs/rules/run-transitions.js';
import { RunTransactions } from '../../src/store/writes/run-transactions.js';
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
    transactions.changeIfFree(target, (run) => claimRun(run, randomUUID(), undefined)),
    transactions.change(target, (run) => setAccess(run, access, undefined)),
  ]);
  expect(await worker.ok('GET', `/runs/${runId}`)).toMatchObject({ status: 'running', ...access });
  expect((await worker.history(runId)).map((event) => event.sequence_index)).toEqual(range(4));
});
