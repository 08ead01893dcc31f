import { FENCED, identityOf } from './actors.js';

const repeatsIn = (items) => items.length - new Set(items).size;
const stepsBackIn = (numbers) => numbers.filter((number, at) => number < numbers[at - 1]).length;

/**
 * Compares what a run's actors were told with its log as finally stored, and counts each kind of violation.
 *
 * - `acknowledged`: `[index, identity]` for each write that got a 2xx.
 * - `outcomes`: `[pause_id, outcome]` for each answer that got a 200, and each claim.
 * - `readings`: the indexes that each follower received, in order. `lifecycleOnly` marks a feed of all runs.
 * - `seen`: each distinct `index identity` that any follower received.
 */
export function audit({ acknowledged, outcomes, readings, seen }, log) {
  const stored = new Set(log.map((event) => `${event.sequence_index} ${identityOf(event)}`));
  const promised = new Set([...acknowledged.map((pair) => pair.join(' ')), ...seen]);
  const violations = {
    lost: [...promised].filter((event) => !stored.has(event)).length,
    repeated: repeatsIn(log.map(identityOf)),
    outOfOrder: log.filter((event, at) => event.sequence_index !== at).length,
    undelivered: 0,
    unfenced: log.filter((event) => event.event_type === FENCED).length,
  };

  for (const { indexes, lifecycleOnly } of readings) {
    const received = new Set(indexes);
    const due = log.filter((event) => !lifecycleOnly || event.event_type.startsWith('run.'));
    violations.undelivered += due.filter((event) => !received.has(event.sequence_index)).length;
    violations.repeated += repeatsIn(indexes);
    violations.outOfOrder += stepsBackIn(indexes);
  }

  const logged = log
    .filter((event) => event.event_type === 'run.resumed')
    .map(({ data }) => [data.pause_id, data.outcome]);
  const all = [...logged, ...outcomes];
  const disputed = all.filter(([pauseId, outcome]) =>
    all.some((other) => other[0] === pauseId && other[1] !== outcome),
  );
  return { ...violations, twoOutcomes: new Set(disputed.map(([pauseId]) => pauseId)).size };
}
