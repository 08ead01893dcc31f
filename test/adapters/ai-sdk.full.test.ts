import { resolve } from 'node:path';
import ts from 'typescript';
import { describeAdapter } from './conformance.js';

const VERSIONS = [
  { version: 6, lacks: ['retries in mid-message'] },
  { version: 7, needsNode22: true, execArgv: ['--import', './test/adapters/drivers/ai-sdk-as-7.js'] },
];

const call = (name, params = {}, id = name) => ({ id, name, params });
const calling = (...calls) => ({ calls });
const [LOOKUP, REFUND] = [calling(call('lookup')), calling(call('refund', { cents: 500 }))];
const ANSWER = { text: ['Done: ', '$results'] };
const TOOLS = {
  refund: { kind: 'approval' },
  lookup: { kind: 'plain' },
  selection: { kind: 'client' },
  deploy: { kind: 'provider approval' },
};
const script = (agent, turns, more = {}) => ({ agent, turns, tools: TOOLS, ...more });

const dataOf = async (run, type) =>
  (await run.log()).filter(({ event_type }) => event_type === type).map(({ data }) => data);
const seen = (journal, name) => journal.seen.filter(([each]) => each === name).map(([, value]) => value);
const edit = async (run, params) => {
  const pause = await run.nextPause();
  await run.decide(pause, {
    decisions: [{ call_id: pause.pending_tool_calls[0].id, approved: true, params }],
  });
  return pause.pending_tool_calls[0];
};

describe.each(VERSIONS)('AI SDK $version', ({ version, ...framework }) => {
  const { play, bare, succeeded, approveAll } = describeAdapter({ driver: 'ai-sdk', ...framework });

  async function approveInNewProcess(run) {
    const pause = await run.nextPause();
    await run.replaceWorker();
    await run.decide(pause);
    return approveAll(run);
  }

  test('the published types compile, and infer what streamText does', () => {
    const ai = resolve('node_modules', version === 7 ? 'ai-v7' : 'ai', 'dist/index.d.ts');
    const files = ['', ...(version === 7 ? ['-7'] : [])].map(
      (end) => `test/adapters/drivers/ai-sdk-types${end}.ts`,
    );
    const options = { strict: true, module: ts.ModuleKind.NodeNext, types: [], paths: { ai: [ai] } };
    const program = ts.createProgram(files, options);
    const ours = program.getSourceFiles().filter(({ fileName }) => /adapters\/.*ai-sdk/.test(fileName));
    const faults = ours.flatMap((file) => program.getSemanticDiagnostics(file));
    expect(ours.map(({ fileName }) => fileName)).toContainEqual(expect.stringContaining('settings.d.ts'));
    expect(ts.formatDiagnostics(faults, ts.createCompilerHost(options))).toBe('');
  }, 120_000);

  describe("the agent's own settings", () => {
    test('stopWhen counts the steps before a pause, and the step that paused', async () => {
      for (const third of [LOOKUP, REFUND]) {
        const run = await play(
          script('three steps', [LOOKUP, REFUND, { ...third, text: ['Third'] }, ANSWER]),
        );
        expect(await approveInNewProcess(run)).toBe('Third');
        expect(run.journal().effects).toHaveLength(3);
        expect(run.journal().prompts).toHaveLength(3);
      }
    });

    test("stopWhen sees an approved call's result, and its stop is no error", async () => {
      const run = await play(script('until a refund is done', [LOOKUP, REFUND, ANSWER]));
      await approveAll(run);
      expect(run.journal().prompts).toHaveLength(2);
      expect(run.journal().seen).toEqual([['finish', 2]]);
    });

    test('without stopWhen, an agent stops after 20 steps', async () => {
      const run = await play(script(undefined, Array(21).fill(LOOKUP)));
      await succeeded(run);
      expect(run.journal().prompts).toHaveLength(20);
    });

    test.each(['watched', 'prepared'])(
      'the callbacks and the model see what they would without a pause: %s',
      async (agent) => {
        const turns = [{ ...LOOKUP, text: ['One'] }, REFUND, calling(call('lookup', {}, 'again')), ANSWER];
        const scripted = script(agent, turns, { notesPrompts: true });
        const [expected, run] = [await bare(scripted), await play(scripted)];
        expect(await approveInNewProcess(run)).toBe(expected.output);
        const names = new Set(expected.seen.map(([name]) => name));
        expect(names.size).toBe(agent === 'watched' ? 9 : 2);
        for (const name of names)
          expect([name, seen(run.journal(), name)]).toEqual([name, seen(expected, name)]);
      },
    );

    test('structured output is the output, and one that does not fit is an error', async () => {
      const run = await play(script('structured', [REFUND, { text: ['{"total":', '45}'] }]));
      expect(await approveAll(run)).toEqual({ total: 45 });
      expect(run.journal().seen).toEqual([['output', { total: 45 }]]);
      const misfit = await play(script('structured', [{ text: ['{"total":"45"}'] }]));
      expect(await misfit.result()).toMatchObject({
        status: 'error',
        error: expect.stringContaining('schema'),
      });
    });

    test("an approved tool's last streamed result goes through toModelOutput", async () => {
      expect(await approveAll(await play(script('streaming refund', [REFUND, ANSWER])))).toBe(
        'Done: refund=it is done',
      );
    });

    test('the log has the text as its transforms leave it', async () => {
      const run = await play(script('redacted', [{ text: ['Card 4242'] }]));
      expect(await succeeded(run)).toBe('Card ####');
      expect(await dataOf(run, 'message.delta')).toMatchObject([{ text: 'Card ####' }]);
    });

    test('its timeout fails the run', async () => {
      const run = await play(
        script('hurried', [LOOKUP, ANSWER], { tools: { lookup: { kind: 'plain', waits: true } } }),
      );
      expect(await run.result()).toMatchObject({ status: 'error', error: expect.stringMatching(/timeout/i) });
    });
  });

  describe('messages', () => {
    test('a Date and an instance of a class outlast a pause', async () => {
      const turns = [
        calling(call('lookup'), call('order')),
        calling(call('refund', { on: '1970-01-02' })),
        ANSWER,
      ];
      const run = await play(script('dated', turns));
      expect(await edit(run, { on: '1970-01-03' })).toMatchObject({
        params: { on: expect.stringContaining('1970-01-02') },
      });
      const epoch = new Date(0).toISOString();
      expect(await succeeded(run)).toBe(
        `Done: lookup={"at":"${epoch}"};order={"placed":"${epoch}"};refund=refunded`,
      );
      expect(run.journal().seen).toEqual([
        ['on', 2 * 86_400_000],
        ['at', 0],
      ]);
    });

    test('an image and an answered call in the input reach the model after a pause', async () => {
      const messages = [
        { role: 'user', content: [{ type: 'file', mediaType: 'image/png', data: 'AP+A' }] },
        {
          role: 'assistant',
          content: [{ type: 'tool-call', toolCallId: 'old', toolName: 'lookup', input: {} }],
        },
        {
          role: 'tool',
          content: [
            {
              type: 'tool-result',
              toolCallId: 'old',
              toolName: 'lookup',
              output: { type: 'text', value: 'found' },
            },
          ],
        },
      ];
      const run = await play(script(undefined, [{}, REFUND, ANSWER]), { messages });
      expect(await approveAll(run)).toContain('old=found');
      expect(run.journal().prompts.at(-1).bytes).toEqual([0, 255, 128]);
    });

    test.each([null, 7, [], { question: 'Why?' }])('an input of %j is refused in words', async (input) => {
      const run = await play(script(undefined, [ANSWER]), input);
      expect(await run.result()).toMatchObject({
        status: 'error',
        error: expect.stringContaining('must be a prompt'),
      });
    });

    test('a state too large for a checkpoint does not end an agent that never pauses', async () => {
      const tools = { lookup: { kind: 'plain', returns: 9_000_000 } };
      expect(await succeeded(await play({ tools, turns: [LOOKUP, { text: ['Done'] }] }))).toBe('Done');
    });
  });

  describe('the stream', () => {
    test('blocks of text that overlap stay apart', async () => {
      const delta = (id, delta) => ({ type: 'text-delta', id, delta });
      const edges = (type) => ['a', 'b'].map((id) => ({ type, id }));
      const parts = [
        ...edges('text-start'),
        delta('a', 'A1'),
        delta('b', 'B1'),
        delta('a', 'A2'),
        ...edges('text-end'),
      ];
      const run = await play(script(undefined, [{ parts }]));
      expect(await succeeded(run)).toBe('A1A2B1');
      const [a, b] = await dataOf(run, 'message.completed');
      expect([a.text, b.text]).toEqual(['A1A2', 'B1']);
      expect((await dataOf(run, 'message.delta')).map(({ message_id }) => message_id)).toEqual(
        [a, b, a].map(({ message_id }) => message_id),
      );
    });

    test.each(['content-filter', 'error', 'length'])(
      'a call in an answer that ends as %s is not asked about',
      async (finish) => {
        const run = await play(script(undefined, [{ ...REFUND, finish }]));
        expect(await run.result()).toMatchObject({ status: 'error', error: expect.stringContaining(finish) });
      },
    );

    test("a provider's error fails the run in its own words", async () => {
      const run = await play(
        script(undefined, [{ parts: [{ type: 'error', error: 'out of credit' }], finish: 'error' }]),
      );
      expect(await run.result()).toMatchObject({ status: 'error', error: 'out of credit' });
      expect(await dataOf(run, 'llm.failed')).toEqual([{ error: 'out of credit' }]);
    });

    test('a call that fits no tool is logged as failed, and the agent goes on', async () => {
      const run = await play(
        script(undefined, [calling(call('refund', { cents: 'all' }), call('missing')), ANSWER]),
      );
      await succeeded(run);
      expect(await dataOf(run, 'tool.completed')).toMatchObject([{ success: false }, { success: false }]);
    });
  });

  describe('approvals', () => {
    test("show the schema's defaults, which would run", async () => {
      const run = await play(script('defaulted', [calling(call('refund')), ANSWER]));
      expect((await run.nextPause()).pending_tool_calls).toMatchObject([{ params: { cents: 900 } }]);
    });

    test('an edit runs although it would need no approval, and the model sees it', async () => {
      const run = await play(script('large refunds, signed', [REFUND, ANSWER], { notesPrompts: true }));
      await edit(run, { cents: 5 });
      await succeeded(run);
      expect(run.journal().effects).toEqual([['refund', { cents: 5 }]]);
      expect(seen(run.journal(), 'prompt')[1][1].content).toMatchObject([{ input: { cents: 5 } }]);
    });

    test('the model is told of an edit that does not fit', async () => {
      const run = await play(script(undefined, [REFUND, ANSWER]));
      await edit(run, { cents: '5' });
      expect(await succeeded(run)).toMatch(/do not fit[^]*cents/);
    });

    test.each([undefined, 'short addresses'])(
      'real values reach neither the model nor the log (%s)',
      async (agent) => {
        const run = await play(
          script(agent, [calling(call('refund', { to: '<TO>' })), ANSWER], {
            tools: { refund: { kind: 'approval', returns: 2 } },
            options: { realValues: { '<TO>': 'real@example.com' } },
            notesPrompts: true,
          }),
        );
        expect(await approveAll(run)).toContain(agent ? 'do not fit' : 'xx');
        expect(JSON.stringify([seen(run.journal(), 'prompt'), await run.log()])).not.toContain('real@');
      },
    );

    test('a call with the id of an approved one is asked about too', async () => {
      const run = await play(script(undefined, [REFUND, REFUND, ANSWER]));
      await run.decide(await run.nextPause());
      await run.decide(await run.nextPause(), { approved: false });
      await succeeded(run);
      expect(run.journal().effects).toHaveLength(1);
    });

    test('two calls of a step with one id fail the run, as their answers could be confused', async () => {
      const run = await play(
        script(undefined, [calling(call('refund', { cents: 1 }), call('refund', { cents: 2 }))]),
      );
      expect(await run.result()).toMatchObject({
        status: 'error',
        error: expect.stringContaining('id of another'),
      });
    });

    test('a client tool that needs one is sent to the client only after it', async () => {
      const run = await play(
        script('approved client tool', [calling(call('selection'), call('refund')), ANSWER]),
      );
      await run.decide(await run.nextPause());
      const pause = await run.nextPause();
      expect(pause).toMatchObject({ kind: 'client_tool', pending_tool_calls: [{ name: 'selection' }] });
      await run.report(pause, [{ call_id: 'selection', success: false, error: 'no page' }]);
      expect(await succeeded(run)).toBe('Done: refund=refund did {};selection=no page');
      expect(run.journal().effects).toHaveLength(1);
    });

    test('a tool that is named as a client tool is not run by the worker', async () => {
      const run = await play(script(undefined, [LOOKUP, ANSWER], { options: { clientTools: ['lookup'] } }));
      await run.report(await run.nextPause(), [{ call_id: 'lookup', success: true, result: { rows: 2 } }]);
      expect(await succeeded(run)).toBe('Done: lookup={"rows":2}');
      expect(run.journal().effects).toEqual([]);
    });

    test("a provider's is asked for although the step also ran a tool, and its rejection is passed on", async () => {
      const turns = [calling(call('lookup'), call('deploy')), ANSWER];
      const run = await play(script(undefined, turns, { notesPrompts: true }));
      await run.decide(await run.nextPause(), { approved: false, reason: 'not today' });
      await succeeded(run);
      expect(run.journal().effects).toEqual([['lookup', {}]]);
      expect(seen(run.journal(), 'prompt')[1].at(-1).content.at(-1)).toMatchObject({
        approved: false,
        reason: 'not today',
      });
    });

    test.each(['recorded', 'tool'])(
      "a provider's call is not approved twice after kill -9 at: %s",
      async (dieAt) => {
        const run = await play(script(undefined, [calling(call('deploy')), ANSWER], { dieAt }));
        await run.decide(await run.nextPause());
        await run.replaceWorker();
        const again = await run.nextPause();
        expect(again !== null).toBe(dieAt === 'tool');
        if (again) await run.decide(again, { approved: false });
        await succeeded(run);
        expect(run.journal().effects).toEqual([['deploy', {}]]);
      },
    );

    if (version === 7) {
      test('toolApproval asks a person only where it says so', async () => {
        const calls = [5, 500, 5_000].map((cents) => call('lookup', { cents }, `for-${cents}`));
        const run = await play(script('policy', [calling(...calls), ANSWER]));
        const pause = await run.nextPause();
        expect(pause.pending_tool_calls).toMatchObject([{ id: 'for-500' }]);
        await run.decide(pause);
        await succeeded(run);
        expect(run.journal().effects.map(([, { cents }]) => cents)).toEqual([5, 500]);
        expect((await dataOf(run, 'tool.completed')).map(({ success }) => success)).toEqual([
          false,
          true,
          true,
        ]);
      });

      test('an edit that toolApproval denies is logged as failed', async () => {
        const run = await play(script('policy', [calling(call('lookup', { cents: 500 })), ANSWER]));
        await edit(run, { cents: 5_000 });
        await succeeded(run);
        expect(run.journal().effects).toEqual([]);
        expect(await dataOf(run, 'tool.completed')).toMatchObject([{ success: false }]);
      });

      test('an edit is refined, and its tool gets its context', async () => {
        const run = await play(script('tool context', [REFUND, ANSWER]));
        await edit(run, { cents: 2.6 });
        expect(await succeeded(run)).toBe('Done: refund=3 from First');
      });
    }
  });
});
