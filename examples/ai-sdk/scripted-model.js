// Stands in for a provider, so the example needs no API key. Like a real model, it replies to the conversation so far.
import { simulateReadableStream } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';

function reply(lastResult) {
  if (!lastResult) {
    return {
      text:
        'Thanks for reporting this. A double charge usually means that a payment was retried after a timeout, ' +
        'and both attempts went through. Before I change anything I will look up the order and compare its payments.',
      call: { toolName: 'lookup_order', input: { order_id: 'A-1042' } },
    };
  }
  if (lastResult.toolName === 'lookup_order') {
    return {
      text:
        'The order was for one item, and I can see two charges of $49.00 against it, so the second is a duplicate. ' +
        'I will refund it to the same card. Refunds need approval, so I am asking the support lead now.',
      call: { toolName: 'refund_order', input: { order_id: 'A-1042', amount_cents: 4900 } },
    };
  }
  const cents = lastResult.output.value?.refunded_cents;
  return { text: cents ? `I have refunded $${(cents / 100).toFixed(2)}.` : 'I could not make the refund.' };
}

export const model = new MockLanguageModelV3({
  async doStream({ prompt }) {
    const { text, call } = reply(prompt.findLast(({ role }) => role === 'tool')?.content.at(-1));
    const words = text.split(/(?<= )/);
    const chunks = [
      { type: 'text-start', id: 'text' },
      ...words.map((delta) => ({ type: 'text-delta', id: 'text', delta })),
      { type: 'text-end', id: 'text' },
    ];
    if (call) {
      const { toolName, input } = call;
      chunks.push({
        type: 'tool-call',
        toolCallId: `call-${prompt.length}`,
        toolName,
        input: JSON.stringify(input),
      });
    }
    chunks.push({
      type: 'finish',
      finishReason: { unified: call ? 'tool-calls' : 'stop' },
      usage: {
        inputTokens: { total: Math.ceil(JSON.stringify(prompt).length / 4) },
        outputTokens: { total: words.length },
      },
    });
    const chunkDelayInMs = Number(process.env.WORD_DELAY_MS ?? 0) || null;
    return { stream: simulateReadableStream({ chunks, chunkDelayInMs }) };
  },
});
