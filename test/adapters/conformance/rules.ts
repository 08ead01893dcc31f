import { approveAll, lastResults, succeeded } from '../runs.js';
import { call, REFUND, script } from './scripts.js';

const objectOf = (properties) => ({ type: 'object', properties });
const nestedBy = (depth) => (depth === 0 ? {} : objectOf({ inner: nestedBy(depth - 1) }));

export function describeRules({ play, has }) {
  describe("a tool's schema", () => {
    test('refuses an edit that does not fit, and the approval is still to be had', async () => {
      const run = await play(REFUND);
      const pause = await run.nextPause();
      const edit = (params) =>
        run.decide(pause, { decisions: [{ call_id: 'call-refund', approved: true, params }] });
      await expect(edit({ cents: '250' })).rejects.toMatchObject({
        status: 400,
        message: expect.stringContaining('cents'),
      });
      await edit({ cents: 250 });
      await succeeded(run);
      expect(run.journal().effects).toEqual([['refund', { cents: 250 }]]);
    });

    test.each([
      ['too large', { ...objectOf({}), description: 'x'.repeat(2_000_000) }],
      ['malformed', objectOf({ cents: { minimum: 'none' } })],
      ['too deep', nestedBy(40)],
    ])('that is %s is left out, and the others are kept', async (_, schema) => {
      const run = await play(
        script([call('odd'), call('refund')], { tools: { odd: { kind: 'approval', schema } } }),
      );
      const pause = await run.nextPause();
      expect(pause.pending_tool_calls.map((each) => 'input_schema' in each)).toEqual([false, true]);
      await run.decide(pause);
      await succeeded(run);
      expect(run.journal().effects).toHaveLength(2);
    });

    test('is left out where the rest of the pause leaves no room for it', async () => {
      const schema = { ...objectOf({}), description: 'x'.repeat(200_000) };
      const run = await play(
        script([call('odd')], {
          options: { terms: { message: 'x'.repeat(900_000) } },
          tools: { odd: { kind: 'approval', schema } },
        }),
      );
      expect(await approveAll(run)).toContain('odd did');
    });
  });

  if (has('typed question tools')) {
    test("a question tool's output schema is its form, and the value is its result", async () => {
      const answers = {
        ...objectOf({ seats: { type: 'integer' } }),
        required: ['seats'],
        additionalProperties: false,
      };
      const run = await play(
        script([call('ask', { question: 'How many?' })], { tools: { ask: { kind: 'question', answers } } }),
      );
      const pause = await run.nextPause();
      expect(pause).toMatchObject({ question: 'How many?', schema: answers });
      await run.fill(pause, { seats: 3 });
      await succeeded(run);
      expect(lastResults(run)).toEqual({ 'call-ask': '{"seats":3}' });
    });
  }

  test('a quorum and an escalation apply to approvals, and not to questions', async () => {
    const escalate = [{ after_s: 3_600, approvers: ['group:board'] }];
    const terms = { approvers: ['user:everyone', 'group:finance'], required_approvals: 2, escalate };
    const calls = [call('ask', { question: 'Why?' })];
    const run = await play({
      ...script([], { tools: { ask: { kind: 'question' } }, options: { terms } }),
      turns: [{ calls }, ...REFUND.turns],
    });
    await run.answer(await run.nextPause(), 'Because');
    const pause = await run.nextPause();
    expect(pause).toMatchObject({
      required_approvals: 2,
      escalates_to: ['group:board'],
      pending_tool_calls: [{ editable: false }],
    });
    expect(await run.decide(pause)).toMatchObject({ status: 'waiting_approval' });
    await run.decideAs({ subject: 'second', groups: ['finance'] }, pause);
    await succeeded(run);
    expect(run.journal().effects).toEqual([['refund', { cents: 500 }]]);
  });
}
