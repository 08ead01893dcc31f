import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { outcome } from '../support/api.js';
import { useService } from '../support/service.js';
import { range, until } from '../support/until.js';
import { expirePause, passLease, passStartBy, sweep } from './status-model/deadlines.js';
import {
  decide,
  explain,
  firstState,
  isFinished,
  resultOf,
  SECRET,
  WORKER_WRITES,
} from './status-model/diagram.js';
import { observe, plays, requestFor, SCRIPTED, send } from './status-model/steps.js';

const service = useService();
const callers = {};
/** What the plays came across, to show that they reach each part of the diagram. */
const seen = [];

const UNKEYED = ['heartbeat', 'label', 'result'];
const isSuccess = ({ response }) => [200, 201].includes(response.status);
/** The test itself moves expiry times. */
const withoutExpiry = ({ status, body }) => ({ status, ...body, expires_at: undefined });

/** One run, played round by round against the service and the diagram. */
class Play {
  agent_name = `agent-${randomUUID()}`;
  batches = 0;
  marks = 0;
  /** Steps that can be sent again. */
  succeeded = [];

  async start(start) {
    const { worker, requester, auditor, reader } = callers;
    this.parentId = await worker.startRun({ shared_with: ['group:services'] });
    const started = await (start.queued ? requester : worker).ok('POST', '/runs', {
      ...start,
      ...(start.queued && { start_by_s: 600 }),
      agent_name: this.agent_name,
      owner_id: 'owner',
      parent_run_id: this.parentId,
      lease_s: 600,
      input: SECRET,
    });
    expect('claim_id' in started).toBe(!start.queued);
    this.id = this.pauseId = started.run_id;
    this.claimId = started.claim_id ?? randomUUID();
    this.states = [firstState(start)];
    this.resultReader = start.queued ? requester : auditor;
    this.waiting = this.resultReader.get(`/runs/${this.id}/result?wait_s=25`);
    this.feed = await reader.feed(`/runs/${this.id}/live`);
    this.log = await reader.history(this.id);
  }

  /** The possible states differ only in what no read shows. */
  get state() {
    return this.states[0];
  }

  /** Passes the deadline that the run is under, and says which that was. */
  async passDeadline() {
    const { status, wasClaimed } = this.state;
    if (status === 'waiting_approval') {
      await expirePause(service, this.pauseId);
      this.states = this.states.map((state) => decide(state, false).state);
      return 'pause';
    }
    await passStartBy(service, this.id);
    if (status === 'running') await passLease(service, this.id);
    const due = status === 'running' ? 'lease' : status === 'queued' && !wasClaimed ? 'start' : null;
    this.states = this.states.map((state) => ({ ...state, due }));
    return due;
  }

  async take({ action, variant, omitsClaim }) {
    const mark = ++this.marks;
    const [method, route, body] = requestFor(action, { ...this, mark, variant });
    const fenced = action === 'appendMany' || (WORKER_WRITES.includes(action) && !omitsClaim);
    const headers = {
      ...(!UNKEYED.includes(action) && { 'idempotency-key': `${this.id}-${mark}` }),
      ...(fenced && { 'runfeed-claim': this.claimId }),
    };
    const path = route.startsWith('/')
      ? route
      : `/runs/${action === 'cancelParent' ? this.parentId : this.id}/${route}`;
    const entry = { run_id: this.id, claim_id: this.claimId, batch: this.batches + 1, ...body };
    const request =
      action === 'appendMany' ? [method, '/appends', { appends: [entry] }] : [method, path, body, headers];
    const response = await send(action === 'result' ? this.resultReader : callers.worker, ...request);
    return { action, body, fenced, request, response, ...observe(response) };
  }

  choose(drawn, due) {
    const { status } = this.state;
    // Whoever comes first, the sweep or a step, records an expiry; a resumable claim makes sure that someone does.
    if (due === 'pause') drawn = drawn.with(0, { any: 'claim', variant: 0 });
    const actions = drawn.map((step) => (!step.isStray && step[status]) || step.any);
    return drawn.map((step, at) => {
      let action = actions[at];
      // A worker has one numbered batch under way at a time.
      if (action === 'appendMany' && actions.indexOf(action) < at) action = 'append';
      // A claim of any run passes over one that is locked, so it is tried only where nothing else writes.
      if (action === 'claim' && drawn.length === 1 && !due) action = 'claimNext';
      // Asking again takes knowing the answer, which only a claim gives.
      return {
        ...step,
        action,
        omitsClaim: step.omitsClaim && (action !== 'askAgain' || status === 'running'),
      };
    });
  }

  async round({ drawn, isLate, retry }) {
    const { reader, worker } = callers;
    const due = isLate ? await this.passDeadline() : null;
    const chosen = this.choose(drawn, due);
    const earlier =
      chosen[0].action === 'claimNext' ? undefined : this.succeeded[retry % this.succeeded.length];
    const [repeated, , ...steps] = await Promise.all([
      earlier && send(worker, ...earlier.request),
      isLate && retry % 2 === 0 && sweep(service),
      ...chosen.map((step) => this.take(step)),
    ]);
    const before = this.log.length;
    const readOn = async () => (this.log = await reader.history(this.id)).slice(before);
    // A sweep passes over a locked run, and a worker's write may have saved the lease.
    if (
      ['lease', 'start'].includes(due) &&
      !steps.some((step) => isSuccess(step) && WORKER_WRITES.includes(step.action))
    ) {
      const isSwept = ({ event_type }) => ['run.requeued', 'run.error', 'run.cancelled'].includes(event_type);
      await until(async () => (await sweep(service).then(readOn)).some(isSwept));
    } else if (isLate) {
      await sweep(service);
    }

    const logged = await readOn();
    if (earlier) this.checkRepeat(earlier, repeated, logged);
    if (due === 'pause') expect(logged.shift().data).toMatchObject({ outcome: 'expired', answered_by: null });
    const [run, types] = [
      await reader.ok('GET', `/runs/${this.id}`),
      logged.map((event) => event.event_type),
    ];
    this.noteSeen(steps, types, due, run);
    this.states = explain(this.states, [...steps, { action: 'sweep', answer: '200' }], types, run);
    expect(
      JSON.stringify([this.log, run]) + (await reader.get(`/runs/${this.id}/pending`)).text,
    ).not.toContain(SECRET);

    if (steps.some((step) => step.action === 'appendMany' && isSuccess(step))) this.batches++;
    this.claimId = this.latestClaim(steps) ?? this.claimId;
    if (types.includes('run.claimed')) this.batches = 0;
    this.pauseId =
      this.log.findLast((event) => event.event_type === 'run.paused')?.data.pause_id ?? this.pauseId;
    this.succeeded.push(...steps.filter((step) => isSuccess(step) && !UNKEYED.includes(step.action)));
  }

  latestClaim(steps) {
    const claims = steps.map(({ response }) => response.body).filter((body) => body?.claim_id);
    return claims.sort((one, other) => one.run.last_sequence_index - other.run.last_sequence_index).at(-1)
      ?.claim_id;
  }

  checkRepeat({ action, response }, repeated, logged) {
    if (action === 'appendMany') {
      // A repeated batch has its first indexes, and the latest news of a cancel.
      expect(repeated.body).toEqual({ ...response.body, cancel_requested: expect.any(Boolean) });
    } else if (!action.startsWith('claim')) {
      expect(withoutExpiry(repeated)).toEqual(withoutExpiry(response));
    } else {
      // A claim is given again only while it holds, which this round may have ended. Its checkpoint and progress are today's.
      const { claim_id, run, attempt, pause } = response.body;
      const wasCurrent = this.state.claimHolds && claim_id === this.claimId;
      const hasEnded = logged.some(({ event_type }) => /^run\.(?!cancel_requested)/.test(event_type));
      if (!wasCurrent || (hasEnded && repeated.status === 409))
        expect(outcome(repeated)).toBe('409 claim_lost');
      else
        expect(repeated.body).toMatchObject({
          claim_id,
          run,
          attempt,
          pause: pause && { pause_id: pause.pause_id, outcome: pause.outcome },
        });
    }
  }

  noteSeen(steps, types, due, run) {
    seen.push(...types, run.failure_reason);
    const isCancelled = this.state.cancelRequested && types.includes('run.cancelled');
    if (isCancelled && due === 'lease') seen.push('cancelled by a lost lease');
    for (const { action, answer, fenced, shown } of steps) {
      seen.push(`${action} ${answer}`);
      if (!fenced && answer === '409 claim_lost' && WORKER_WRITES.includes(action))
        seen.push('no claim sent');
      if (isCancelled && action === 'release' && answer === '200') seen.push('cancelled by a release');
      for (const call of shown.pause?.calls ?? [])
        seen.push(`call ${call.progress}`, call.asked_again && 'asked again');
    }
  }

  async end() {
    const { reader } = callers;
    await this.round({ drawn: [{ any: 'force' }], retry: 0 });
    const { status, body } = await this.waiting;
    expect({ status, result: { ...body, error: undefined } }).toEqual({
      status: 200,
      result: resultOf(this.state),
    });
    expect(await service.sql('SELECT FROM runfeed.checkpoints WHERE run_id = $1', [this.id])).toEqual([]);

    const { log, feed } = this;
    expect(log.map((event) => event.sequence_index)).toEqual(range(log.length));
    const trail = await reader.get(`/runs/${this.id}/pauses`);
    for (const { pause_id, outcome: result } of trail.body.items) {
      const logged = log.filter(
        (event) => event.event_type === 'run.resumed' && event.data.pause_id === pause_id,
      );
      expect(logged.map((event) => event.data.outcome)).toEqual(result === 'cancelled' ? [] : [result]);
      seen.push(result);
    }
    await feed.received(log.length);
    feed.close();
    expect(feed.indexes).toEqual(range(log.length));
    expect(feed.text + trail.text).not.toContain(SECRET);
  }
}

test('random and concurrent steps follow the status diagram, with no gap, no second outcome and no leak', async () => {
  const { root } = service;
  Object.assign(callers, {
    worker: await root.issue(),
    reader: await root.issue({ scopes: ['runs:read'] }),
    auditor: await root.issue({ scopes: ['runs:read', 'runs:payloads'] }),
    requester: await root.issue({ subject: 'service', scopes: ['runs:start'], groups: ['services'] }),
  });

  await fc.assert(
    fc.asyncProperty(plays, async ({ start, rounds }) => {
      const play = new Play();
      await play.start(start);
      let roundsAfterEnd = 1;
      for (const round of rounds)
        if (!isFinished(play.state) || roundsAfterEnd-- > 0) await play.round(round);
      await play.end();
    }),
    { seed: 20270102, numRuns: 24, examples: SCRIPTED, endOnFailure: true },
  );
  expect([...new Set(seen)]).toEqual(
    expect.arrayContaining([
      ...['approved', 'rejected', 'expired', 'cancelled'],
      ...['run.released', 'run.requeued', 'worker_lost', 'not_started'],
      ...['cancelled by a release', 'cancelled by a lost lease'],
      ...['claim 409 resumable_required', 'claimNext 200', 'claimNext 204'],
      ...['no claim sent', 'append 409 claim_lost', 'appendMany 200', 'appendMany 409 claim_lost'],
      ...['checkpoint 200', 'call started', 'call completed', 'asked again', 'askAgain 400 invalid_argument'],
      ...['llm.completed', 'label 200', 'result 200', 'result 204'],
    ]),
  );
});
