/** The handler that worker processes serve: for each round of its input, one approval of several calls, and those calls. */
import { setTimeout as sleep } from 'node:timers/promises';
import { between } from './caller.js';

/** Every round uses the same ids, as a model may. */
const CALL_IDS = ['c1', 'c2', 'c3'];
/** A run that has lost a worker stays `running` this long, so that only the fence can refuse that worker when it wakes. */
const LINGER_MS = 500;

/**
 * A claim goes by the index of its `run.claimed`. `note` writes to the ledger, and `reach(moment, run, call)` is where a
 * fault may strike.
 */
export const jobWith = ({ note, reach }) =>
  async function job(run, { input, checkpoint, pause, attempt }) {
    const claim = run.run.last_sequence_index;
    const append = run.append.bind(run);
    // This also tags the events that `callOnce` writes.
    run.append = (type, data, id) => append(type, { ...data, claim, attempt }, id);

    async function tool(call, { action }) {
      const steps = [() => reach('during', run, call), () => note({ run_id: run.id, claim, action })];
      // A call in doubt may have had its effect, or not yet.
      for (const step of between(0, 1) ? steps : steps.toReversed()) await step();
      await sleep(between(10, 60));
      return `${action} under ${claim}`;
    }

    async function perform(call) {
      await reach('before', run, call);
      const result = await run.callOnce(call, (params) => tool(call, params));
      await reach('after', run, call);
      await run.checkpoint(checkpoint);
      return result;
    }

    const [input_tokens, output_tokens] = [between(1, 900), between(1, 90)];
    await run.append('llm.completed', { input_tokens, output_tokens, cost_usd: between(1, 99) / 1000 });
    if (attempt > 1) await sleep(LINGER_MS);

    const results = [...(checkpoint?.results ?? [])];
    const approved = pause?.tool_calls.filter((call) => call.approved) ?? [];
    if (input.rounds[checkpoint?.round] === 'parallel')
      results.push(...(await Promise.all(approved.map(perform))));
    else for (const call of approved) results.push(await perform(call));

    const round = pause ? checkpoint.round + 1 : 0;
    if (round === input.rounds.length) return results;
    const tool_calls = CALL_IDS.map((id) => ({ id, name: 'refund', params: { action: `${round}.${id}` } }));
    await run.pause({ kind: 'approval', tool_calls, checkpoint: { round, results } });
  };
