import * as fc from 'fast-check';
import { approveAll } from '../runs.js';
import { ANSWER, TOOLS } from './scripts.js';

export function describeSameness({ play, bare }) {
  const sorted = (effects) => effects.map((effect) => JSON.stringify(effect)).sort();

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
    await fc.assert(fc.property(turns, agrees), { seed: 2027, numRuns: 15, endOnFailure: true });
  });
}
