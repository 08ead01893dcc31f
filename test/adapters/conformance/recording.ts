import { approveAll, dataOf, lastResults, ofType, succeeded } from '../runs.js';
import { call, script, TOOLS } from './scripts.js';

export function describeRecording({ play, has }) {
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

    test('refuses a pause whose checkpoint is too large, before anyone is asked', async () => {
      const tools = { ...TOOLS, lookup: { kind: 'plain', returns: 9_000_000 } };
      const run = await play({
        tools,
        saver: 'none',
        turns: [{ calls: [call('lookup')] }, { calls: [call('refund')] }],
      });
      expect(await run.nextPause()).toBeNull();
      expect(await run.result()).toMatchObject({
        status: 'error',
        error: expect.stringContaining('larger than'),
      });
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
}
