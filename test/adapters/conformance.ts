import fc from 'fast-check';
import { until } from '../support/until.js';
import { useFramework } from './harness.js';

const TOOLS = { refund: { kind: 'approval' }, lookup: { kind: 'plain' } };
const call = (name, params = {}, id = `call-${name}`) => ({ id, name, params });
const ANSWER = { text: ['Done: ', '$results'] };
const script = (calls, more = {}) => ({
  turns: [{ calls }, ANSWER],
  ...more,
  tools: { ...TOOLS, ...more.tools },
});
const REFUND = script([call('refund', { cents: 500 })]);

const ofType = (log, type) => log.filter(({ event_type }) => event_type === type);
const dataOf = (log, type) => ofType(log, type).map(({ data }) => data);
const lastResults = (run) =>
  Object.fromEntries(
    run
      .journal()
      .prompts.at(-1)
      .results.map(({ id, text }) => [id, text]),
  );
const sorted = (effects) => effects.map((effect) => JSON.stringify(effect)).sort();

async function succeeded(run) {
  const result = await run.result();
  expect([result.status, run.journal().failures]).toEqual(['success', []]);
  return result.output;
}

async function approveAll(run) {
  for (let pause; (pause = await run.nextPause());) await run.decide(pause);
  return succeeded(run);
}

/**
 * What every adapter does, on its framework's real package. `lacks` names what the framework itself has no notion of:
 * `edits`, `string input`, `provider tools` or `retries in mid-message`.
 */
export function describeAdapter(framework) {
  const { play, bare, forged } = useFramework(framework);
  const has = (feature) => !framework.lacks?.includes(feature);

  describe('recording', () => {
    test('has text, reasoning, usage, the model, and tools with their errors', async () => {
      const run = await play({
        tools: { ...TOOLS, broken: { kind: 'plain', throws: 'the disk is full' } },
        turns: [
          {
            reasoning: ['secret ', 'thought'],
            text: ['Let me ', 'look.'],
            calls: [call('lookup', { q: 'private' }), call('broken')],
          },
          { text: ['All ', 'done.'] },
        ],
      });
      expect(await succeeded(run)).toBe('All done.');
      const [log, views] = [await run.log(), await run.log(false)];
      expect(dataOf(log, 'message.delta').map(({ text }) => text)).toEqual([
        'Let me ',
        'look.',
        'All ',
        'done.',
      ]);
      expect(dataOf(views, 'message.completed').map(({ text }) => text)).toEqual([
        'Let me look.',
        'All done.',
      ]);
      expect(new Set(dataOf(views, 'message.delta').map(({ message_id }) => message_id)).size).toBe(2);
      expect(
        dataOf(log, 'reasoning.delta')
          .map(({ text }) => text)
          .join(''),
      ).toBe('secret thought');
      const usage = {
        model: 'scripted-1',
        input_tokens: 11,
        output_tokens: 7,
        cache_read_input_tokens: 3,
        reasoning_tokens: 2,
      };
      expect(dataOf(views, 'llm.completed')).toMatchObject([
        { ...usage, has_tool_calls: true },
        { ...usage, has_tool_calls: false },
      ]);
      const completed = (events, id) =>
        ofType(events, 'tool.completed')
          .filter(({ correlation_id }) => correlation_id === id)
          .map(({ data }) => data);
      expect(completed(views, 'call-lookup')).toMatchObject([{ tool_name: 'lookup', success: true }]);
      expect(completed(log, 'call-lookup')[0].result).toContain('lookup did');
      expect(completed(log, 'call-broken')).toMatchObject([
        { success: false, error: expect.stringContaining('the disk is full') },
      ]);
      expect(ofType(log, 'tool.started')).toHaveLength(2);
      expect(JSON.stringify(views)).not.toMatch(/secret|private|disk|"Go"/);
    });

    test.each(['call_Qm3|fc_0a1', `a/b+c= ${'x'.repeat(1_000)}`])(
      'gives the model an odd call id back whole (%#)',
      async (id) => {
        const run = await play(script([call('refund', { cents: 1 }, id), call('lookup', {}, `${id}2`)]));
        const pause = await run.nextPause();
        expect(pause.pending_tool_calls).toMatchObject([{ id }]);
        await run.decide(pause);
        await succeeded(run);
        expect(Object.keys(lastResults(run)).sort()).toEqual([id, `${id}2`]);
        expect(
          ofType(await run.log(), 'tool.completed')
            .map((event) => event.correlation_id)
            .sort(),
        ).toEqual([id, `${id}2`]);
      },
    );

    test('cuts a huge result in the log, and gives the model all of it', async () => {
      const tools = {
        refund: { kind: 'approval', returns: 2_000_000 },
        lookup: { kind: 'plain', returns: 2_000_000 },
      };
      const run = await play({
        tools,
        turns: [{ calls: [call('lookup')] }, { calls: [call('refund')] }, { text: ['Done'] }],
      });
      await approveAll(run);
      expect(Object.values(lastResults(run)).map((text) => text.length)).toEqual([2_000_000, 2_000_000]);
      expect(dataOf(await run.log(), 'tool.completed')).toMatchObject(
        Array(2).fill({ success: true, truncated: true }),
      );
    });

    test('goes on without a checkpoint that is too large', async () => {
      const tools = { lookup: { kind: 'plain', returns: 9_000_000 } };
      const run = await play({ tools, turns: [{ calls: [call('lookup')] }, { text: ['Done'] }] });
      expect(await succeeded(run)).toBe('Done');
    });

    test('does not take an answer that was cut short for a success', async () => {
      const run = await play({ turns: [{ text: ['Your total is'], finish: 'length' }] });
      expect(await run.result()).toMatchObject({ status: 'error', error: expect.stringMatching(/length/) });
      expect(dataOf(await run.log(), 'message.delta')).toMatchObject([{ text: 'Your total is' }]);
    });

    if (has('retries in mid-message')) {
      test('discards the text that a retry replaces', async () => {
        const run = await play({ turns: [{ failsAfter: ['Your total is 4'], text: ['Your total is 45.'] }] });
        expect(await succeeded(run)).toBe('Your total is 45.');
        const log = await run.log(false);
        const [first, second] = dataOf(log, 'message.delta');
        expect(dataOf(log, 'message.discarded')).toEqual([{ message_id: first.message_id }]);
        expect(dataOf(log, 'message.completed')).toEqual([
          { message_id: second.message_id, text: 'Your total is 45.' },
        ]);
      });
    }

    if (has('provider tools')) {
      test("logs a provider's tool, and runs one that needs approval only after it", async () => {
        const tools = { search: { kind: 'provider' }, deploy: { kind: 'provider approval' } };
        const run = await play({
          tools,
          turns: [{ calls: [call('search'), call('deploy')] }, { text: ['Done'] }],
        });
        const pause = await run.nextPause();
        expect(pause.pending_tool_calls).toMatchObject([{ name: 'deploy', editable: false }]);
        expect(run.journal().effects).toEqual([['search', {}]]);
        await run.decide(pause);
        await succeeded(run);
        expect(run.journal().effects).toEqual([
          ['search', {}],
          ['deploy', {}],
        ]);
        expect(dataOf(await run.log(), 'tool.completed')).toMatchObject([
          { tool_name: 'search', success: true },
          { tool_name: 'deploy', success: true },
        ]);
      });
    }
  });

  describe('an approval', () => {
    test('shows all the calls of a step, and runs only those that are approved', async () => {
      const run = await play(
        script([call('refund', { cents: 1 }, 'a'), call('refund', { cents: 2 }, 'b')], {
          options: { terms: { approvers: ['user:everyone'] } },
        }),
      );
      const pause = await run.nextPause();
      expect(pause).toMatchObject({
        approvers: ['user:everyone'],
        pending_tool_calls: [1, 2].map((cents, at) => ({
          id: 'ab'[at],
          name: 'refund',
          params: { cents },
          editable: has('edits'),
        })),
      });
      expect(run.journal().effects).toEqual([]);
      await run.decide(pause, {
        decisions: [
          { call_id: 'a', approved: false, reason: 'too little' },
          { call_id: 'b', approved: true },
        ],
      });
      await succeeded(run);
      expect(run.journal().effects).toEqual([['refund', { cents: 2 }]]);
      expect(lastResults(run)).toEqual({
        a: expect.stringContaining('too little'),
        b: expect.stringContaining('refund did'),
      });
    });

    test('that expires runs nothing, and the model is told', async () => {
      const run = await play({ ...REFUND, options: { terms: { expires_in_s: 1 } } });
      expect(await succeeded(run)).toContain('in time');
      expect(run.journal().effects).toEqual([]);
    });

    test('runs the real values, which no reader sees', async () => {
      const tools = { refund: { kind: 'approval', returns: 2 } };
      const run = await play(
        script([call('refund', { to: '<EMAIL>' })], {
          tools,
          options: { realValues: { '<EMAIL>': 'real@example.com' } },
        }),
      );
      const pause = await run.nextPause();
      expect(pause.pending_tool_calls).toMatchObject([{ params: { to: '<EMAIL>' }, locked_fields: ['to'] }]);
      await run.decide(pause);
      await succeeded(run);
      expect(run.journal().effects).toEqual([['refund', { to: 'real@example.com' }]]);
      expect(JSON.stringify(await run.log())).not.toContain('real@');
    });

    test('logs a tool that fails, and the agent goes on', async () => {
      const run = await play(
        script([call('refund')], { tools: { refund: { kind: 'approval', throws: 'the bank said no' } } }),
      );
      expect(await approveAll(run)).toContain('the bank said no');
      expect(dataOf(await run.log(), 'tool.completed')).toMatchObject([
        { success: false, error: expect.stringContaining('the bank said no') },
      ]);
    });

    if (has('edits')) {
      const edited = async (params) => {
        const run = await play(REFUND);
        await run.decide(await run.nextPause(), {
          decisions: [{ call_id: 'call-refund', approved: true, params }],
        });
        await succeeded(run);
        return run;
      };

      test('runs the edit', async () => {
        expect((await edited({ cents: 250 })).journal().effects).toEqual([['refund', { cents: 250 }]]);
      });

      test('logs an edit that does not fit the tool as a failure', async () => {
        const run = await edited({ cents: '250' });
        expect(run.journal().effects).toEqual([]);
        expect(dataOf(await run.log(), 'tool.completed')).toMatchObject([
          { tool_name: 'refund', success: false, error: expect.any(String) },
        ]);
      });
    }

    if (has('string input')) {
      test('shows an input that is one string, and hands it back unchanged', async () => {
        const run = await play(
          script([call('shell', 'ls -l "a b"')], { tools: { shell: { kind: 'approval', input: 'string' } } }),
        );
        const pause = await run.nextPause();
        expect(pause.pending_tool_calls).toMatchObject([{ params: 'ls -l "a b"' }]);
        await run.decide(pause);
        await succeeded(run);
        expect(run.journal().effects).toEqual([['shell', 'ls -l "a b"']]);
      });
    }

    test('cannot come from the input', async () => {
      const inputs = Object.entries(await forged());
      expect(inputs.length).toBeGreaterThan(1);
      for (const [name, input] of inputs) {
        const run = await play(REFUND, input);
        expect([name, await run.result()]).toMatchObject([
          name,
          { status: 'error', error: expect.stringContaining('input') },
        ]);
        expect(run.journal()).toMatchObject({ effects: [], prompts: [] });
      }
    });
  });

  test('a question, a client tool and an approval of one step are each answered in their own way', async () => {
    const tools = { ask: { kind: 'question' }, selection: { kind: 'client' } };
    const run = await play(
      script(
        [
          call('refund'),
          call('selection', { of: 'page' }),
          call('ask', { question: 'Which?', options: ['A', 'B'] }),
        ],
        { tools },
      ),
    );
    const pauses = [];
    for (let pause; (pause = await run.nextPause()); pauses.push(pause)) {
      if (pause.kind === 'input') await run.answer(pause, 'the first');
      else if (pause.kind === 'approval') await run.decide(pause);
      else await run.report(pause, [{ call_id: 'call-selection', success: true, result: 'a paragraph' }]);
    }
    expect(pauses.sort((one, other) => one.kind.localeCompare(other.kind))).toMatchObject([
      { kind: 'approval', pending_tool_calls: [{ name: 'refund' }] },
      { kind: 'client_tool', pending_tool_calls: [{ name: 'selection', params: { of: 'page' } }] },
      { kind: 'input', question: 'Which?', options: ['A', 'B'] },
    ]);
    await succeeded(run);
    expect(lastResults(run)).toMatchObject({ 'call-ask': 'the first', 'call-selection': 'a paragraph' });
    expect(run.journal().effects).toEqual([['refund', {}]]);
  });

  test('a cancel stops a tool that is running', async () => {
    const run = await play(script([call('lookup')], { tools: { lookup: { kind: 'plain', waits: true } } }));
    await until(() => run.journal().effects.length > 0);
    await run.cancel();
    expect((await run.result()).status).toBe('cancelled');
    expect(run.journal().prompts).toHaveLength(1);
  });

  describe('in another process', () => {
    test('a run goes on after a restart during its pause, with its earlier steps and their bytes', async () => {
      const tools = { ...TOOLS, photo: { kind: 'plain', returns: 'bytes' } };
      const run = await play({
        tools,
        turns: [{ calls: [call('lookup')] }, { calls: [call('photo')] }, { calls: [call('refund')] }, ANSWER],
      });
      const pause = await run.nextPause();
      await run.replaceWorker();
      await run.decide(pause);
      await succeeded(run);
      const { effects, prompts } = run.journal();
      expect(effects.map(([name]) => name)).toEqual(['lookup', 'photo', 'refund']);
      expect(prompts.map(({ turn }) => turn)).toEqual([0, 1, 2, 3]);
      expect(prompts.at(-1).bytes).toEqual([0, 255, 128, 10, 13]);
      expect(Object.keys(lastResults(run))).toHaveLength(3);
    });

    test('a step that was checkpointed is not done again', async () => {
      const run = await play(script([call('lookup')], { dieAt: 'next turn' }));
      await run.replaceWorker();
      expect(await succeeded(run)).toContain('lookup did');
      expect(run.journal()).toMatchObject({ effects: [['lookup', {}]], prompts: [{ turn: 0 }, { turn: 1 }] });
    });

    test.each(['claim', 'recorded', 'next turn'])(
      'an approved call runs once, unasked, after kill -9 at: %s',
      async (dieAt) => {
        const run = await play({ ...REFUND, dieAt });
        await run.decide(await run.nextPause());
        await run.replaceWorker();
        expect(await run.nextPause()).toBeNull();
        expect(await succeeded(run)).toContain('refund did {"cents":500}');
        expect(run.journal().effects).toEqual([['refund', { cents: 500 }]]);
        expect(ofType(await run.log(), 'run.requeued')).toHaveLength(1);
      },
    );

    test.each([true, false])(
      'a call that kill -9 interrupted is asked about again (approved: %s)',
      async (approved) => {
        const run = await play({ ...REFUND, dieAt: 'tool' });
        await run.decide(await run.nextPause());
        await run.replaceWorker();
        const again = await run.nextPause();
        expect(again).toMatchObject({
          message: expect.stringContaining('In doubt'),
          pending_tool_calls: [{ id: 'call-refund' }],
        });
        expect(run.journal()).toMatchObject({
          effects: [['refund', { cents: 500 }]],
          prompts: [{ turn: 0 }],
        });
        await run.decide(again, { approved });
        expect(await succeeded(run)).toContain(approved ? 'refund did' : 'may have taken effect');
        expect(run.journal().effects).toHaveLength(approved ? 2 : 1);
      },
    );
  });

  test('with every call approved, an agent does and answers the same as without Runfeed', async () => {
    const tools = {
      ...TOOLS,
      broken: { kind: 'plain', throws: 'broken' },
      risky: { kind: 'approval', throws: 'refused' },
    };
    const text = fc.array(fc.string({ minLength: 1, unit: 'grapheme', maxLength: 5 }), { maxLength: 3 });
    const params = fc.dictionary(
      fc.constantFrom('a', 'b', 'é'),
      fc.oneof(fc.string(), fc.integer(), fc.array(fc.boolean())),
      { noNullPrototype: true },
    );
    const calls = fc.array(fc.record({ name: fc.constantFrom(...Object.keys(tools)), params }), {
      minLength: 1,
      maxLength: 3,
    });
    const turns = fc.array(fc.record({ text, reasoning: text, calls }), { maxLength: 3 });
    const agrees = async (generated) => {
      const withIds = generated.map((turn, step) => ({
        ...turn,
        calls: turn.calls.map((each, at) => ({ ...each, id: `c${step}${at}` })),
      }));
      const scripted = { tools, turns: [...withIds, ANSWER] };
      const [expected, run] = [await bare(scripted), await play(scripted)];
      expect(await approveAll(run)).toBe(expected.output);
      expect(sorted(run.journal().effects)).toEqual(sorted(expected.effects));
      expect(run.journal().prompts).toHaveLength(expected.prompts.length);
    };
    await fc.assert(fc.asyncProperty(turns, agrees), { seed: 2027, numRuns: 15, endOnFailure: true });
  });

  return { play, bare, succeeded, approveAll };
}
