import { testExampleAgent } from '../client/example-agent.js';

describe('the AI SDK agent', () => {
  const { world, launch, decideAndContinue } = testExampleAgent({
    command: [process.execPath, 'examples/ai-sdk/worker.js'],
    start: ['--start'],
    carryOn: () => ['--serve'],
    serves: true,
    tool: 'refund_order',
    params: { order_id: 'A-1042', amount_cents: 4900 },
    edited: { order_id: 'A-1042', amount_cents: 1250 },
    says: {
      approved: 'I have refunded $49.00.',
      edited: 'I have refunded $12.50.',
      rejected: 'I could not make the refund.',
    },
  });

  test('continues after kill -9 during its pause, and leaves an ordered, redacted log', async () => {
    const worker = launch(['--start', '--serve']);
    const runId = await worker.printed(/started (\S+)\n/);
    for await (const { event_type } of world.direct.follow(runId)) if (event_type === 'run.paused') break;
    worker.child.kill('SIGKILL');
    expect((await worker.ended).output).not.toContain('refund_order');

    const log = await decideAndContinue(runId, 'approved');
    const says = ['message.delta', 'message.completed'];
    const usesTool = ['tool.started', 'tool.completed'];
    expect(log.map((event) => event.event_type).filter((type, at, all) => type !== all[at - 1])).toEqual([
      ...['run.started', ...says, ...usesTool, 'llm.completed', ...says, 'llm.completed', 'run.paused'],
      ...['run.resumed', 'run.claimed', ...usesTool, ...says, 'llm.completed', 'run.completed'],
    ]);
    const stored = await world.direct.getEvents(runId, { include_payloads: true, limit: 1000 });
    expect(JSON.stringify(stored)).toContain('buyer@example.com');
    expect(JSON.stringify(log)).not.toContain('buyer@example.com');
  });
});

describe('the LangGraph agent', () => {
  testExampleAgent({
    command: [process.execPath, 'examples/langgraph/worker.js'],
    start: [],
    carryOn: (runId) => [runId],
    tool: 'deploy',
    params: { service: 'checkout', traffic_percent: 100 },
    edited: { service: 'checkout', traffic_percent: 5 },
    says: {
      approved: 'Done: checkout is live for 100% of traffic.',
      edited: 'Done: checkout is live for 5% of traffic.',
      rejected: 'Not deployed: rejected',
    },
  });
});
