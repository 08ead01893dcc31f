import { Usage } from '@openai/agents';

const isHosted = (stage, name) => stage.tools[name]?.kind.startsWith('provider');
const hosted = (id, type, data, output) => ({
  type: 'hosted_tool_call',
  id,
  name: type,
  status: 'completed',
  output,
  providerData: { type, id, server_label: 'remote', ...data },
});

/** A model that plays a stage's turns in the shapes of the Responses API, and runs its hosted MCP tools as that would. */
export function scriptedModel(stage, nextTurn = (prompt) => stage.turn(prompt)) {
  async function runHosted({ id, name, arguments: text }, approval_request_id) {
    const output = await stage.runTool(name, JSON.parse(text));
    return hosted(`run-${id}`, 'mcp_call', { name, arguments: text, approval_request_id }, output);
  }

  async function toItem({ id, name, params }) {
    const call = { id, name, arguments: JSON.stringify(params) };
    if (!isHosted(stage, name)) return { type: 'function_call', callId: id, name, arguments: call.arguments };
    return stage.tools[name].kind === 'provider' ? runHosted(call) : hosted(id, 'mcp_approval_request', call);
  }

  async function answer({ input }) {
    const ofType = (type) => input.filter((item) => item.name === type).map((item) => item.providerData);
    const output = [];
    for (const { approve, approval_request_id: id } of ofType('mcp_approval_response')) {
      if (!approve || ofType('mcp_call').some((call) => call.approval_request_id === id)) continue;
      output.push(
        await runHosted(
          ofType('mcp_approval_request').find((request) => request.id === id),
          id,
        ),
      );
    }
    const turn = nextTurn(readPrompt(input));
    // Each turn has one reasoning item, which is how turns are counted.
    output.push({ type: 'reasoning', content: [{ type: 'input_text', text: turn.reasoning.join('') }] });
    const content = [{ type: 'output_text', text: turn.text.join('') }];
    if (turn.text.length > 0)
      output.push({ type: 'message', role: 'assistant', status: 'completed', content });
    for (const call of turn.calls) output.push(await toItem(call));
    const usage = new Usage({
      requests: 1,
      inputTokens: stage.usage.input,
      outputTokens: stage.usage.output,
      inputTokensDetails: { cached_tokens: stage.usage.cached },
      outputTokensDetails: { reasoning_tokens: stage.usage.reasoning },
    });
    return { turn, response: { id: 'response', output, usage, providerData: { model: stage.model } } };
  }

  return {
    getResponse: async (request) => (await answer(request)).response,
    async *getStreamedResponse(request) {
      const { turn, response } = await answer(request);
      yield { type: 'response_started' };
      for (const delta of turn.reasoning)
        yield { type: 'model', event: { type: 'response.reasoning_summary_text.delta', delta } };
      for (const delta of turn.text) {
        await stage.pace();
        yield { type: 'output_text_delta', delta };
      }
      if (turn.finish === 'length')
        yield { type: 'model', event: { choices: [{ finish_reason: 'length' }] } };
      yield { type: 'response_done', response };
    },
  };
}

function readPrompt(input) {
  const results = input.filter(({ type }) => type === 'function_call_result');
  const image = results.flatMap(({ output }) => output).find(({ type }) => type === 'input_image')?.image;
  return {
    turn: input.filter(({ type }) => type === 'reasoning').length,
    results: [
      ...results.map(({ callId, output }) => ({ id: callId, text: output.text ?? 'an image' })),
      ...input
        .filter(({ name, providerData }) => name === 'mcp_approval_response' && !providerData.approve)
        .map(({ providerData }) => ({ id: providerData.approval_request_id, text: providerData.reason })),
    ],
    bytes: image && [...Buffer.from(image.split(',')[1], 'base64')],
    whole: JSON.stringify(input),
  };
}
