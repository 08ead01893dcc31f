/** Checks a queued run's log, read with its payloads. A claim goes by the index of its `run.claimed`. */
import { isDeepStrictEqual } from 'node:util';

const STATUS_AFTER = { 'run.completed': 'success', 'run.error': 'error', 'run.cancelled': 'cancelled' };
const LAST_TOOL_EVENT = { before: undefined, during: 'tool.started', after: 'tool.completed' };
const USAGE = ['input_tokens', 'output_tokens', 'cost_usd'];

export const ofType = (log, type) => log.filter((event) => event.event_type === type);
export const isAskedAgain = ({ data }) => /in doubt/i.test(data.message ?? '');
const isLifecycle = ({ event_type }) => event_type.startsWith('run.');
const actionOf = (paused, callId) =>
  paused?.data.pending_tool_calls.find(({ id }) => id === callId)?.params.action;

/** Nobody asks these runs to cancel, so any lifecycle event ends a claim. */
export const endOfClaim = (log, claim) => log.slice(claim + 1).find(isLifecycle);

/** Whether the signal cost the worker its claim in the way that it should, with the call as far on as was meant. */
export function hasLanded({ signal, moment, claim, call_id }, log) {
  const end = endOfClaim(log, claim);
  if (end?.event_type !== (signal === 'SIGTERM' ? 'run.released' : 'run.requeued')) return false;
  const last = log.slice(claim, end.sequence_index).findLast((event) => event.correlation_id === call_id);
  return last?.event_type === LAST_TOOL_EVENT[moment];
}

function checkEnding({ run, log, result }) {
  const { event_type, data } = log.at(-1);
  const status = STATUS_AFTER[event_type];
  if (!status) return { unended: 1, wrongResult: 0 };
  const logged = { status, output: data.output ?? null, failure_reason: data.failure_reason ?? null };
  // The job's output is the result of each call that completed, under whichever claim.
  const completed = ofType(log, 'tool.completed').map((event) => event.data.result);
  const isWhole = status !== 'success' || isDeepStrictEqual(logged.output?.toSorted(), completed.toSorted());
  return {
    unended: Number(run.status !== status),
    wrongResult: Number(!isDeepStrictEqual(result, logged) || !isWhole),
  };
}

/** An effect rests on the latest decision about its action before its claim. */
function checkEffects({ log, effects }) {
  const pauses = new Map(ofType(log, 'run.paused').map((event) => [event.data.pause_id, event]));
  const decisions = ofType(log, 'run.resumed').flatMap(({ sequence_index, data }) =>
    data.calls.map(({ call_id, approved }) => ({
      sequence_index,
      approved,
      action: actionOf(pauses.get(data.pause_id), call_id),
    })),
  );
  const approvals = effects
    .map(({ action, claim }) =>
      decisions.findLast((each) => each.action === action && each.sequence_index < claim),
    )
    .filter((decision) => decision?.approved);
  return {
    unapproved: effects.length - approvals.length,
    repeatedEffect: approvals.length - new Set(approvals).size,
  };
}

/** A doubt is hidden if the run moves on without saying so to a person, or if an effect has no `tool.started` to raise it. */
function countHidden({ log, effects }) {
  const [open, announced] = [new Set(), new Set()];
  let hidden = 0;
  let round;
  for (const event of log) {
    const { event_type, data, correlation_id } = event;
    const action = actionOf(round, correlation_id);
    if (event_type === 'tool.started') {
      // Starting it over passes the doubt by too.
      if (open.has(action)) hidden++;
      open.add(action);
      announced.add(`${action} ${data.claim}`);
    } else if (event_type === 'tool.completed') {
      open.delete(action);
    } else if (event_type === 'run.paused' && isAskedAgain(event)) {
      for (const { params } of data.pending_tool_calls) open.delete(params.action);
    } else if (event_type === 'run.paused' || event_type === 'run.completed') {
      hidden += open.size;
      open.clear();
      if (event_type === 'run.paused') round = event;
    }
  }
  return hidden + effects.filter(({ action, claim }) => !announced.has(`${action} ${claim}`)).length;
}

function countUnfenced({ log, writes }) {
  const pausedAt = (pauseId) => log.findIndex((event) => event.data.pause_id === pauseId);
  const places = [
    ...log
      .filter((event) => !isLifecycle(event))
      .map(({ data, sequence_index }) => [data.claim, sequence_index - 1]),
    ...writes.map(({ claim, after, pause_id }) => [claim, after ?? pausedAt(pause_id) - 1]),
  ];
  const holderAfter = (index) => log.slice(0, index + 1).findLast(isLifecycle)?.sequence_index;
  return places.filter(([claim, after]) => holderAfter(after) !== claim).length;
}

/** On the run, in each event that names one, and as a worker was told it. */
function isAttemptWrong({ run, log, maxAttempts }) {
  let attempt = 1;
  for (const { event_type, data } of log) {
    if (event_type === 'run.requeued') attempt++;
    if ((data.attempt ?? attempt) !== attempt) return true;
    if (data.failure_reason === 'worker_lost' && attempt < maxAttempts) return true;
  }
  return run.attempt !== attempt || attempt > maxAttempts;
}

function isUsageWrong({ run, log }) {
  const sumOf = (figure) => ofType(log, 'llm.completed').reduce((sum, { data }) => sum + data[figure], 0);
  return !USAGE.every((figure) => Math.abs(run.usage[figure] - sumOf(figure)) < 1e-9);
}

/**
 * Counts each kind of violation.
 *
 * - `run`, `log`: as finally read. Each event that a worker wrote has its `claim` and `attempt`.
 * - `result`: what the waiting service got.
 * - `effects`: `{action, claim}` for each side effect in the ledger.
 * - `writes`: a worker's other acknowledged writes, each with its `claim`, and its `pause_id` or the index that it came `after`.
 */
export function auditQueued(record) {
  return {
    ...checkEnding(record),
    ...checkEffects(record),
    hiddenDoubt: countHidden(record),
    fencedWrite: countUnfenced(record),
    wrongAttempt: Number(isAttemptWrong(record)),
    wrongUsage: Number(isUsageWrong(record)),
  };
}
