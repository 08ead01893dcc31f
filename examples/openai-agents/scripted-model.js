// Stands in for a real model, so that the example needs no API key. It goes by the prompt alone, as any worker may be asked.
const call = (name, args) => ({ type: 'function_call', callId: name, name, arguments: JSON.stringify(args) });

function nextTurn(input) {
  const last = input.findLast(({ type }) => type === 'function_call_result');
  switch (last?.name) {
    case undefined:
      return ['Billing will help you.', call('transfer_to_billing', {})];
    case 'transfer_to_billing':
      return ['Let me look at that order.', call('lookup_order', { order_id: 'A-1042' })];
    case 'lookup_order':
      return ['You were charged twice.', call('refund_order', { order_id: 'A-1042', amount_cents: 4900 })];
    default: {
      const [, cents] = /"refunded_cents":(\d+)/.exec(last.output.text) ?? [];
      return [cents ? `I have refunded $${(cents / 100).toFixed(2)}.` : 'I could not make the refund.'];
    }
  }
}

export const model = {
  async *getStreamedResponse({ input }) {
    const [text, ...calls] = nextTurn(input);
    for (const delta of text.split(/(?= )/)) yield { type: 'output_text_delta', delta };
    const content = [{ type: 'output_text', text }];
    const output = [{ type: 'message', role: 'assistant', status: 'completed', content }, ...calls];
    const usage = { inputTokens: 120, outputTokens: 30, totalTokens: 150 };
    yield {
      type: 'response_done',
      response: { id: 'scripted', output, usage, providerData: { model: 'scripted' } },
    };
  },
};
