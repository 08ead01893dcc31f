/** Agents that no script describes. `node openai-agents-cases.js <case>` runs one, and prints what it saw as JSON. */
import { isDeepStrictEqual } from 'node:util';
import {
  Agent,
  getAllMcpTools,
  hostedMcpTool,
  OpenAIChatCompletionsModel,
  OpenAIResponsesModel,
  Runner,
  setTracingDisabled,
  shellTool,
  tool,
  Usage,
} from '@openai/agents';
import { z } from 'zod';
import { openAiAgent } from '../../../dist/src/adapters/openai-agents/index.js';
import { AgentWorker, RunfeedClient } from '../../../dist/src/client/index.js';

setTracingDisabled(true);

const sent = [];
const client = new RunfeedClient({
  url: process.env.RUNFEED_URL,
  token: process.env.RUNFEED_KEY,
  fetch: (url, init) => (sent.push(init.body), fetch(url, init)),
});

/** Serves a run for each input at once. `decide` gives the decision on a call, by its run's input. */
async function runAll(handler, inputs = ['Go'], decide = () => ({ approved: true })) {
  const agent_name = crypto.randomUUID();
  const stopping = new AbortController();
  const served = new AgentWorker(client, { agent_name }).serve(handler, {
    signal: stopping.signal,
    onError() {},
  });
  const runs = await Promise.all(
    inputs.map(async (input) => {
      const { run_id: id } = await client.createRun({ agent_name, queued: true, input });
      const [log, asked] = [{}, []];
      for await (const { event_type, data } of client.follow(id, { include_payloads: true })) {
        (log[event_type] ??= []).push(data);
        if (event_type !== 'run.paused') continue;
        const { pause_id, pending_tool_calls: calls } = await client.getPending(id);
        asked.push(...calls);
        const decisions = calls.map((call) => ({ call_id: call.id, ...decide(input) }));
        await client.decide(id, { expected_pause_id: pause_id, decisions });
      }
      return { id, log, asked, ...(await client.waitForResult(id)) };
    }),
  );
  stopping.abort();
  await served;
  return runs;
}

const call = (name, args = {}) => ({
  type: 'function_call',
  callId: 'c1',
  name,
  arguments: JSON.stringify(args),
});

/** Makes one call, and then answers with what came of it. */
function calling(item) {
  function getResponse({ input }) {
    const output = input.findLast((each) => each.output)?.output;
    const content = [{ type: 'output_text', text: output?.text ?? JSON.stringify(output) }];
    const answer = { type: 'message', role: 'assistant', status: 'completed', content };
    return { id: 'response', usage: new Usage(), output: [output ? answer : item] };
  }
  return {
    getResponse,
    async *getStreamedResponse(request) {
      yield { type: 'response_done', response: getResponse(request) };
    },
  };
}

const refundTool = (options) =>
  tool({
    name: 'refund',
    description: '',
    parameters: z.object({ cents: z.number() }),
    needsApproval: true,
    ...options,
  });
const refunder = (options) =>
  new Agent({ name: 'refunder', model: calling(call('refund', { cents: 1 })), tools: [refundTool(options)] });
const managing = (subAgent, options) =>
  new Agent({
    name: 'manager',
    model: calling(call('helper', { input: 'Go' })),
    tools: [subAgent.asTool({ toolName: 'helper', ...options })],
  });

/** Stands in for OpenAI's client, under the SDK's own models. */
function streaming(events) {
  const create = async () =>
    (async function* () {
      yield* events;
    })();
  return { baseURL: 'http://127.0.0.1:1', responses: { create }, chat: { completions: { create } } };
}

const cases = {
  async concurrent() {
    let [running, resolve] = [0];
    const bothRun = new Promise((each) => (resolve = each));
    const subAgent = refunder({
      async execute({ cents }, { context }) {
        if (++running === 2) resolve();
        await bothRun;
        return `${cents} for ${context.runId}`;
      },
    });
    const agent = managing(subAgent);
    const shape = (each) => [Object.getOwnPropertyDescriptors(each), each.eventEmitter.eventNames()];
    const [agents, tools] = [
      [agent, subAgent],
      [...agent.tools, ...subAgent.tools],
    ];
    const shapes = () => [agents.map(shape), tools.map(Object.getOwnPropertyDescriptors)];
    const before = shapes();
    const handler = openAiAgent(agent, { runOptions: (runId) => ({ context: { runId } }) });
    const runs = await runAll(handler, ['10', '20'], (input) => ({
      approved: true,
      params: { cents: Number(input) },
    }));
    return { runs, isUnchanged: isDeepStrictEqual(shapes(), before) };
  },

  async contexts() {
    const execute = (_, { context }) => String(context.password.length);
    const context = { password: 'secret-of-the-run', pool: new Map() };
    context.itself = context;
    const own = { runOptions: { context: { password: 'secret-of-its-own-too' } } };
    const runs = [];
    for (const options of [{}, own])
      runs.push(
        ...(await runAll(openAiAgent(managing(refunder({ execute }), options), { runOptions: { context } }))),
      );
    const checkpoints = sent.filter((body) => body?.includes('$schemaVersion'));
    return {
      runs,
      checkpoints: checkpoints.length,
      isLeaked: sent.some((body) => body?.includes('secret-of')),
    };
  },

  async runner() {
    const heard = [];
    const modelProvider = { getModel: () => calling(call('refund', { cents: 1 })) };
    const runner = new Runner({ modelProvider, model: 'named-1', tracingDisabled: true });
    runner.on('agent_tool_end', (_context, _agent, { name }) => heard.push(name));
    const agent = new Agent({ name: 'refunder', tools: [refundTool({ execute: () => 'done' })] });
    const [run] = await runAll(openAiAgent(agent, { runner }));
    const [limited] = await runAll(openAiAgent(agent, { runner, runOptions: { maxTurns: 1 } }));
    return { run, limited, heard };
  },

  guardrail() {
    const run = async ({ toolCall }) => ({
      behavior:
        JSON.parse(toolCall.arguments).cents > 100
          ? { type: 'rejectContent', message: 'too much' }
          : { type: 'allow' },
    });
    const agent = refunder({ inputGuardrails: [{ name: 'limit', run }], execute: () => 'done' });
    return runAll(openAiAgent(agent), ['100', '101'], (input) => ({
      approved: true,
      params: { cents: Number(input) },
    }));
  },

  shell() {
    const run = async ({ commands }) => ({
      output: [{ stdout: `ran ${commands}`, stderr: '', outcome: { type: 'exit', exitCode: 0 } }],
    });
    const model = calling({
      type: 'shell_call',
      callId: 'c1',
      status: 'completed',
      action: { commands: ['ls'] },
    });
    return runAll(
      openAiAgent(
        new Agent({ name: 'admin', model, tools: [shellTool({ shell: { run }, needsApproval: true })] }),
      ),
    );
  },

  async localMcp() {
    const server = {
      name: 'local',
      listTools: async () => [
        { name: 'refund', inputSchema: { type: 'object', properties: { cents: { type: 'number' } } } },
      ],
      callTool: async (_, { cents }) => [{ type: 'text', text: `${cents} cents` }],
    };
    const [listed] = await getAllMcpTools([server]);
    const tools = [{ ...listed, needsApproval: async () => true }];
    const agent = new Agent({ name: 'refunder', model: calling(call('refund', { cents: 1 })), tools });
    return runAll(openAiAgent(agent), ['Go'], () => ({ approved: true, params: { cents: 2 } }));
  },

  async hostedCredentials() {
    const providerData = {
      type: 'mcp_approval_request',
      id: 'r1',
      server_label: 'remote',
      name: 'deploy',
      arguments: '{}',
    };
    const asking = calling({ type: 'hosted_tool_call', id: 'r1', name: providerData.type, providerData });
    const secrets = { authorization: 'secret-of-the-server', headers: { key: 'secret-of-its-proxy' } };
    const tools = [
      hostedMcpTool({
        serverLabel: 'remote',
        serverUrl: 'http://127.0.0.1:1',
        requireApproval: 'always',
        ...secrets,
      }),
    ];
    const agent = new Agent({ name: 'deployer', model: asking, tools });
    const [{ asked }] = await runAll(openAiAgent(agent, { runOptions: { maxTurns: 1 } }));
    return { asked, isLeaked: sent.some((body) => body?.includes('secret-of')) };
  },

  approvedSubAgent: () =>
    runAll(openAiAgent(managing(refunder({ execute: () => 'done' }), { needsApproval: true }))),

  async providers() {
    const chunk = (delta, finish_reason) => ({
      id: 'r',
      model: 'chat-1',
      choices: [{ index: 0, delta, finish_reason }],
    });
    const message = {
      type: 'message',
      id: 'm',
      role: 'assistant',
      status: 'completed',
      content: [{ type: 'output_text', text: 'Hi' }],
    };
    const usage = {
      input_tokens: 9,
      output_tokens: 4,
      total_tokens: 13,
      input_tokens_details: { cached_tokens: 3 },
      output_tokens_details: { reasoning_tokens: 2 },
    };
    const response = { id: 'r', model: 'responses-1', output: [message], usage };
    const deltas = [
      { type: 'response.reasoning_summary_text.delta', delta: 'Hm' },
      { type: 'response.output_text.delta', delta: 'Hi', item_id: 'm' },
    ];
    const incomplete = {
      ...response,
      status: 'incomplete',
      incomplete_details: { reason: 'max_output_tokens' },
    };
    const models = [
      new OpenAIResponsesModel(streaming([...deltas, { type: 'response.completed', response }]), 'any'),
      new OpenAIResponsesModel(
        streaming([...deltas, { type: 'response.incomplete', response: incomplete }]),
        'any',
      ),
      ...['stop', 'length'].map(
        (reason) =>
          new OpenAIChatCompletionsModel(
            streaming([chunk({ reasoning: 'Hm' }), chunk({ content: 'Hi' }, reason)]),
            'any',
          ),
      ),
    ];
    return (
      await Promise.all(models.map((model) => runAll(openAiAgent(new Agent({ name: 'greeter', model })))))
    ).flat();
  },
};

console.log(JSON.stringify(await cases[process.argv[2]]()));
