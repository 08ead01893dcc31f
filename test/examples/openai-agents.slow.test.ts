import { RunfeedClient, SCOPES } from '../../src/client/index.js';
import { usePrograms } from '../client/programs.js';
import { collect } from '../client/setup.js';
import { useService } from '../support/service.js';

const service = useService();
const start = usePrograms();
const REFUND = { order_id: 'A-1042', amount_cents: 4900 };
const EDITED = { ...REFUND, amount_cents: 1250 };

test.each([
  ['an approval', { approved: true }, 'I have refunded $49.00.', [REFUND]],
  ['an edit', { approved: true, params: EDITED }, 'I have refunded $12.50.', [EDITED]],
  ['a rejection', { approved: false }, 'I could not make the refund.', []],
])(
  'the OpenAI Agents example refuses an edit that does not fit, and then honours %s',
  async (_, decision, output, refunds) => {
    const { key } = await service.root.issue({ subject: 'support-lead', scopes: [...SCOPES] });
    const client = new RunfeedClient({ url: service.url, token: key });
    const worker = start(process.execPath, ['examples/openai-agents/worker.js'], {
      RUNFEED_URL: service.url,
      RUNFEED_KEY: key,
    });
    const input = 'I was charged twice for order A-1042.';
    const { run_id } = await client.createRun({ agent_name: 'support-desk', queued: true, input });
    for await (const { event_type } of client.follow(run_id)) if (event_type === 'run.paused') break;
    const pause = await client.getPending(run_id);
    expect(pause.pending_tool_calls).toMatchObject([{ name: 'refund_order', params: REFUND }]);
    const decide = (made) =>
      client.decide(run_id, {
        expected_pause_id: pause.pause_id,
        decisions: [{ call_id: pause.pending_tool_calls[0].id, ...made }],
      });
    await expect(decide({ approved: true, params: { ...REFUND, amount_cents: '1' } })).rejects.toThrow(
      'amount_cents',
    );
    await decide(decision);
    expect(await client.waitForResult(run_id)).toMatchObject({ status: 'success', output });

    const log = await collect(client.follow(run_id));
    expect(
      log.filter(({ event_type }) => event_type === 'tool.completed').map(({ data }) => data),
    ).toMatchObject([
      { tool_name: 'lookup_order', success: true },
      ...(decision.approved ? [{ tool_name: 'refund_order', success: true }] : []),
    ]);
    expect(JSON.stringify(log)).not.toContain('buyer@example.com');
    worker.child.kill();
    const printed = refunds.map((refund) => `refund_order ${JSON.stringify(refund)}\n`).join('');
    expect(await worker.ended).toEqual({ code: 0, output: printed });
  },
);
