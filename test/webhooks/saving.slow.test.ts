import { jest } from '@jest/globals';
import { Database } from '../../src/database/database.js';
import { UnavailableError } from '../../src/domain/errors.js';
import { RunStore } from '../../src/store/run-store.js';
import { WebhookPurge } from '../../src/webhooks/delivery/purge.js';
import { useCleanup } from '../support/cleanup.js';
import { useService } from '../support/service.js';
import { until } from '../support/until.js';
import { answering, createWebhook, LOOPBACK, newTenant, startReceiver } from './receiver.js';

const service = useService(LOOPBACK);
const keep = useCleanup(afterEach);
afterEach(() => void jest.restoreAllMocks());

const SAVE = /saves = saves \+ 1/;
const FIND_ERASED = /saved \(id\)/;
const HURRY = /SET due_at = now\(\)/;
const RENEW = /INSERT INTO runfeed\.webhook_leases/;

/** Fails these statements as an outage would, until `end`. */
function failing(pattern) {
  const database = service.app.get(Database);
  const rows = database.rows.bind(database);
  let count = 0;
  const spy = jest.spyOn(database, 'rows').mockImplementation((statement) => {
    if (!pattern.test(statement.text)) return rows(statement);
    count++;
    return Promise.reject(new UnavailableError());
  });
  return { happened: () => until(() => count > 0), end: () => spy.mockRestore() };
}

async function setUp(request?) {
  const [tenant, receiver] = [await newTenant(service), await keep(startReceiver())];
  const webhook = await keep(createWebhook(tenant.manager, receiver, request));
  const sql = (text) => service.sql(text, [webhook.webhook_id]);
  /** Ends its sender with all that it had in memory, as a crash would. Gives the way to start another. */
  const loseSender = async (changes = '') => {
    const metrics = () => service.root.metric('runfeed_webhooks');
    await sql(`UPDATE runfeed.webhooks SET disabled_at = now() WHERE id = $1`);
    await until(async () => (await metrics()) === 0);
    return () =>
      sql(`UPDATE runfeed.webhooks SET disabled_at = NULL, lease_id = NULL ${changes} WHERE id = $1`);
  };
  return { ...tenant, receiver, webhook, sql, loseSender };
}

test('a save that fails is made again, and nothing is sent twice', async () => {
  const { worker, receiver, webhook } = await setUp();
  const outage = failing(SAVE);
  const runIds = [await worker.startRun()];
  await outage.happened();
  runIds.push(await worker.startRun());
  await receiver.got(2);
  outage.end();
  expect(await webhook.logged(2)).toHaveLength(2);
  expect(receiver.runIds()).toEqual(runIds);
  expect(service.logs.join()).toContain(`webhook ${webhook.webhook_id} failed`);
});

describe('the attempt of a run that was erased during its save is removed', () => {
  /** Leaves what such an erasure does: it could not see the attempt. */
  async function raceErasure(status = 204) {
    const made = await setUp();
    made.receiver.answer = answering(status);
    const outage = failing(FIND_ERASED);
    await made.worker.startRun();
    await made.webhook.logged(1);
    await outage.happened();
    await made.sql(
      'DELETE FROM runfeed.runs WHERE id IN (SELECT run_id FROM runfeed.webhook_attempts WHERE webhook_id = $1)',
    );
    return { ...made, outage, isRemoved: async () => (await made.webhook.deliveries()).length === 0 };
  }

  test('though the first try fails', async () => {
    const { outage, isRemoved } = await raceErasure();
    outage.end();
    await until(isRemoved);
  });

  test('by the next sender', async () => {
    const { outage, isRemoved, loseSender } = await raceErasure();
    const restart = await loseSender();
    outage.end();
    await restart();
    await until(isRemoved);
  });

  test('though that attempt disabled the webhook', async () => {
    const { outage, isRemoved } = await raceErasure(410);
    outage.end();
    await service.app.get(WebhookPurge).run();
    expect(await isRemoved()).toBe(true);
  });
});

describe('once a receiver is back', () => {
  async function leaveDown(retries) {
    const made = await setUp();
    const restart = await made.loseSender(', failures = 100');
    await restart();
    await made.sql(`
      INSERT INTO runfeed.webhook_retries (webhook_id, position, id, run_id, attempts, due_at, give_up_at)
      SELECT $1, 1000000 + n, gen_random_uuid(), gen_random_uuid(), 8, now() + interval '6 hours', now() + interval '1 day'
      FROM generate_series(1, ${retries}) n`);
    const late =
      "SELECT FROM runfeed.webhook_retries WHERE webhook_id = $1 AND due_at > now() + interval '1 hour' LIMIT 1";
    return { ...made, areAllDue: async () => (await made.sql(late)).length === 0 };
  }

  test('all of its retries are brought forward, however many', async () => {
    const { worker, areAllDue } = await leaveDown(10_050);
    await worker.startRun();
    await until(areAllDue);
  });

  test('they are brought forward even if its sender is lost first', async () => {
    const { worker, areAllDue, loseSender } = await leaveDown(3);
    const outage = failing(HURRY);
    await worker.startRun();
    await outage.happened();
    const restart = await loseSender();
    outage.end();
    await restart();
    await until(areAllDue);
  });
});

test('after an outage, a position that was scanned and then given to another event is sent', async () => {
  const { worker, receiver } = await setUp({ event_types: ['run.completed'] });
  const scans = jest.spyOn(service.app.get(RunStore), 'scanActivity');
  const runId = await worker.startRun();
  await until(() => scans.mock.results.length > 0);
  await scans.mock.results[0].value;

  const outage = failing(RENEW);
  await outage.happened();
  // What a failover that lost the entry leaves, once the log has grown as long again.
  await service.sql("UPDATE runfeed.activity SET event_type = 'run.completed' WHERE run_id = $1", [runId]);
  outage.end();
  await receiver.got(1);
  expect(receiver.runIds()).toEqual([runId]);
});
