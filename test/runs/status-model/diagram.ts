/** The status diagram as a pure function, written apart from the service's own rules. */
import { isDeepStrictEqual } from 'node:util';
import { escalated, isSettled, reassigned, refusalOf, termsOf, withAnswer } from './approvals.js';

export const SECRET = 'planted-secret';
export const CALL_IDS = ['c1', 'c2'];
const ENDINGS = { success: 'run.completed', error: 'run.error', cancelled: 'run.cancelled' };
export const WORKER_WRITES = [
  'append',
  'appendMany',
  'heartbeat',
  'checkpoint',
  'release',
  'pause',
  'askAgain',
  'finish',
];

export const isFinished = ({ status }) => status in ENDINGS;

export const firstState = ({ queued, max_attempts }) => ({
  status: queued ? 'queued' : 'running',
  startedQueued: queued,
  maxAttempts: max_attempts,
  attempt: 1,
  failureReason: null,
  output: null,
  labels: {},
  usage: { input_tokens: 0, output_tokens: 0, cost_usd: 0 },
  checkpoint: null,
  /** The last pause: its checkpoint, its calls, the ids of those that it asks about, and its terms. */
  pause: null,
  cancelRequested: false,
  wasClaimed: !queued,
  handedOn: false,
  /** Whether the pause id and the claim id that this round's steps send are the current ones. */
  pauseKnown: true,
  claimHolds: !queued,
  /** A deadline that has passed, `lease`, `start` or `escalation`, and that no sweep has come to yet. */
  due: null,
});

const refuse = (state, code, status = 409) => ({ state, answer: `${status} ${code}` });
const move = (state, status, event, answer = '200') => ({
  state: { ...state, status, claimHolds: false, due: null },
  events: [event],
  answer,
});
const end = (state, status, more) => move({ ...state, ...more }, status, ENDINGS[status]);

const queueAgain = (state, event, attempt) =>
  state.cancelRequested
    ? end(state, 'cancelled')
    : move({ ...state, attempt, handedOn: true }, 'queued', event);

function withCalls(state, ids, change) {
  if (!state.pause) return state;
  const calls = state.pause.calls.map((call) =>
    ids.includes(call.id) ? { ...call, ...change(call) } : call,
  );
  return { ...state, pause: { ...state.pause, calls } };
}

const withCheckpoint = (state, checkpoint) =>
  checkpoint === undefined
    ? state
    : { ...state, checkpoint, pause: state.pause && { ...state.pause, checkpoint: null } };

function withEvent(state, { event_type, correlation_id, data }) {
  if (event_type === 'llm.completed') {
    const sums = Object.entries(state.usage).map(([figure, sum]) => [figure, sum + data[figure]]);
    return { ...state, usage: Object.fromEntries(sums) };
  }
  const reached =
    event_type === 'tool.completed' ? { progress: 'completed', recorded: data } : { progress: 'started' };
  return withCalls(state, [correlation_id], ({ progress }) => progress !== 'completed' && reached);
}

function open(state, pause) {
  if (state.cancelRequested) return refuse(state, 'cancel_requested');
  return move({ ...state, pause, pauseKnown: false }, 'waiting_approval', 'run.paused', '201');
}

const withTerms = (state, terms) => ({ ...state, pause: { ...state.pause, terms } });

const close = (state, approves) =>
  move(
    withCalls(state, state.pause.asks, ({ id }) => ({ approved: approves(id) })),
    'queued',
    'run.resumed',
  );

/** An expiry approves nothing, however many have answered. */
export const expire = (state) =>
  close(withTerms(state, { ...state.pause.terms, escalates: false }), () => false).state;

const escalate = (state) => ({
  state: { ...withTerms(state, escalated(state.pause.terms)), due: null },
  events: ['run.escalated'],
  answer: '200',
});

/** A step on the pause meets an escalation that is due as if it had been made, and records it unless it is refused. */
function onPause(before, step) {
  if (before.status !== 'waiting_approval' || !before.pauseKnown) return refuse(before, 'pause_mismatch');
  const { state, events = [] } = before.due === 'escalation' ? escalate(before) : { state: before };
  const result = step.action === 'reassign' ? reassign(state, step) : answer(state, step);
  return result.events ? { ...result, events: [...events, ...result.events] } : { ...result, state: before };
}

function reassign(state, { person, body }) {
  const terms = reassigned(state.pause.terms, person, body.approvers);
  return { state: withTerms(state, terms), events: ['run.reassigned'], answer: '200' };
}

function answer(before, { person, body }) {
  const { asks } = before.pause;
  const refusal = refusalOf(before.pause.terms, person);
  if (refusal) return { answer: refusal };
  if (body.decisions && body.decisions.length !== asks.length) return { answer: '400 invalid_argument' };
  const terms = withAnswer(before.pause.terms, asks, person, body);
  const state = withTerms(before, terms);
  if (isSettled(terms, asks)) return close(state, (id) => !terms.rejected.includes(id));
  return { state, events: ['run.approval_recorded'], answer: '200' };
}

function write(before, { action, body, fenced }) {
  if (fenced ? !before.claimHolds : before.handedOn) return refuse(before, 'claim_lost');
  if (before.status !== 'running')
    return refuse(before, isFinished(before) ? 'run_finished' : 'run_not_running');
  const result = writeHeld({ ...before, due: null }, action, body);
  // Only a write that succeeds renews the lease.
  return result.answer.startsWith('2') ? result : { ...result, state: before };
}

function writeHeld(state, action, body) {
  switch (action) {
    case 'append':
    case 'appendMany':
      return {
        state: body.events.reduce(withEvent, state),
        events: body.events.map((event) => event.event_type),
        answer: action === 'append' ? '201' : '200',
      };
    case 'heartbeat':
      return { state, answer: '200', shown: { cancel_requested: state.cancelRequested } };
    case 'checkpoint':
      return { state: withCheckpoint(state, body.checkpoint), answer: '200' };
    case 'release':
      return queueAgain(withCheckpoint(state, body.checkpoint), 'run.released', state.attempt);
    case 'pause': {
      const calls = CALL_IDS.map((id) => ({ id, progress: 'not_started' }));
      const pause = { checkpoint: body.checkpoint ?? null, calls, asks: CALL_IDS, terms: termsOf(body) };
      return open(withCheckpoint(state, body.checkpoint), pause);
    }
    case 'askAgain': {
      const asks = body.call_ids;
      if (!asks.every((id) => state.pause?.calls.some((call) => call.id === id && call.approved)))
        return refuse(state, 'invalid_argument', 400);
      const anew = { progress: 'not_started', recorded: undefined, asked_again: true };
      const terms = { ...state.pause.terms, answered: [], rejected: [] };
      return open({ ...state, handedOn: true }, { ...withCalls(state, asks, () => anew).pause, asks, terms });
    }
    case 'finish':
      return end(state, 'success', { output: body.output });
  }
}

function claim(state, { action, body }) {
  const refusal =
    ((isFinished(state) || state.due === 'start') && 'run_finished') ||
    (state.status === 'running' && 'already_claimed') ||
    ((state.startedQueued || state.handedOn) && !body.resumable && 'resumable_required');
  if (refusal && action === 'claim') return refuse(state, refusal);
  if (refusal || state.status !== 'queued') return { state, answer: '204' };
  const { attempt, checkpoint, pause } = state;
  return {
    ...move({ ...state, wasClaimed: true }, 'running', 'run.claimed'),
    shown: {
      attempt,
      checkpoint,
      input: SECRET,
      pause: pause && { checkpoint: pause.checkpoint, calls: pause.calls, answered: pause.terms.answered },
    },
  };
}

function sweep(state) {
  if (!state.due) return { state, answer: '200' };
  if (state.due === 'escalation') return escalate(state);
  if (state.due === 'start') return end(state, 'error', { failureReason: 'not_started' });
  if (state.attempt < state.maxAttempts) return queueAgain(state, 'run.requeued', state.attempt + 1);
  return end(state, 'error', { failureReason: 'worker_lost' });
}

export const resultOf = ({ status, output, failureReason }) => ({
  status,
  output,
  failure_reason: failureReason,
});

/** Gives the state after a step, the events that it logs, its answer, and what that answer shows. */
function apply(state, step) {
  const { action, body } = step;
  if (WORKER_WRITES.includes(action)) return write(state, step);
  switch (action) {
    case 'approve':
    case 'reject':
    case 'split':
    case 'reassign':
      return onPause(state, step);
    case 'claim':
    case 'claimNext':
      return claim(state, step);
    case 'sweep':
      return sweep(state);
    case 'label': {
      const labels = Object.entries({ ...state.labels, ...body.labels }).filter(
        ([, value]) => value !== null,
      );
      return { state: { ...state, labels: Object.fromEntries(labels) }, answer: '200' };
    }
    case 'result':
      return isFinished(state) ? { state, answer: '200', shown: resultOf(state) } : { state, answer: '204' };
    case 'cancel':
    case 'cancelParent':
    case 'force':
      if (isFinished(state)) return { state, answer: '200' };
      if (state.status !== 'running' || action === 'force') return end(state, 'cancelled');
      return {
        state: { ...state, cancelRequested: true },
        events: state.cancelRequested ? [] : ['run.cancel_requested'],
        answer: '200',
      };
  }
}

const orders = (items) =>
  items.length === 0
    ? [[]]
    : items.flatMap((item, at) => orders(items.toSpliced(at, 1)).map((rest) => [item, ...rest]));

const asJson = (value) => JSON.parse(JSON.stringify(value ?? null));
const isSame = (one, other) => isDeepStrictEqual(asJson(one), asJson(other));

const showsRun = (state, run) =>
  isSame(
    state.status === 'waiting_approval' ? { ...state.pause.terms, barred: undefined } : null,
    run.terms,
  ) &&
  isSame(
    [state.status, state.attempt, state.failureReason, state.labels, state.usage, isFinished(state)],
    [run.status, run.attempt, run.failure_reason, run.labels, run.usage, run.finished_at !== null],
  );

/**
 * Every state to which some order of these concurrent steps leads, if it explains their answers, what they logged and the
 * run as read afterwards. There may be several: which of two checkpoints came last shows only in a later claim.
 */
export function explain(states, steps, logged, run) {
  const reached = new Map();
  for (const first of states) {
    for (const order of orders(steps)) {
      let now = first;
      const all = [];
      const fits = order.every((step) => {
        const { state, events = [], answer, shown } = apply(now, step);
        now = state;
        all.push(...events);
        return answer === step.answer && (!shown || isSame(shown, step.shown));
      });
      if (fits && isSame(all, logged) && showsRun(now, run))
        reached.set(JSON.stringify(now), { ...now, pauseKnown: true, claimHolds: now.status === 'running' });
    }
  }
  if (reached.size > 0) return [...reached.values()];
  const told = steps.map(({ action, person, body, fenced, answer, shown }) => ({
    action,
    person,
    body,
    fenced,
    answer,
    shown,
  }));
  const facts = Object.entries({ steps: told, logged, run, states }).map(
    ([name, fact]) => `${name}: ${JSON.stringify(fact)}`,
  );
  throw new Error(`No order of the steps explains this.\n${facts.join('\n')}`);
}
