import { RunfeedClient } from '../../src/client/index.js';
import { usePrograms } from '../client/programs.js';
import { collect } from '../client/setup.js';
import { useService } from '../support/service.js';

const REFUND = { order_id: 'A-1042', amount_cents: 4900 };
const EDITED = { ...REFUND, amount_cents: 1250 };

describe('the AI SDK agent', () => {
  const service = useService();
  const startProgram = usePrograms();
  const keyFor = async (request) => (await service.root.issue(request)).key;
  const launch = (script: string, RUNFEED_KEY: string) =>
    startProgram(process.execPath, [script], { RUNFEED_URL: service.url, RUNFEED_KEY });

  /** Has the help desk queue a ticket, stops the worker at its pause, decides, and lets a new worker do the rest. */
  async function handleTicket(
    decision: { approved: boolean; params?: typeof REFUND },
    signal: NodeJS.Signals,
  ) {
    const scopes = ['runs:all', 'runs:read', 'runs:approve', 'runs:payloads'];
    const lead = new RunfeedClient({ url: service.url, token: await keyFor({ subject: 'lead', scopes }) });
    const workerKey = await keyFor({
      subject: 'worker',
      scopes: ['runs:write'],
      groups: ['agent:support-agent'],
    });
    const helpDesk = launch(
      'examples/demo/help-desk.js',
      await keyFor({ subject: 'desk', scopes: ['runs:start'] }),
    );
    const first = launch('examples/ai-sdk/worker.js', workerKey);
    const runId = await helpDesk.printed(/queued (\S+)\n/);
    for await (const { event_type } of lead.follow(runId)) if (event_type === 'run.paused') break;
    first.child.kill(signal);
    expect(await first.ended).toEqual({ code: signal === 'SIGTERM' ? 0 : null, output: '' });

    const { pause_id, pending_tool_calls } = await lead.getPending(runId);
    expect(pending_tool_calls).toMatchObject([{ name: 'refund_order', params: REFUND }]);
    const decisions = [{ call_id: pending_tool_calls[0].id, ...decision }];
    await lead.decide(runId, { expected_pause_id: pause_id, decisions });
    const second = launch('examples/ai-sdk/worker.js', workerKey);
    const { code, output } = await helpDesk.ended;
    expect(code).toBe(0);
    second.child.kill();
    return {
      result: output.split('\n')[1],
      ran: (await second.ended).output,
      log: (include_payloads: boolean) => collect(lead.follow(runId, { include_payloads })),
    };
  }

  test.each([
    ['approved', { approved: true }, REFUND, 'I have refunded $49.00.'],
    ['edited', { approved: true, params: EDITED }, EDITED, 'I have refunded $12.50.'],
    ['rejected', { approved: false }, null, 'I could not make the refund.'],
  ])(
    'a new process does exactly what was decided, and the help desk hears: %s',
    async (_, decision, refund, says) => {
      expect(await handleTicket(decision, 'SIGTERM')).toMatchObject({
        result: `success: ${says}`,
        ran: refund ? `refund_order ${JSON.stringify(refund)}\n` : '',
      });
    },
  );

  test('continues after kill -9 during its pause, and leaves an ordered, redacted log', async () => {
    const { log } = await handleTicket({ approved: true }, 'SIGKILL');
    const views = await log(false);
    const says = ['message.delta', 'message.completed'];
    const usesTool = ['tool.started', 'tool.completed'];
    expect(views.map((event) => event.event_type).filter((type, at, all) => type !== all[at - 1])).toEqual([
      ...[
        'run.started',
        'run.claimed',
        ...says,
        ...usesTool,
        'llm.completed',
        ...says,
        'llm.completed',
        'run.paused',
      ],
      ...['run.resumed', 'run.claimed', ...usesTool, ...says, 'llm.completed', 'run.completed'],
    ]);
    expect(JSON.stringify(await log(true))).toContain('buyer@example.com');
    expect(JSON.stringify(views)).not.toContain('buyer@example.com');
  });
});
