const TOOLS = { refund: { kind: 'approval' }, lookup: { kind: 'plain' } };
export const call = (name, params = {}) => ({ id: `call-${name}`, name, params });
export const REFUND = call('refund', { cents: 500 });
export const REFUNDED = ['refund', { cents: 500 }];
export const script = (more = {}, calls = [REFUND]) => ({
  turns: [{ calls }, { text: ['$results'] }],
  ...more,
  tools: { ...TOOLS, ...more.tools },
});
export const only = (run, pause, decision) =>
  run.decide(pause, {
    decisions: [{ call_id: pause.pending_tool_calls[0].id, approved: true, ...decision }],
  });
export const failed = async (run, words) =>
  expect(await run.result()).toMatchObject({ status: 'error', error: expect.stringContaining(words) });
