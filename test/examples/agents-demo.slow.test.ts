import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { type InboxItem, PAUSE_KINDS, RunfeedClient } from '../../src/client/index.js';
import { usePrograms } from '../client/programs.js';
import { until } from '../support/until.js';
import { expectHistory } from './demo-history.js';

const startProgram = usePrograms();
const folder = mkdtempSync(join(tmpdir(), 'runfeed-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

const startDemo = (PORT: string) =>
  startProgram(process.execPath, ['examples/demo/main.js'], { PORT, TMPDIR: folder, WORD_DELAY_MS: '10' });

function answer(client: RunfeedClient, { pause }: InboxItem) {
  const { run_id, pause_id: expected_pause_id, pending_tool_calls: calls } = pause;
  switch (pause.kind) {
    case 'approval':
      return client.decide(run_id, { expected_pause_id, approved: !calls[0]!.args_hidden });
    case 'input':
      return client.sendInput(run_id, {
        expected_pause_id,
        ...(pause.schema
          ? { value: { day: '2030-05-06', people: 8, layout: 'rows' } }
          : { text: pause.options![0]! }),
      });
    case 'client_tool':
      return client.sendToolResults(run_id, {
        expected_pause_id,
        results: [{ call_id: calls[0]!.id, success: true }],
      });
    case 'paused':
      return client.resume(run_id, { expected_pause_id });
  }
}

test('the demo shows a live run and a full inbox, outlasts its worker, answers the help desk, and leaves nothing behind', async () => {
  const startedAt = new Date();
  const demo = startDemo('0');
  const url = await demo.printed(/(http:\S+)\/console/);
  const client = new RunfeedClient({ url, token: await demo.printed(/Demo key +(\S+)\n/) });
  const colleague = new RunfeedClient({ url, token: await demo.printed(/Second key +(\S+)\n/) });
  const authorization = await demo.printed(/curl -N -H 'Authorization: (.+?)'/);
  const feed = await fetch(await demo.printed(/curl -N .* (\S+)\n/), { headers: { authorization } });
  const frames = text(feed.body!);

  const inbox = await until(async () => {
    const { items } = await client.listPending();
    return items.length === 9 && items;
  });
  const pauses = inbox.map(({ pause }) => pause);
  const calls = pauses.flatMap((pause) => pause.pending_tool_calls);
  expect(new Set(pauses.map(({ kind }) => kind))).toEqual(new Set(PAUSE_KINDS));
  expect(new Set(inbox.map(({ run }) => run.tenant_id)).size).toBe(3);
  expect(pauses.some((pause) => pause.expires_at)).toBe(true);
  expect(pauses.some((pause) => pause.schema)).toBe(true);
  expect(pauses.some((pause) => pause.required_approvals === 2 && pause.escalates_at)).toBe(true);
  expect(calls.some((call) => call.args_hidden)).toBe(true);
  expect(calls.some((call) => call.editable)).toBe(true);

  process.kill(Number(await demo.printed(/worker is process (\d+)/)), 'SIGKILL');
  const successor = Number(await demo.printed(/worker is process[^]+worker is process (\d+)/));
  const runId = await demo.printed(/run_id +(\S+)\n/);
  await client.decide(runId, JSON.parse(await demo.printed(/body +(.+)\n/)));
  expect(await frames).toContain('I have refunded $49.00.');
  expect(await frames).not.toContain('buyer@example.com');
  expect(await demo.printed(/help desk got its result: (.+)\n/)).toBe('success: I have refunded $49.00.');
  expect(await client.getRun(runId)).toMatchObject({ created_by: 'help-desk', attempt: 1 });

  for (const item of inbox.filter(({ run }) => run.run_id !== runId)) {
    const { status } = await answer(client, item);
    if (item.pause.required_approvals === 2) {
      expect(status).toBe('waiting_approval');
      await answer(colleague, item);
    }
    let last;
    for await (last of client.follow(item.run.run_id));
    expect(last!.data.status).toBe('success');
  }

  await expectHistory(client, startedAt);

  demo.child.kill('SIGINT');
  const { code, output } = await demo.ended;
  expect(code).toBe(0);
  expect(output.match(/refund_order .*/g)).toEqual([
    'refund_order {"order_id":"A-1042","amount_cents":4900}',
  ]);
  expect(() => process.kill(successor, 0)).toThrow('ESRCH');
  await expect(fetch(`${url}/health`)).rejects.toThrow();
  expect(readdirSync(folder)).toEqual([]);
}, 120_000);

test('the demo says what to do when its port is taken', async () => {
  const occupant = createServer().listen(0, '127.0.0.1');
  await once(occupant, 'listening');
  const ended = await startDemo(`${(occupant.address() as AddressInfo).port}`).ended;
  occupant.close();
  expect(ended).toEqual({ code: 1, output: expect.stringContaining('Set PORT') });
  expect(readdirSync(folder)).toEqual([]);
});
