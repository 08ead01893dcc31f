import { setTimeout as sleep } from 'node:timers/promises';
import { useCleanup } from '../support/cleanup.js';
import { range, until } from '../support/until.js';
import { useLibrary } from './library.js';
import { LOOPBACK } from './receiver.js';

let allows;
let runAccess;
beforeEach(() => void (runAccess = () => ({ allows })));
const keep = useCleanup(afterEach);
const setUpKey = useLibrary({ ...LOOPBACK, runAccess: () => runAccess() });

async function setUp() {
  const made = await setUpKey();
  const { webhook_id } = await made.webhooks.create(made.principal, { url: made.receiver.url });
  await keep({ stop: () => made.webhooks.delete(made.principal, webhook_id) });
  return { ...made, webhook_id };
}

test.each([
  ['throws', () => JSON.parse('private')],
  ['never settles', () => new Promise(() => undefined)],
])('a run for which the rule %s costs only its own event a failed attempt', async (_, fail) => {
  const { host, webhooks, principal, webhook_id, receiver, start } = await setUp();
  allows = (run) => run.labels.team === 'blue' || fail();
  const broken = await start({ team: 'broken' });
  const runId = await start({ team: 'blue' });
  const attempt = await until(async () =>
    (await webhooks.listDeliveries(principal, webhook_id)).items.find(({ run_id }) => run_id === broken),
  );
  expect(attempt).toMatchObject({
    outcome: 'retrying',
    status_code: null,
    error: expect.stringContaining('runAccess'),
  });
  await receiver.got(1);
  expect(receiver.runIds()).toEqual([runId]);
  expect(host.errors).toContainEqual(expect.stringContaining(webhook_id));
  expect(JSON.stringify([attempt, host.errors])).not.toContain('private');

  allows = () => true;
  await until(() => receiver.runIds().includes(broken));
});

test('a slow rule is not left to judge a whole batch before the first of it is sent', async () => {
  const { receiver, start } = await setUp();
  const judged = [];
  const judgedSince = [];
  allows = ({ run_id }) => (judged.push(run_id), sleep(100, true));
  receiver.answer = (response, { json }) => {
    judgedSince.push(judged.length - 1 - judged.lastIndexOf(json.data.run.run_id));
    response.end();
  };
  await Promise.all(range(16).map(() => start({})));
  await receiver.got(16);
  // A count, since a busy machine stretches any time.
  expect(Math.max(...judgedSince)).toBeLessThan(8);
});

test('a rule that takes longer than a judgement holds still lets each event go', async () => {
  const { receiver, start } = await setUp();
  allows = () => sleep(550, true);
  await start({});
  await receiver.got(1);
});

test('a runAccess that never settles is logged, and asked again', async () => {
  const { host, webhook_id, receiver, start } = await setUp();
  runAccess = () => new Promise(() => undefined);
  await start({});
  await until(() => host.errors.some((line) => line.includes(webhook_id)));
  expect(receiver.connections).toBe(0);
  runAccess = () => ({});
  await receiver.got(1);
});
