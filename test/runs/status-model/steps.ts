/** The steps that the model-based test draws, and the requests that they stand for. */
import * as fc from 'fast-check';
import { approval, outcome } from '../../support/api.js';
import { until } from '../../support/until.js';
import { AFTER_S, ANN, peopleOf, TWO_PEOPLE } from './approvals.js';
import { CALL_IDS, SECRET } from './diagram.js';

const weighted = (weights) =>
  fc.oneof(...Object.entries(weights).map(([name, weight]) => ({ arbitrary: fc.constant(name), weight })));

/** Most steps suit the run's status, or few runs would get as far as a second attempt or a second approval. */
const SUITED = {
  running: { append: 8, appendMany: 8, checkpoint: 4, release: 4, pause: 6, askAgain: 5, heartbeat: 1 },
  waiting_approval: { approve: 10, reject: 1, split: 2, reassign: 1 },
  queued: { claim: 1 },
};
const ANY = {
  ...{ append: 3, appendMany: 4, heartbeat: 2, checkpoint: 3, release: 3, pause: 4, askAgain: 2, finish: 2 },
  ...{ approve: 3, reject: 2, split: 1, reassign: 1 },
  ...{ claim: 8, label: 5, result: 3, cancel: 2, cancelParent: 1, force: 1 },
};
const oneIn = (count) => fc.noBias(fc.nat(count - 1)).map((draw) => draw === 0);

const step = fc.record({
  any: weighted(ANY),
  ...Object.fromEntries(Object.entries(SUITED).map(([status, weights]) => [status, weighted(weights)])),
  isStray: oneIn(3),
  omitsClaim: oneIn(5),
  variant: fc.nat(59),
});

export const plays = fc.noBias(
  fc.record({
    start: fc.record({ queued: fc.boolean(), max_attempts: fc.integer({ min: 1, max: 4 }) }),
    rounds: fc.array(
      fc.record({
        drawn: fc.array(step, { minLength: 1, maxLength: 4 }),
        isLate: oneIn(5),
        skipsEscalation: oneIn(3),
        retry: fc.nat(),
      }),
      { minLength: 10, maxLength: 18 },
    ),
  }),
);

/** A round for each word: an action with its variant, `late` for the next deadline that passes, or `later` for an expiry. */
function scripted(start, script) {
  const rounds = script.split(' ').map((word) => {
    const [action, variant = 0] = word.split(':');
    const isLate = action.startsWith('late');
    const drawn = [{ any: isLate ? 'result' : action, variant: Number(variant) }];
    return { drawn, isLate, skipsEscalation: action === 'later', retry: 1 };
  });
  return [{ start, rounds }];
}

/** Paths that chance, and the races within a round, would not take every time. */
export const SCRIPTED = [
  scripted({ queued: true, max_attempts: 1 }, 'claim:2 late result'),
  scripted(
    { queued: true, max_attempts: 2 },
    'claim pause approve claim append:3 append checkpoint late claim askAgain approve claim late',
  ),
  scripted(
    { queued: false, max_attempts: 1 },
    'askAgain pause approve claim append:3 append askAgain reject claim:2 cancel release',
  ),
  scripted({ queued: false, max_attempts: 3 }, 'pause late claim:2 release:1 claim:2 claim cancel late'),
  scripted(
    { queued: false, max_attempts: 1 },
    'pause:1 approve:3 split:1 approve:2 late approve:3 claim askAgain approve:3 later claim pause:1 approve later claim pause:1 approve:1 cancel',
  ),
  scripted(
    { queued: false, max_attempts: 1 },
    'pause:1 approve reassign:1 late approve:3 approve:1 reassign approve claim askAgain approve:3 reject',
  ),
];

/** Who takes a step. Ann has two keys, which spell her address differently, and only bob may reassign. */
export function callerFor(action, variant) {
  if (action === 'reassign') return { key: 'bob', person: 'bob' };
  const isAnswer = ['approve', 'reject', 'split'].includes(action);
  const key = isAnswer ? ['worker', 'ann', 'annAgain', 'bob'][variant % 4] : 'worker';
  return { key, person: { worker: 'owner', bob: 'bob' }[key] ?? ANN };
}

/** `mark` is a number that no other step of the run has, and `variant` chooses among an action's bodies. */
export function requestFor(action, { mark, variant, pauseId, agent_name }) {
  const pick = (...choices) => choices[variant % choices.length];
  const checkpoint = { SECRET, mark };
  const tool = (event_type, correlation_id) => ({
    event_type,
    correlation_id,
    data: { tool_name: SECRET, result: checkpoint },
  });
  const spent = {
    event_type: 'llm.completed',
    data: { input_tokens: mark, output_tokens: 1, cost_usd: mark / 8 },
  };
  const terms = { lease_s: 600, resumable: pick(true, true, undefined) };
  switch (action) {
    case 'append':
    case 'appendMany': {
      const id = pick(...CALL_IDS);
      const [started, completed] = [tool('tool.started', id), tool('tool.completed', id)];
      return [
        'POST',
        'events',
        { events: pick([started], [started, spent], [completed], [started, completed], [spent]) },
      ];
    }
    case 'heartbeat':
      return ['POST', 'heartbeat', {}];
    case 'checkpoint':
      return ['PUT', 'checkpoint', { checkpoint: pick(checkpoint, checkpoint, checkpoint, null) }];
    case 'release':
      return ['POST', 'release', pick({}, { checkpoint })];
    case 'pause': {
      const tool_calls = CALL_IDS.map((id) => ({
        id,
        name: 't',
        params: {},
        execution_params: { key: SECRET },
      }));
      const more = { ...pick({ checkpoint }, { checkpoint }, {}), ...pick({}, TWO_PEOPLE) };
      return ['POST', 'pauses', approval({ tool_calls, expires_in_s: AFTER_S.expiry, ...more })];
    }
    case 'askAgain':
      return ['POST', 'ask-again', { call_ids: pick(['c1'], ['c2'], ['c1'], ['c2'], CALL_IDS) }];
    case 'finish':
      return ['POST', 'finish', { status: 'success', output: checkpoint }];
    case 'approve':
    case 'reject':
      return [
        'POST',
        'approval',
        { expected_pause_id: pauseId, approved: action === 'approve', reason: SECRET },
      ];
    case 'split': {
      const decisions = CALL_IDS.map((call_id) => ({ call_id, approved: call_id === 'c1', reason: SECRET }));
      return ['POST', 'approval', { expected_pause_id: pauseId, decisions }];
    }
    case 'reassign': {
      const approvers = pick(TWO_PEOPLE.approvers, [`user:${ANN}`, 'user:bob', 'group:nobody']);
      return ['PUT', 'approvers', { expected_pause_id: pauseId, approvers }];
    }
    case 'claim':
      return ['POST', 'claim', terms];
    case 'claimNext':
      return ['POST', '/claims', { ...terms, agent_name }];
    case 'label':
      return [
        'PATCH',
        'labels',
        { labels: pick({ a: `${mark}` }, { b: `${mark}` }, { a: null, b: `${mark}` }) },
      ];
    case 'result':
      return ['GET', 'result'];
    case 'cancel':
    case 'cancelParent':
      return ['POST', 'cancel', {}];
    case 'force':
      return ['POST', 'cancel', { force: true }];
  }
}

/**
 * The one entry of a request to `/appends` is answered as a request of its own would be. It waits only 100 ms for a run
 * that another step has locked, and is then to be sent again unchanged, as a worker does.
 */
export async function send(api, ...request) {
  if (request[1] !== '/appends') return api.send(...request);
  return until(async () => {
    const [result] = (await api.ok(...request)).results;
    const status = result.problem?.status ?? 200;
    return status !== 503 && { status, body: result.problem ?? result };
  });
}

/** A response in the diagram's terms. */
export function observe(response) {
  const [answer, { body }] = [outcome(response), response];
  if (!body?.claim_id) return { answer, shown: { ...body, error: undefined } };
  const { attempt, checkpoint, input, pause } = body;
  const calls = pause?.tool_calls.map(({ id, approved, progress, recorded, asked_again }) => ({
    id,
    approved,
    progress,
    recorded,
    asked_again,
  }));
  return {
    answer,
    shown: {
      attempt,
      checkpoint,
      input,
      pause: pause && { checkpoint: pause.checkpoint, calls, answered: peopleOf(pause.answers) },
    },
  };
}
