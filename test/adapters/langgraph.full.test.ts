import { describeAdapter } from './conformance/index.js';
import { call, failed, only, REFUND, REFUNDED, script } from './langgraph-scripts.js';
import { dataOf, succeeded } from './runs.js';

// A LangChain tool always takes an object and has no schema for its result, and there is no approval of a provider's own tool.
const { play } = describeAdapter({
  driver: 'langgraph',
  lacks: ['string input', 'provider tools', 'typed question tools'],
});

describe('branches that interrupt at once', () => {
  test.each(['file', 'none'])(
    'are all shown, and each agent gets its own decision on one call id (saver: %s)',
    async (saver) => {
      const run = await play(script({ shape: 'two agents', saver }), {});
      const pause = await run.nextPause();
      const [first, second] = pause.pending_tool_calls;
      await run.decide(pause, {
        decisions: [
          { call_id: first.id, approved: true },
          { call_id: second.id, approved: false, reason: 'once is enough' },
        ],
      });
      const { notes } = await succeeded(run);
      expect(notes.map((note) => note.split('=')[1]).sort()).toEqual([
        'once is enough',
        'refund did {"cents":500}',
      ]);
      expect(run.journal().effects).toEqual([REFUNDED]);
    },
  );

  test('are asked as questions in turn, and each runs once with its own answer', async () => {
    const run = await play(script({ shape: 'two questions' }), {});
    for (let pause; (pause = await run.nextPause());) {
      expect(pause).toMatchObject({ kind: 'input', options: ['yes', 'no'] });
      await run.answer(pause, pause.question === 'left?' ? 'yes' : 'no');
    }
    expect(await succeeded(run)).toEqual({ notes: ['left: yes', 'right: no'] });
    expect(run.journal().effects).toHaveLength(2);
  });

  test("are approvals if they ask in the middleware's form, and in doubt after kill -9", async () => {
    const run = await play(script({ shape: 'two actions', dieAt: 'tool' }), {});
    const pause = await run.nextPause();
    const decisions = pause.pending_tool_calls.map(({ id, params }) => ({
      call_id: id,
      approved: params.name === 'left',
    }));
    expect(decisions).toHaveLength(2);
    await run.decide(pause, { decisions });
    await run.replaceWorker();
    const again = await run.nextPause();
    expect(again.pending_tool_calls).toMatchObject([{ params: { name: 'left' } }]);
    expect(run.journal().effects).toHaveLength(1);
    await run.decide(again);
    expect(await succeeded(run)).toEqual({ notes: ['left: approve', 'right: reject'] });
    expect(run.journal().effects).toEqual(Array(2).fill(['refund', { name: 'left' }]));
  });
});

describe.each([
  ['in a subgraph', { shape: 'subgraph' }],
  ['with no checkpointer', { shape: 'subgraph', saver: 'none' }],
  ['in per_call mode', { review: { interruptMode: 'per_call' } }],
])('an approval %s', (_, setup) => {
  test('runs its edit once, across kill -9, under a declared name', async () => {
    const run = await play(script({ ...setup, dieAt: 'recorded' }));
    const pause = await run.nextPause();
    expect(pause.pending_tool_calls).toMatchObject([{ ...REFUND, editable: true }]);
    await only(run, pause, { params: { cents: 250 } });
    await run.replaceWorker();
    expect(await succeeded(run)).toContain('refund did {"cents":250}');
    expect(run.journal()).toMatchObject({
      effects: [['refund', { cents: 250 }]],
      prompts: [{ turn: 0 }, { turn: 1 }],
    });
    expect((await run.log(false)).find((event) => event.event_type === 'tool.started').data.tool_name).toBe(
      'refund',
    );
  });

  test('is asked again after kill -9 in its tool, and can then be rejected', async () => {
    const run = await play(script({ ...setup, dieAt: 'tool' }));
    await run.decide(await run.nextPause());
    await run.replaceWorker();
    await run.decide(await run.nextPause(), { approved: false });
    expect(await succeeded(run)).toContain('may have taken effect');
    expect(run.journal().effects).toEqual([REFUNDED]);
  });

  test('logs an edit that does not fit as a failed call', async () => {
    const run = await play(script(setup));
    await only(run, await run.nextPause(), { params: { cents: -1 } });
    await succeeded(run);
    expect(run.journal().effects).toEqual([]);
    expect(dataOf(await run.log(), 'tool.completed')).toMatchObject([{ success: false }]);
  });
});

describe('a review', () => {
  test('that allows only approval is not editable, and can still be rejected', async () => {
    const run = await play(script({ tools: { refund: { kind: 'approval', allowed: ['approve'] } } }));
    const pause = await run.nextPause();
    expect(pause.pending_tool_calls).toMatchObject([{ editable: false }]);
    await only(run, pause, { approved: false, reason: 'not today' });
    expect(await succeeded(run)).toContain('not today');
    expect(run.journal().effects).toEqual([]);
  });

  test('that allows only a response is a question', async () => {
    const tools = { refund: { kind: 'approval', allowed: ['respond'] } };
    const run = await play(script({ tools }, [call('refund', { question: 'How much?' })]));
    const pause = await run.nextPause();
    expect(pause.question).toBe('How much?');
    await run.answer(pause, 'five');
    expect(await succeeded(run)).toBe('call-refund=five');
  });

  test('is repeated for a tool that interrupts itself, since that starts it again', async () => {
    const run = await play(script({ tools: { refund: { kind: 'approval', asks: 'Which card?' } } }));
    await run.decide(await run.nextPause());
    await run.answer(await run.nextPause(), 'Visa');
    await run.decide(await run.nextPause());
    await succeeded(run);
    expect(run.journal().effects).toEqual([['refund', { cents: 500, answer: 'Visa' }]]);
  });
});

test.each([
  ['an agent of version 1', { agent: { version: 'v1' } }],
  ['a ToolNode', { shape: 'tool loop' }],
])('a client tool does not make %s repeat the calls beside it', async (_, setup) => {
  const tools = { selection: { kind: 'client' } };
  const run = await play(script({ ...setup, tools }, [call('selection'), REFUND, call('lookup')]));
  for (let pause; (pause = await run.nextPause());) {
    if (pause.kind === 'approval') await run.decide(pause);
    else await run.report(pause, [{ call_id: 'call-selection', success: true, result: { words: 3 } }]);
  }
  expect(await succeeded(run)).toMatch(/lookup did.*refund did.*\{"words":3\}/);
  expect(run.journal().effects.sort()).toEqual([['lookup', {}], REFUNDED]);
});

describe('a question', () => {
  test("does not get the answer to its node's last one, after kill -9 between the two", async () => {
    const run = await play(script({ shape: 'questions in a row', dieAt: 'raised second' }), {});
    await run.answer(await run.nextPause(), 'one');
    await run.replaceWorker();
    const pause = await run.nextPause();
    expect(pause.question).toBe('second');
    await run.answer(pause, 'two');
    expect(await succeeded(run)).toEqual({ notes: ['one then two'] });
  });

  test('that expires ends the run, and no branch goes on', async () => {
    const run = await play(script({ shape: 'two questions', options: { terms: { expires_in_s: 1 } } }), {});
    await failed(run, 'in time');
    expect(run.journal().effects).toEqual([]);
  });

  test.each(['file', 'none'])('of the functional API repeats no task (saver: %s)', async (saver) => {
    const run = await play(script({ shape: 'function', saver }), 'tides');
    await run.answer(await run.nextPause(), 'sent');
    expect(await succeeded(run)).toBe('lookup did {"topic":"tides"}, sent');
    expect(run.journal().effects).toHaveLength(1);
  });

  test.each([
    ['Continue', 'success', [REFUNDED]],
    ['Stop', 'error', []],
  ])('stands for a breakpoint: %s', async (answer, status, effects) => {
    const run = await play(script({ shape: 'breakpoint' }));
    await run.answer(await run.nextPause(), answer);
    expect([(await run.result()).status, run.journal().effects]).toEqual([status, effects]);
  });

  test('is asked at a breakpoint that a worker died at', async () => {
    const run = await play(script({ shape: 'breakpoint', dieAt: 'stored 3' }));
    await run.replaceWorker();
    expect(await run.nextPause()).toMatchObject({ options: ['Continue', 'Stop'] });
    expect(run.journal()).toMatchObject({ effects: [], prompts: [{ turn: 0 }] });
  });
});

describe("the graph's checkpointer", () => {
  test.each([1, 3, 4, 5, 6, 7])('may be ahead, after kill -9 at its checkpoint %d', async (count) => {
    const run = await play(script({ dieAt: `stored ${count}` }));
    const replaced = run.replaceWorker();
    await run.decide(await run.nextPause());
    await replaced;
    expect(await succeeded(run)).toBe('call-refund=refund did {"cents":500}');
    expect(run.journal()).toMatchObject({ effects: [REFUNDED], prompts: [{ turn: 0 }, { turn: 1 }] });
  });

  test('that has lost the thread ends the run, and nothing starts over', async () => {
    const run = await play(script({ saver: 'memory' }));
    const pause = await run.nextPause();
    await run.replaceWorker();
    await run.decide(pause);
    await failed(run, 'has lost steps');
    expect(run.journal()).toMatchObject({ effects: [], prompts: [{ turn: 0 }] });
  });

  test('may be missing, and bytes then come back from the run', async () => {
    const tools = { photo: { kind: 'plain', returns: 'bytes' } };
    const turns = [{ calls: [call('photo')] }, { calls: [REFUND] }, { text: ['Done'] }];
    const run = await play(script({ tools, turns, saver: 'none' }));
    await run.decide(await run.nextPause());
    await succeeded(run);
    expect(run.journal().prompts.at(-1).bytes).toEqual([0, 255, 128, 10, 13]);
  });

  test('may be missing, and a date, a bigint and an infinity then come back from the run', async () => {
    const run = await play(script({ shape: 'dated', saver: 'none' }), {});
    await run.answer(await run.nextPause(), 'yes');
    expect(await succeeded(run)).toEqual({ notes: ['2001 18446744073709551617 -Infinity'] });
  });

  test('may be missing even if the state outgrows a checkpoint', async () => {
    const tools = { lookup: { kind: 'plain', returns: 9_000_000 } };
    const run = await play({
      tools,
      saver: 'none',
      turns: [{ calls: [call('lookup')] }, { text: ['Done'] }],
    });
    expect(await succeeded(run)).toBe('Done');
  });
});

test('real values stay out of the log when one tool passes them to another', async () => {
  const tools = {
    refund: { kind: 'approval', uses: 'lookup', returns: 2 },
    lookup: { kind: 'plain', returns: 2 },
  };
  const options = { realValues: { '<EMAIL>': 'real@example.com' } };
  const run = await play(script({ tools, options }, [call('refund', { to: '<EMAIL>' })]));
  await run.decide(await run.nextPause());
  await succeeded(run);
  expect(run.journal().effects[0]).toEqual(['lookup', { to: 'real@example.com' }]);
  expect(dataOf(await run.log(), 'tool.started')).toHaveLength(2);
  expect(JSON.stringify(await run.log())).not.toContain('real@');
});

test('an input may hold answered calls, and cannot choose the thread', async () => {
  const first = await play({ turns: [{ text: ['First'] }] });
  await succeeded(first);
  const messages = [
    { role: 'assistant', content: '', tool_calls: [{ id: 'old', name: 'lookup', args: {} }] },
    { role: 'tool', content: 'found', tool_call_id: 'old' },
  ];
  const run = await play(script(), { messages, thread_id: first.id, configurable: { thread_id: first.id } });
  expect(await succeeded(run)).toBe('old=found');
});

test("a model inside a tool is counted, but its words are not the assistant's", async () => {
  const run = await play(
    script({ tools: { lookup: { kind: 'plain', consults: 'private' } } }, [call('lookup')]),
  );
  await succeeded(run);
  expect(dataOf(await run.log(), 'message.completed')).toMatchObject([{ text: 'call-lookup=lookup did {}' }]);
  expect(dataOf(await run.log(), 'llm.completed')).toHaveLength(3);
});

test("a provider's tool is logged", async () => {
  const blocks = [
    { type: 'server_tool_call', id: 'web', name: 'search', args: { q: 'tides' } },
    { type: 'server_tool_call_result', toolCallId: 'web', status: 'success', output: { hits: 2 } },
  ];
  const run = await play({ turns: [{ blocks, text: ['Done'] }] });
  await succeeded(run);
  expect(dataOf(await run.log(), 'tool.completed')).toMatchObject([
    { tool_name: 'search', result: { hits: 2 } },
  ]);
});
