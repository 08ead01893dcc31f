import { appendFileSync } from 'node:fs';
import { z } from 'zod';

export const PARAMS = z.looseObject({
  cents: z
    .number()
    .refine((cents) => cents >= 0)
    .optional(),
});

/**
 * What a driver builds an agent on: the tools and the model's turns of one script, with a journal of what they were asked.
 *
 * A script is `{ tools, turns, options, dieAt }`:
 * - `tools[name]` is `{ kind, input, returns, throws, waits }`. `kind` is `plain`, `approval`, `client`, `question`, `provider` (run by
 *   the provider) or `provider approval`. `input` is `string` for a tool that takes one string. Any other takes an object with
 *   any fields, in which `cents`, if present, must be a number. Only the tool itself knows that it must not be negative.
 *   `schema` is a JSON Schema in place of that, and `answers` is one for a question's answer.
 * - A turn is `{ text, reasoning, calls, finish, failsAfter }`. `text`, `reasoning` and `failsAfter` are lists of pieces to
 *   stream, and `calls` is a list of `{ id, name, params }`. `finish` may be `length`. With `failsAfter`, the first try streams that
 *   and fails, and the agent is set up to retry. A turn with no calls, or only the provider's, is the last.
 * - `options` are the adapter's. `realValues` there stands for `executionParams`: it replaces those strings in the arguments.
 */
export class Stage {
  /** Of every turn. */
  usage = { input: 11, output: 7, cached: 3, reasoning: 2 };
  model = 'scripted-1';
  /** What the model waits for before each piece. */
  pace = () => undefined;

  constructor(script, journal) {
    this.script = script;
    this.tools = script.tools ?? {};
    this.note = (entry) => appendFileSync(journal, `${JSON.stringify(entry)}\n`);
  }

  get options() {
    const { realValues, ...options } = this.script.options ?? {};
    const named = (kind) => Object.keys(this.tools).filter((name) => this.tools[name].kind === kind);
    const replace = (_, value) => (typeof value === 'string' && realValues[value]) || value;
    const executionParams = realValues && (({ params }) => JSON.parse(JSON.stringify(params), replace));
    return { clientTools: named('client'), questionTools: named('question'), executionParams, ...options };
  }

  /**
   * The model's next turn. It keeps no state, so it goes on in another process.
   * @param turn how many turns of the assistant the prompt holds.
   * @param results the prompt's tool results as `{ id, text }`, in any order: a failure or a rejection by its words.
   * @param bytes any image that the prompt holds, as a list of numbers.
   * @param whole the prompt itself, which is noted if the script has `notesPrompts`.
   */
  turn({ turn, results, bytes, whole }) {
    if (turn > 0) this.reach('next turn');
    this.note({ turn, results, bytes });
    if (this.script.notesPrompts) this.note({ seen: 'prompt', value: whole });
    const { text = [], reasoning = [], calls = [], ...rest } = this.script.turns[turn];
    const seen = results.map((result) => `${result.id}=${result.text.slice(0, 200)}`).sort();
    return {
      ...rest,
      reasoning,
      calls,
      text: text.map((piece) => piece.replace('$results', () => seen.join(';'))),
    };
  }

  /** Gives a string. `returns: 'bytes'` stands for an image, which the driver's tool then gives the model in its own way. */
  async runTool(name, params, signal) {
    const { returns, throws, waits } = this.tools[name];
    this.note({ tool: name, params });
    if (this.tools[name].kind.endsWith('approval')) this.reach('tool');
    if (waits)
      await new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
    if (throws) throw new Error(throws);
    if (returns === 'bytes') return new Uint8Array([0, 255, 128, 10, 13]);
    return typeof returns === 'number' ? 'x'.repeat(returns) : `${name} did ${JSON.stringify(params)}`;
  }

  reach(point) {
    if (this.script.dieAt === point) process.kill(process.pid, 'SIGKILL');
  }
}
