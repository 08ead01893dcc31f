import { randomUUID } from 'node:crypto';
import { UNSCOPED } from '../../src/domain/tenant-scope.js';
import { RunStore } from '../../src/store/run-store.js';
import { WebhookPurge } from '../../src/webhooks/delivery/purge.js';
import { useCleanup } from '../support/cleanup.js';
import { useService } from '../support/service.js';
import { watchStatements } from '../support/statements.js';
import { range, until } from '../support/until.js';
import { answering, createWebhook, LOOPBACK, newTenant, startReceiver } from './receiver.js';

const service = useService(LOOPBACK);
const keep = useCleanup(afterEach);
const { statementsOf, rowsTouched } = watchStatements(service);

async function setUp(answer, manager?) {
  const [tenant, receiver] = [await newTenant(service, manager), await keep(startReceiver(answer))];
  const webhook = await keep(createWebhook(tenant.manager, receiver));
  const rowsIn = (table) =>
    service.sql(`SELECT * FROM runfeed.${table} WHERE webhook_id = $1`, [webhook.webhook_id]);
  const startRuns = (count) =>
    Promise.all(
      range(count).map(async () => {
        const options = { actor: { subject: 'owner' } };
        const store = service.app.get(RunStore);
        return (await store.createRun(tenant.tenant_id, { agent_name: 'billing' }, options)).run.run_id;
      }),
    );
  return { ...tenant, receiver, webhook, rowsIn, startRuns };
}

/** As if this long had passed for its retries. */
const skipAhead = ({ webhook_id }, time) =>
  service.sql(
    'UPDATE runfeed.webhook_retries SET due_at = due_at - $2::interval, give_up_at = give_up_at - $2::interval WHERE webhook_id = $1',
    [webhook_id, time],
  );

/** An answer that waits for `release`. */
function holding() {
  const held = [];
  return {
    answer: (response) => held.push(response),
    release: (receiver, status) => held.forEach((receiver.answer = answering(status))),
  };
}

test('a failure is retried within 10 s, then later and later, and given up after three days', async () => {
  const { worker, receiver, webhook, rowsIn } = await setUp(answering(503));
  await worker.startRun();
  const [first, second] = await receiver.got(2);
  expect(second.at - first.at).toBeLessThan(10_000);
  expect(second.headers['webhook-id']).toBe(first.headers['webhook-id']);
  expect(Number(second.headers['webhook-timestamp'])).toBeGreaterThan(
    Number(first.headers['webhook-timestamp']),
  );

  await webhook.logged(2);
  await skipAhead(webhook, '71 hours');
  const [third] = await webhook.logged(3);
  expect(third).toMatchObject({ attempt: 3, outcome: 'retrying', status_code: 503 });
  expect(Date.parse(third.next_attempt_at) - Date.parse(third.attempted_at)).toBeGreaterThan(59_000);
  await skipAhead(webhook, '1 hour');
  expect((await webhook.logged(4))[0]).toMatchObject({
    attempt: 4,
    outcome: 'failed',
    next_attempt_at: null,
  });
  expect(await rowsIn('webhook_retries')).toEqual([]);
});

test('reach is judged again for a retry, and for an event that waited behind a slow receiver', async () => {
  const { answer, release } = holding();
  const { worker, receiver, rowsIn, webhook } = await setUp(answer, { subject: 'auditor' });
  const runIds = await Promise.all(range(40).map(() => worker.startRun({ shared_with: ['user:auditor'] })));
  await receiver.got(32);
  const [retried] = receiver.runIds();
  const [waiting] = runIds.filter((id) => !receiver.runIds().includes(id));
  for (const id of [retried, waiting])
    await worker.ok('PUT', `/runs/${id}/access`, { owner_id: 'owner', shared_with: [] });
  const judgementsEndAt = Date.now() + 600;
  await until(() => Date.now() > judgementsEndAt);

  release(receiver, 500);
  await receiver.got(39);
  receiver.answer = answering(200);
  await webhook.logged(39);
  await until(async () => (await rowsIn('webhook_retries')).length === 0);
  expect(receiver.runIds().filter((id) => [retried, waiting].includes(id))).toEqual([retried]);
  expect(new Set(receiver.runIds()).size).toBe(39);
});

test('erasing a run erases its attempts and retries, even of an attempt that is under way', async () => {
  const { worker, receiver, webhook, rowsIn } = await setUp(answering(500));
  const logged = await worker.startRun();
  await webhook.logged(1);
  const { answer, release } = holding();
  receiver.answer = answer;
  const [underWay, kept] = [await worker.startRun(), await worker.startRun()];
  await until(() => [underWay, kept].every((id) => receiver.runIds().includes(id)));
  for (const id of [logged, underWay]) await service.root.ok('DELETE', `/runs/${id}`);
  expect([await webhook.deliveries(), await rowsIn('webhook_retries')]).toEqual([[], []]);

  release(receiver, 500);
  const attempts = await webhook.logged(2);
  expect([...attempts, ...(await rowsIn('webhook_retries'))].map(({ run_id }) => run_id)).toEqual([
    kept,
    kept,
    kept,
  ]);
});

test('a receiver that hangs holds a bounded number of connections, and delays no other', async () => {
  const { answer, release } = holding();
  const { manager, receiver, startRuns } = await setUp(answer);
  const healthy = await keep(startReceiver());
  await keep(createWebhook(manager, healthy));
  await startRuns(100);
  await Promise.all([healthy.got(100), receiver.got(32)]);
  expect(receiver.connections).toBe(32);
  release(receiver, 200);
  await receiver.got(100);
});

test('a receiver that hangs delays no write', async () => {
  const { answer, release } = holding();
  const { worker, receiver, webhook, startRuns } = await setUp(answer);
  await startRuns(40);
  await receiver.got(32);
  const [runId] = receiver.runIds();
  await worker.approve(runId, await worker.pause(runId));
  await worker.claim(runId);
  await worker.finish(runId);
  await worker.startRun();
  // Had a write waited for an attempt, that one would have timed out, and made room for another.
  expect([receiver.requests.length, await webhook.deliveries()]).toEqual([32, []]);
  release(receiver, 200);
});

test('a receiver that is down is spared the backlog, and gets all of it once it is back', async () => {
  const { manager, receiver, webhook, startRuns } = await setUp(answering(502));
  const runIds = await startRuns(400);
  await until(async () => (await manager.ok('GET', '/webhooks')).items[0].consecutive_failures >= 100);
  await until(async () => (await webhook.deliveries()).some(({ attempt }) => attempt === 2));
  expect(new Set(receiver.runIds()).size).toBeLessThan(140);
  await skipAhead(webhook, '-6 hours');

  const accepted = new Set();
  receiver.answer = (response, { json }) => (accepted.add(json.data.run.run_id), response.end());
  await until(() => accepted.size === runIds.length, 40_000);
  await until(async () => (await manager.ok('GET', '/webhooks')).items[0].consecutive_failures === 0);
});

test('a burst shares its reads, commits and connections, and only the latest attempts are kept', async () => {
  const { manager, receiver, webhook, rowsIn, startRuns, tenant_id } = await setUp(answering(200));
  const statements = await statementsOf(/runfeed\.webhook_attempts|wanted \(position\)/, async () => {
    await startRuns(1_200);
    const lastAttempt = 'SELECT FROM runfeed.webhooks WHERE id = $1 AND last_attempt = 1200';
    await until(async () => (await service.sql(lastAttempt, [webhook.webhook_id])).length > 0, 50_000);
  });
  expect(new Set(receiver.runIds()).size).toBe(1_200);
  expect(statements.length).toBeLessThan(300);
  expect(receiver.connections).toBeLessThan(100);
  const numbers = (await rowsIn('webhook_attempts')).map(({ number }) => Number(number));
  expect(numbers.sort((one, other) => one - other)).toEqual(range(1_000, 201));

  const first = await manager.ok('GET', `${webhook.path}/deliveries?limit=600`);
  const rest = await manager.ok('GET', `${webhook.path}/deliveries?limit=600&cursor=${first.next_cursor}`);
  expect([...first.items, ...rest.items]).toEqual(await webhook.deliveries());

  await service.sql('ANALYZE');
  const store = service.app.get(RunStore);
  const { position } = await store.getActivityHead(UNSCOPED);
  const [read] = await statementsOf(/wanted \(position\)/, () =>
    store.readNotices(tenant_id, range(10, position - 9)),
  );
  expect(read.result).toHaveLength(10);
  expect(await rowsTouched(read)).toBeLessThan(100);
});

test('pauses too large for one read all arrive', async () => {
  const { worker, receiver, startRuns } = await setUp(answering(200));
  const runIds = await startRuns(6);
  const tool_calls = [{ id: randomUUID(), name: 'upload', params: { text: 'x'.repeat(400_000) } }];
  await Promise.all(runIds.map((id) => worker.pause(id, { kind: 'approval', tool_calls })));
  const pauses = (await receiver.got(12)).filter(({ json }) => json.type === 'run.paused');
  expect(pauses.map(({ json }) => json.data.pause.run_id).sort()).toEqual(runIds.sort());
});

test("a revoked key's webhook is removed with its secret, retries and attempts", async () => {
  const { manager, worker, webhook, rowsIn } = await setUp(answering(500));
  await worker.startRun();
  await webhook.logged(1);
  await service.root.ok('DELETE', `/keys/${manager.keyId}`);
  await until(async () => {
    await service.app.get(WebhookPurge).run();
    return (
      (await service.sql('SELECT FROM runfeed.webhooks WHERE id = $1', [webhook.webhook_id])).length === 0
    );
  });
  expect([await rowsIn('webhook_retries'), await rowsIn('webhook_attempts')]).toEqual([[], []]);
});
