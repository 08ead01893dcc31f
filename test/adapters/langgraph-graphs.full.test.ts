import { useFramework } from './harness.js';
import { call, failed, REFUND, REFUNDED, script } from './langgraph-scripts.js';
import { approveAll, dataOf, succeeded } from './runs.js';

const { play } = useFramework({ driver: 'langgraph' });

describe('a client tool in one subgraph', () => {
  const setup = { shape: 'breakpoint and tool', tools: { selection: { kind: 'client' } } };
  const report = (run, pause) => run.report(pause, [{ call_id: 'selection', success: true, result: 'text' }]);

  test('does not let another pass its breakpoint', async () => {
    const run = await play(script({ ...setup, breaks: true }), {});
    const question = await run.nextPause();
    expect(question).toMatchObject({ options: ['Continue', 'Stop'] });
    await run.answer(question, 'Continue');
    const pause = await run.nextPause();
    expect(run.journal().effects).toEqual([]);
    await report(run, pause);
    expect(await succeeded(run)).toEqual({ notes: ['refund did {}', 'text'] });
  });

  test('is not taken for a breakpoint', async () => {
    const run = await play(script(setup), {});
    await report(run, await run.nextPause());
    expect(await succeeded(run)).toEqual({ notes: ['refund did {}', 'text'] });
  });
});

describe('an approved tool whose own agent asks for an approval', () => {
  const tools = { helper: { kind: 'approval', delegates: [{ calls: [REFUND] }, { text: ['private'] }] } };

  async function askedAboutBoth(turns) {
    const run = await play(script({ tools, ...(turns && { turns }) }, [call('helper')]));
    await run.decide(await run.nextPause());
    const pause = await run.nextPause();
    expect(pause.pending_tool_calls).toMatchObject([{ name: 'refund' }, { name: 'helper' }]);
    return [run, pause];
  }

  test("is asked about again together with that, and its agent's words stay out of the views", async () => {
    const [run, pause] = await askedAboutBoth();
    await run.decide(pause);
    expect(await run.nextPause()).toBeNull();
    expect(await succeeded(run)).toBe('call-helper=helper did {}');
    expect(run.journal().effects).toEqual([REFUNDED, ['helper', {}]]);
    expect(JSON.stringify(await run.log(false))).not.toContain('private');
  });

  test('can then be rejected, and the call within it is logged as failed', async () => {
    const later = { calls: [{ ...REFUND, id: 'later' }] };
    const [run, pause] = await askedAboutBoth([{ calls: [call('helper')] }, later, { text: ['Done'] }]);
    const decisions = pause.pending_tool_calls.map(({ id, name }) => ({
      call_id: id,
      approved: name === 'refund',
    }));
    await run.decide(pause, { decisions });
    await run.decide(await run.nextPause(), { approved: false });
    await succeeded(run);
    expect(run.journal().effects).toEqual([]);
    expect(dataOf(await run.log(), 'tool.completed').at(-1)).toMatchObject({
      tool_name: 'refund',
      success: false,
    });
  });
});

test.each(['batched', 'per_call'])(
  'two calls of a step with one id fail the run, as their answers could be confused (%s)',
  async (interruptMode) => {
    const run = await play(script({ review: { interruptMode } }, [call('refund', { cents: 1 }), REFUND]));
    expect(await run.nextPause()).toBeNull();
    await failed(run, 'id of another');
  },
);

test('a tool that the graph has given up on does not hold the run', async () => {
  const run = await play(
    script({ wraps: 'giving up', tools: { lookup: { kind: 'plain', waits: true } } }, [call('lookup')]),
  );
  expect(await approveAll(run)).toBe('call-lookup=too slow');
});

test('an approved tool that would start out of the reach of the adapter does not start', async () => {
  const run = await play(script({ wraps: 'past invoke' }));
  await run.decide(await run.nextPause());
  await failed(run, 'cannot be held to its approval');
  expect(run.journal().effects).toEqual([]);
});

test('a message that the recording cannot read does not end the run', async () => {
  const run = await play({
    provider: 'google',
    turns: [{ blocks: ['odd'], calls: [call('lookup')] }, { text: ['Done'] }],
    tools: { lookup: { kind: 'plain' } },
  });
  expect(await succeeded(run)).toBe('Done');
});

test("the graph's own configuration is kept", async () => {
  const run = await play(script({ shape: 'configured' }), {});
  expect(await succeeded(run)).toEqual({ notes: [77, 'ann'] });
  expect(run.journal().seen).toContainEqual(['callback', undefined]);
});

describe("an interrupt's responseSchema", () => {
  test.each([
    ['boolean', { answer: false }, false],
    ['form', { seats: 3 }, { seats: 3 }],
  ])('is a form, whose value the node gets: %s', async (asks, value, answer) => {
    const run = await play(script({ shape: 'typed', asks }), {});
    const pause = await run.nextPause();
    await expect(run.fill(pause, { answer: 'no', seats: 0 })).rejects.toMatchObject({ status: 400 });
    await run.fill(pause, value);
    expect(await succeeded(run)).toEqual({ notes: [answer] });
  });

  test('that is not flat is answered with JSON as text', async () => {
    const run = await play(script({ shape: 'typed', asks: 'nested' }), {});
    await run.answer(await run.nextPause(), '{"to": {"city": "Oslo"}}');
    expect(await succeeded(run)).toEqual({ notes: [{ to: { city: 'Oslo' } }] });
  });
});

test("a review's argsSchema takes the place of its tool's", async () => {
  const argsSchema = { type: 'object', properties: { cents: { maximum: 500 } } };
  const run = await play(script({ tools: { refund: { kind: 'approval', allowed: ['edit'], argsSchema } } }));
  expect((await run.nextPause()).pending_tool_calls).toMatchObject([{ input_schema: argsSchema }]);
});
