import { until } from '../../support/until.js';
import { approveAll, dataOf, edit, lastResults, succeeded } from '../runs.js';
import { call, REFUND, script } from './scripts.js';

export function describePauses({ play, execute, forged, has }) {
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
          editable: true,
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

    const edited = async (params) => {
      const run = await play(REFUND);
      await edit(run, params);
      await succeeded(run);
      return run;
    };

    test('runs the edit', async () => {
      expect((await edited({ cents: 250 })).journal().effects).toEqual([['refund', { cents: 250 }]]);
    });

    test('tells the model of an edit beside real values, and of none of those', async () => {
      const run = await play(
        script([call('refund', { to: ['<EMAIL>'], cents: 500, note: 'first' })], {
          tools: { refund: { kind: 'approval', returns: 2 } },
          options: { realValues: { '<EMAIL>': 'real@example.com' } },
          notesPrompts: true,
        }),
      );
      await edit(run, { to: ['<EMAIL>'], cents: 12_345 });
      await succeeded(run);
      const { effects, seen } = run.journal();
      expect(effects).toEqual([['refund', { to: ['real@example.com'], cents: 12_345 }]]);
      expect(JSON.stringify(seen.at(-1))).toMatch(/cents\W+12345/);
      expect(JSON.stringify([seen, await run.log()])).not.toContain('real@');
    });

    test('logs an edit that only the tool itself refuses as a failure', async () => {
      const run = await edited({ cents: -1 });
      expect(run.journal().effects).toEqual([]);
      expect(dataOf(await run.log(), 'tool.completed')).toMatchObject([
        { tool_name: 'refund', success: false, error: expect.any(String) },
      ]);
    });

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

    test('needs no serve', async () => {
      expect(await execute(REFUND)).toMatchObject({
        status: 'success',
        output: expect.stringContaining('refund did'),
      });
    });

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
}
