import { ANSWER, call, calling, LOOKUP, REFUND, script, seen, VERSIONS } from './ai-sdk-scripts.js';
import { useFramework } from './harness.js';
import { approveAll, dataOf, edit, succeeded } from './runs.js';

describe.each(VERSIONS)('approvals in AI SDK $version', ({ version, ...framework }) => {
  const { play } = useFramework(framework);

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
    await edit(run, { cents: -5 });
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
      expect(dataOf(await run.log(), 'tool.completed').map(({ success }) => success)).toEqual([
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
      expect(dataOf(await run.log(), 'tool.completed')).toMatchObject([{ success: false }]);
    });

    test('an edit is refined, and its tool gets its context', async () => {
      const run = await play(script('tool context', [REFUND, ANSWER]));
      await edit(run, { cents: 2.6 });
      expect(await succeeded(run)).toBe('Done: refund=3 from First');
    });
  }
});
