import { lastResults, ofType, succeeded } from '../runs.js';
import { ANSWER, call, REFUND, script, TOOLS } from './scripts.js';

export function describeProcesses({ play }) {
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

    test('an image that the log could not keep does not go to the model as one', async () => {
      const tools = { refund: { kind: 'approval', returns: 'bytes' } };
      const run = await play(script([call('refund')], { tools, dieAt: 'recorded' }));
      await run.decide(await run.nextPause());
      await run.replaceWorker();
      expect(await succeeded(run)).toContain('[truncated: ');
      expect(run.journal().prompts.at(-1).bytes).toBeUndefined();
      expect(run.journal().effects).toHaveLength(1);
    });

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
}
