import { randomUUID } from 'node:crypto';
import { jest } from '@jest/globals';
import * as fc from 'fast-check';
import { backdate, rollUp } from '../stats/history.js';
import { listedRuns, recount } from '../stats/recount.js';
import { Access } from '../../src/access/access.js';
import { outcome, USER_SCOPES } from '../support/api.js';
import { agePause } from '../support/pauses.js';
import { useService } from '../support/service.js';
import { range, until } from '../support/until.js';
import { AFTER_S, ANN, nameOf, observeTerms } from './status-model/approvals.js';
import { sendInBulk } from './status-model/bulk.js';
import { passLease, passStartBy, sweep } from './status-model/deadlines.js';
import {
  expire,
  explain,
  firstState,
  isFinished,
  resultOf,
  SECRET,
  WORKER_WRITES,
} from './status-model/diagram.js';
import { Mirror } from './status-model/mirror.js';
import { callerFor, observe, plays, requestFor, SCRIPTED, send } from './status-model/steps.js';

const service = useService();
const callers = {};
/** Of the runs' owner, and of someone who is only ever a guest until a run is handed to them. */
const mirrors = [];
/** What the plays came across, to show that they reach each part of the diagram. */
const seen = [];

const UNKEYED = ['heartbeat', 'label', 'result'];
const isSuccess = ({ response }) => [200, 201].includes(response.status);
/** The test itself moves a pause's times. */
const MOVED = { created_at: undefined, expires_at: undefined, escalates_at: undefined };
const withoutTimes = ({ status, body }) => ({ status, ...body, ...(body.kind && MOVED) });
const SWEPT = ['run.requeued', 'run.error', 'run.cancelled', 'run.escalated'];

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
      shared_with: ['group:finance'],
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
  async passDeadline(skipsEscalation) {
    const { status, wasClaimed, pause } = this.state;
    if (status === 'waiting_approval' && pause.terms.escalates && !skipsEscalation) {
      await agePause(service, this.pauseId, AFTER_S.escalation);
      this.states = this.states.map((state) => ({ ...state, due: 'escalation' }));
      return 'escalation';
    }
    if (status === 'waiting_approval') {
      await agePause(service, this.pauseId, AFTER_S.expiry);
      this.states = this.states.map(expire);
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
    const { key, person } = callerFor(action, variant);
    const api = action === 'result' ? this.resultReader : callers[key];
    // A repeat of it goes to its own route either way.
    const response =
      (mark % 2 && (await sendInBulk(api, action, this.id, request))) || (await send(api, ...request));
    if (response.isBulk) seen.push(`${action} in bulk`);
    return { action, api, person, body, fenced, request, response, ...observe(response) };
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

  async round({ drawn, isLate, skipsEscalation, retry }) {
    const { reader } = callers;
    const wasToEscalate = this.state.pause?.terms.escalates;
    const due = isLate ? await this.passDeadline(skipsEscalation) : null;
    const chosen = this.choose(drawn, due);
    const earlier =
      chosen[0].action === 'claimNext' ? undefined : this.succeeded[retry % this.succeeded.length];
    const [repeated, , ...steps] = await Promise.all([
      earlier && send(earlier.api, ...earlier.request),
      isLate && retry % 2 === 0 && sweep(service),
      ...chosen.map((step) => this.take(step)),
    ]);
    const before = this.log.length;
    const readOn = async () => (this.log = await reader.history(this.id)).slice(before);
    // A sweep passes over a locked run, and a worker's write may have saved the lease.
    if (
      ['lease', 'start', 'escalation'].includes(due) &&
      !steps.some((step) => isSuccess(step) && WORKER_WRITES.includes(step.action))
    ) {
      const isSwept = ({ event_type }) => SWEPT.includes(event_type);
      await until(async () => (await sweep(service).then(readOn)).some(isSwept));
    } else if (isLate) {
      await sweep(service);
    }

    const logged = await readOn();
    if (earlier) this.checkRepeat(earlier, repeated, logged);
    if (due === 'pause' && wasToEscalate) expect(logged.shift().event_type).toBe('run.escalated');
    if (due === 'pause') expect(logged.shift().data).toMatchObject({ outcome: 'expired', answered_by: null });
    const pending = await reader.get(`/runs/${this.id}/pending`);
    const run = { ...(await reader.ok('GET', `/runs/${this.id}`)), terms: observeTerms(pending.body) };
    const types = logged.map((event) => event.event_type);
    this.noteSeen(steps, types, due, run);
    this.states = explain(this.states, [...steps, { action: 'sweep', answer: '200' }], types, run);
    expect(JSON.stringify([this.log, run]) + pending.text).not.toContain(SECRET);
    await this.checkMirrors();

    if (steps.some((step) => step.action === 'appendMany' && isSuccess(step))) this.batches++;
    this.claimId = this.latestClaim(steps) ?? this.claimId;
    if (types.includes('run.claimed')) this.batches = 0;
    this.pauseId =
      this.log.findLast((event) => event.event_type === 'run.paused')?.data.pause_id ?? this.pauseId;
    this.succeeded.push(...steps.filter((step) => isSuccess(step) && !UNKEYED.includes(step.action)));
  }

  checkMirrors() {
    return Promise.all(mirrors.map((mirror) => mirror.expectEqualToList(this.agent_name)));
  }

  /** The finished run is handed over while the mirrors are away, and erased once they are back. */
  async disposeOf() {
    for (const mirror of mirrors) mirror.close();
    await callers.bob.ok('PUT', `/runs/${this.id}/access`, { owner_id: 'visitor', shared_with: [] });
    await Promise.all(mirrors.map((mirror) => mirror.open()));
    await this.checkMirrors();
    await service.root.ok('DELETE', `/runs/${this.id}`);
    await this.checkMirrors();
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
      expect(withoutTimes(repeated)).toEqual(withoutTimes(response));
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
    for (const { pause_id, outcome: result, answers, required_approvals } of trail.body.items) {
      const logged = log.filter(
        (event) => event.event_type === 'run.resumed' && event.data.pause_id === pause_id,
      );
      expect(logged.map((event) => event.data.outcome)).toEqual(result === 'cancelled' ? [] : [result]);
      if (result === 'approved') expect(answers).toHaveLength(required_approvals);
      seen.push(result, required_approvals > 1 && `${result} after ${answers.length} of 2`);
    }
    for (const each of trail.body.items.flatMap((pause) => [pause, ...pause.answers]))
      expect(each.answered_by_name).toBe(each.answered_by && nameOf(each.answered_by));
    const { items } = await reader.ok('GET', '/pauses?limit=1000');
    const ofThisRun = items.filter(({ run_id }) => run_id === this.id);
    expect(ofThisRun.sort((a, b) => a.sequence_index - b.sequence_index)).toMatchObject(trail.body.items);
    await feed.received(log.length);
    feed.close();
    expect(feed.indexes).toEqual(range(log.length));
    expect(feed.text + trail.text).not.toContain(SECRET);
  }
}

test('random and concurrent steps follow the status diagram, with no gap, no second outcome and no leak', async () => {
  const { root } = service;
  const access = service.app.get(Access);
  const identify = access.identify.bind(access);
  jest.spyOn(access, 'identify').mockImplementation(async (...request) => {
    const { principal, reach } = await identify(...request);
    return { principal: { ...principal, name: nameOf(principal.subject) }, reach };
  });
  const inFinance = (subject, scopes = ['runs:approve']) =>
    root.issue({ subject, scopes, groups: ['finance'] });
  Object.assign(callers, {
    worker: await root.issue(),
    ann: await inFinance(ANN),
    annAgain: await inFinance(ANN.toUpperCase()),
    bob: await inFinance('bob', [...USER_SCOPES, 'runs:all']),
    reader: await root.issue({ scopes: ['runs:read'] }),
    auditor: await root.issue({ scopes: ['runs:read', 'runs:payloads'] }),
    requester: await root.issue({ subject: 'service', scopes: ['runs:start'], groups: ['services'] }),
  });

  const visitor = await root.issue({ subject: 'visitor', scopes: ['runs:read'], groups: ['nobody'] });
  mirrors.push(new Mirror(callers.reader), new Mirror(visitor));
  await Promise.all(mirrors.map((mirror) => mirror.open()));

  await fc.assert(
    fc.property(plays, async ({ start, rounds }) => {
      const play = new Play();
      await play.start(start);
      let roundsAfterEnd = 1;
      for (const round of rounds)
        if (!isFinished(play.state) || roundsAfterEnd-- > 0) await play.round(round);
      await play.end();
      await play.disposeOf();
    }),
    { seed: 20270102, numRuns: 26, examples: SCRIPTED, endOnFailure: true },
  );
  for (const mirror of mirrors) {
    mirror.close();
    expect([...mirror.heard]).toEqual(expect.arrayContaining(['changed', 'removed']));
  }
  const runs = await listedRuns(root);
  const expectRecount = async () =>
    expect((await root.ok('GET', '/stats')).total).toEqual(recount(runs, {}).total);
  await expectRecount();
  for (const { run_id, created_at } of runs)
    await backdate(service, run_id, Date.parse(created_at) - 86_400_000);
  await rollUp(service);
  await expectRecount();
  expect([...new Set(seen)]).toEqual(
    expect.arrayContaining([
      ...['approved', 'rejected', 'expired', 'cancelled'],
      ...['approved after 2 of 2', 'mixed after 2 of 2', 'rejected after 1 of 2'],
      ...['expired after 1 of 2', 'cancelled after 1 of 2'],
      ...['run.approval_recorded', 'run.escalated', 'run.reassigned'],
      ...['approve 409 already_answered', 'approve 403 not_an_approver'],
      ...['run.released', 'run.requeued', 'worker_lost', 'not_started'],
      ...['cancelled by a release', 'cancelled by a lost lease'],
      ...['claim 409 resumable_required', 'claimNext 200', 'claimNext 204'],
      ...['finish in bulk', 'claimNext in bulk', 'result in bulk'],
      ...['no claim sent', 'append 409 claim_lost', 'appendMany 200', 'appendMany 409 claim_lost'],
      ...['checkpoint 200', 'call started', 'call completed', 'asked again', 'askAgain 400 invalid_argument'],
      ...['llm.completed', 'label 200', 'result 200', 'result 204'],
    ]),
  );
}, 180_000);
