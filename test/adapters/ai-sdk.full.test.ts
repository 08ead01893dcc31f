import { resolve } from 'node:path';
import ts from 'typescript';
import { ANSWER, call, calling, LOOKUP, REFUND, script, seen, VERSIONS } from './ai-sdk-scripts.js';
import { describeAdapter } from './conformance/index.js';
import { approveAll, dataOf, edit, succeeded } from './runs.js';

describe.each(VERSIONS)('AI SDK $version', ({ version, ...framework }) => {
  const { play, bare } = describeAdapter(framework);

  async function approveInNewProcess(run) {
    const pause = await run.nextPause();
    await run.replaceWorker();
    await run.decide(pause);
    return approveAll(run);
  }

  test('the published types compile, and infer what streamText does', () => {
    const ai = resolve('node_modules', version === 6 ? 'ai-v6' : 'ai', 'dist/index.d.ts');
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
    test('must have a model', async () => {
      await expect(play(script('without a model', []))).rejects.toThrow('needs a model');
    });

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
      expect(dataOf(await run.log(), 'message.delta')).toMatchObject([{ text: 'Card ####' }]);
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
      const [a, b] = dataOf(await run.log(), 'message.completed');
      expect([a.text, b.text]).toEqual(['A1A2', 'B1']);
      expect(dataOf(await run.log(), 'message.delta').map(({ message_id }) => message_id)).toEqual(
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
      expect(dataOf(await run.log(), 'llm.failed')).toEqual([{ error: 'out of credit' }]);
    });

    test('a call that fits no tool is logged as failed, and the agent goes on', async () => {
      const run = await play(
        script(undefined, [calling(call('refund', { cents: 'all' }), call('missing')), ANSWER]),
      );
      await succeeded(run);
      expect(dataOf(await run.log(), 'tool.completed')).toMatchObject([
        { success: false },
        { success: false },
      ]);
    });
  });
});
