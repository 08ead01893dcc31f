import { SCOPES } from '../../src/client/index.js';
import { usePrograms } from '../client/programs.js';
import { useService } from '../support/service.js';
import { describeAdapter } from './conformance/index.js';
import { approveAll, dataOf, succeeded } from './runs.js';

// The SDK does not retry a request once any of its answer has been streamed.
const { play } = describeAdapter({
  driver: 'openai-agents',
  lacks: ['retries in mid-message'],
});

const call = (name, params = {}, id = 'c1') => ({ id, name, params });
const ANSWER = { text: ['$results'] };
const turnsOf = (...calls) => [{ calls }, ANSWER];
const approval = { kind: 'approval' };

test('a handoff is recorded, and its agent goes on from an approval after a restart', async () => {
  const run = await play({
    tools: { refund: approval },
    handoffs: ['billing'],
    turns: [{ calls: [call('transfer_to_billing', {}, 'c0')] }],
    agents: { billing: { tools: ['refund'], turns: [{}, ...turnsOf(call('refund', { cents: 5 }))] } },
  });
  const pause = await run.nextPause();
  await run.replaceWorker();
  await run.decide(pause);
  expect(await succeeded(run)).toContain('c1=refund did {"cents":5}');
  const views = await run.log(false);
  expect(dataOf(views, 'agent.handoff')).toEqual([{ from: 'first', to: 'billing' }]);
  expect(dataOf(views, 'tool.started')).toMatchObject([{ tool_name: 'refund' }]);
  expect(run.journal().effects).toEqual([['refund', { cents: 5 }]]);
});

describe('a sub-agent', () => {
  // Every conversation here calls its first call c1.
  const HELPED = {
    tools: { refund: approval },
    subAgents: ['helper'],
    turns: [{ calls: [call('helper', { input: 'Go' })] }, { text: ['Said: ', '$results'] }],
    agents: { helper: { tools: ['refund'], turns: turnsOf(call('refund', { cents: 5 })) } },
  };
  const OUTPUT = 'Said: c1=c1=refund did {"cents":5}';

  test('has its tools and usage recorded, but not its text', async () => {
    const run = await play(HELPED);
    await run.decide(await run.nextPause());
    expect(await succeeded(run)).toBe(OUTPUT);
    const views = await run.log(false);
    expect(dataOf(views, 'message.completed')).toMatchObject([{ text: OUTPUT }]);
    expect(dataOf(views, 'llm.completed')).toMatchObject(Array(4).fill({ input_tokens: 11 }));
    expect(dataOf(views, 'tool.started')).toMatchObject([{ tool_name: 'helper' }, { tool_name: 'refund' }]);
    expect(dataOf(views, 'tool.completed')).toMatchObject([{ tool_name: 'refund' }, { tool_name: 'helper' }]);
  });

  test.each(['claim', 'recorded'])('runs an approved call once after kill -9 at: %s', async (dieAt) => {
    const run = await play({ ...HELPED, dieAt });
    await run.decide(await run.nextPause());
    await run.replaceWorker();
    expect(await run.nextPause()).toBeNull();
    expect(await succeeded(run)).toBe(OUTPUT);
    expect(run.journal().effects).toHaveLength(1);
  });

  test('is asked about again after kill -9 in its call, before any model hears of it', async () => {
    const run = await play({ ...HELPED, dieAt: 'tool' });
    await run.decide(await run.nextPause());
    await run.replaceWorker();
    const again = await run.nextPause();
    expect(again.message).toContain('In doubt');
    expect(run.journal().prompts.map(({ turn }) => turn)).toEqual([0, 0]);
    await run.decide(again, { approved: false });
    expect(await succeeded(run)).toContain('may have taken effect');
    expect(run.journal().effects).toHaveLength(1);
  });

  test('that is called twice has each call decided apart, although their ids and arguments are the same', async () => {
    const calls = ['a', 'b'].map((id) => call('helper', { input: id }, id));
    const run = await play({ ...HELPED, turns: turnsOf(...calls) });
    const pause = await run.nextPause();
    const decisions = pause.pending_tool_calls.map(({ id }, at) => ({ call_id: id, approved: at === 1 }));
    await run.decide(pause, { decisions });
    expect(await succeeded(run)).toBe('a=c1=This call was not approved.;b=c1=refund did {"cents":5}');
    expect(run.journal().effects).toHaveLength(1);
  });

  test('can pause again while the end of an approved call is still being stored', async () => {
    const tools = { refund: approval, deploy: { ...approval, waits: true, timeoutMs: 300 } };
    const turns = [{ calls: [call('deploy', {}, 'first')] }, ...turnsOf(call('refund'))];
    const run = await play({ ...HELPED, tools, agents: { helper: { tools: ['deploy', 'refund'], turns } } });
    expect(await approveAll(run)).toMatch(/refund did.*timed out/);
  });

  test('that is called again is asked about again', async () => {
    const turns = ['a', 'b'].map((id) => ({ calls: [call('helper', { input: id }, id)] }));
    const run = await play({ ...HELPED, turns: [...turns, ANSWER] });
    await run.decide(await run.nextPause());
    await run.decide(await run.nextPause(), { approved: false });
    await succeeded(run);
    expect(run.journal().effects).toHaveLength(1);
  });
});

describe('a hosted MCP call', () => {
  const DEPLOY = {
    tools: { deploy: { kind: 'provider approval' }, refund: approval },
    turns: turnsOf(call('deploy', { to: '<HOST>' })),
  };

  test('is refused if it would run with placeholders', async () => {
    const run = await play({ ...DEPLOY, options: { realValues: { '<HOST>': 'real-host' } } });
    await run.decide(await run.nextPause());
    expect(await succeeded(run)).toContain('was not run');
    expect(run.journal().effects).toEqual([]);
    expect(dataOf(await run.log(), 'tool.completed')).toMatchObject([{ success: false }]);
  });

  test('is asked about after the other calls of its turn', async () => {
    const run = await play({ ...DEPLOY, turns: turnsOf(call('deploy'), call('refund', {}, 'c2')) });
    const asked = [];
    for (let pause; (pause = await run.nextPause()); await run.decide(pause))
      asked.push(pause.pending_tool_calls);
    await succeeded(run);
    expect(asked).toMatchObject([[{ name: 'refund' }], [{ name: 'deploy' }]]);
    expect(run.journal().effects.map(([name]) => name)).toEqual(['refund', 'deploy']);
  });

  test.each([
    ['tool', 1],
    ['recorded', 0],
  ])('is not sent to the provider again after kill -9 at: %s', async (dieAt, pausesAfter) => {
    const run = await play({ ...DEPLOY, dieAt });
    await run.decide(await run.nextPause());
    await run.replaceWorker();
    let pauses = 0;
    for (let pause; (pause = await run.nextPause()); pauses++) await run.decide(pause, { approved: false });
    expect(await succeeded(run)).toContain(pausesAfter ? 'may have taken effect' : 'deploy did');
    expect([pauses, run.journal().effects.length]).toEqual([pausesAfter, 1]);
  });
});

test('the other approved calls run before a call in doubt is asked about again', async () => {
  const run = await play({
    tools: { refund: approval },
    turns: turnsOf(call('refund', { cents: 1 }, 'a'), call('refund', { cents: 2 }, 'b')),
    options: { runOptions: { toolExecution: { maxFunctionToolConcurrency: 1 } } },
    dieAt: 'tool',
  });
  await run.decide(await run.nextPause());
  await run.replaceWorker();
  const again = await run.nextPause();
  const ran = () => run.journal().effects.map(([, { cents }]) => cents);
  expect([again.pending_tool_calls, ran(), run.journal().prompts]).toMatchObject([
    [{ id: 'a' }],
    [1, 2],
    [{ turn: 0 }],
  ]);
  await run.decide(again);
  expect(await succeeded(run)).toBe('a=refund did {"cents":1};b=refund did {"cents":2}');
  expect(ran()).toEqual([1, 2, 1]);
});

test('the model sees an edit, and never a real value', async () => {
  const script = {
    tools: { refund: { kind: 'approval', returns: 2 } },
    turns: [{ calls: [call('refund', { to: '<EMAIL>' })] }, { text: ['$prompt'] }],
  };
  const edited = await play(script);
  const decisions = [{ call_id: 'c1', approved: true, params: { to: 'another' } }];
  await edited.decide(await edited.nextPause(), { decisions });
  expect(await succeeded(edited)).toContain('another');

  const real = await play({ ...script, options: { realValues: { '<EMAIL>': 'real@example.com' } } });
  await real.decide(await real.nextPause());
  const prompt = await succeeded(real);
  expect([prompt.includes('<EMAIL>'), prompt.includes('real@')]).toEqual([true, false]);
});

test("a tool's own policy gets the arguments as its schema parses them", async () => {
  const run = await play({
    tools: { refund: { kind: 'approval', over: 100 } },
    turns: turnsOf(call('refund', { cents: 1 }, 'small'), call('refund', {}, 'defaulted')),
  });
  const pause = await run.nextPause();
  expect(pause.pending_tool_calls).toMatchObject([{ id: 'defaulted' }]);
  await run.decide(pause);
  await succeeded(run);
  expect(run.journal().effects.map(([, { cents }]) => cents)).toEqual([1, 1_000]);
});

test('a tool that outlasts its timeout is logged as failed, and the agent goes on', async () => {
  const slow = { waits: true, timeoutMs: 300 };
  const run = await play({
    tools: { refund: approval, deploy: { ...approval, ...slow }, lookup: { kind: 'plain', ...slow } },
    turns: [{ calls: [call('deploy'), call('lookup', {}, 'c2')] }, ...turnsOf(call('refund', {}, 'c3'))],
  });
  expect(await approveAll(run)).toMatch(/c1=.*timed out.*c2=.*timed out.*c3=refund did/);
  const timedOut = { success: false, error: expect.stringContaining('timed out') };
  expect(dataOf(await run.log(), 'tool.completed')).toMatchObject([timedOut, timedOut, { success: true }]);
});

test('the input may be items, with calls that have their results', async () => {
  const earlier = { callId: 'c0', name: 'refund', status: 'completed' };
  const run = await play({ turns: [ANSWER] }, [
    { role: 'user', content: 'Go' },
    { ...earlier, type: 'function_call', arguments: '{}' },
    { ...earlier, type: 'function_call_result', output: { type: 'text', text: 'done' } },
  ]);
  expect(await succeeded(run)).toBe('c0=done');
});

describe('an agent as it is written', () => {
  const service = useService();
  const start = usePrograms();

  async function seen(name) {
    const { key } = await service.root.issue({ subject: 'everyone', scopes: [...SCOPES] });
    const program = ['test/adapters/drivers/openai-agents-cases.js', name];
    const env = { RUNFEED_URL: service.url, RUNFEED_KEY: key };
    const ended = await start(process.execPath, program, env).ended;
    expect(ended).toMatchObject({ code: 0 });
    return JSON.parse(ended.output);
  }

  test('serves two runs at once without mixing them, and is left unchanged', async () => {
    const { runs, isUnchanged } = await seen('concurrent');
    expect(runs).toMatchObject(
      [10, 20].map((cents, at) => {
        const result = `${cents} for ${runs[at].id}`;
        return { output: result, log: { 'tool.completed': [{ result }, { result }] } };
      }),
    );
    expect(isUnchanged).toBe(true);
  });

  test("gets its context after a pause, and no checkpoint holds that or a sub-agent's", async () => {
    const { checkpoints, ...rest } = await seen('contexts');
    expect(rest).toMatchObject({ runs: [{ output: '17' }, { output: '21' }], isLeaked: false });
    expect(checkpoints).toBeGreaterThan(1);
  });

  test("has its runner's models and listeners, and counts turns across a pause", async () => {
    expect(await seen('runner')).toMatchObject({
      run: { output: 'done', log: { 'llm.completed': Array(2).fill({ model: 'named-1' }) } },
      limited: { status: 'error', error: expect.stringContaining('Max turns') },
      heard: ['refund', 'refund'],
    });
  });

  test("has an edit judged by its tool's guardrails", async () => {
    expect(await seen('guardrail')).toMatchObject([
      { output: 'done' },
      { output: 'too much', log: { 'tool.completed': [{ success: false, error: 'too much' }] } },
    ]);
  });

  test('runs an approved shell command, which cannot be edited', async () => {
    const ran = expect.stringContaining('ran ls');
    expect(await seen('shell')).toMatchObject([
      {
        asked: [{ name: 'shell', params: { commands: ['ls'] }, editable: false }],
        log: { 'tool.started': [{ tool_name: 'shell' }], 'tool.completed': [{ result: ran }] },
        output: ran,
      },
    ]);
  });

  test("runs an edited call of a local MCP server's tool", async () => {
    expect(await seen('localMcp')).toMatchObject([
      { status: 'success', output: expect.stringContaining('2 cents') },
    ]);
  });

  test("keeps a hosted MCP server's credentials out of checkpoints", async () => {
    expect(await seen('hostedCredentials')).toMatchObject({ asked: [{ name: 'deploy' }], isLeaked: false });
  });

  test('runs a sub-agent that needs approval and then asks for one', async () => {
    const asked = [
      { name: 'helper', editable: false },
      { name: 'refund', editable: true },
    ];
    expect(await seen('approvedSubAgent')).toMatchObject([{ asked, output: 'done' }]);
  });

  test("is recorded on the SDK's own models, for Responses and Chat Completions", async () => {
    const streamed = { 'reasoning.delta': [{ text: 'Hm' }], 'message.delta': [{ text: 'Hi' }] };
    const answered = (answer) => ({ output: 'Hi', log: { ...streamed, 'llm.completed': [answer] } });
    const cut = { status: 'error', error: expect.stringContaining('length'), log: streamed };
    expect(await seen('providers')).toMatchObject([
      answered({ model: 'responses-1', input_tokens: 9, cache_read_input_tokens: 3, reasoning_tokens: 2 }),
      cut,
      answered({ model: 'chat-1', finish_reason: 'stop' }),
      cut,
    ]);
  });
});
