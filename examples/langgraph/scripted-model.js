// Stands in for a provider, so the example needs no API key. Like a real model, it replies to the conversation so far.
import { BaseChatModel } from '@langchain/core/language_models/chat_models';
import { AIMessage } from '@langchain/core/messages';

function reply(last) {
  if (last.type === 'tool') {
    return { content: last.status === 'error' ? `Not deployed: ${last.text}` : `Done: ${last.text}.` };
  }
  return {
    content: 'I will release checkout to all traffic.',
    tool_calls: [{ id: 'call-1', name: 'deploy', args: { service: 'checkout', traffic_percent: 100 } }],
  };
}

export class ScriptedModel extends BaseChatModel {
  _llmType() {
    return 'scripted';
  }

  bindTools() {
    return this;
  }

  async _generate(messages) {
    const fields = reply(messages.at(-1));
    const input_tokens = Math.ceil(messages.map(({ text }) => text).join('').length / 4);
    const output_tokens = Math.ceil(fields.content.length / 4);
    const usage_metadata = { input_tokens, output_tokens, total_tokens: input_tokens + output_tokens };
    return { generations: [{ text: fields.content, message: new AIMessage({ ...fields, usage_metadata }) }] };
  }
}
