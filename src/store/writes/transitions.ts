/** The status diagram: each function is one arrow, applied to a locked run. */
import { v7 as uuidv7 } from 'uuid';
import type { Resolution } from '../../domain/answers.js';
import type { PauseRequest } from '../../domain/arguments/pauses.js';
import {
  AlreadyClaimedError,
  CancelRequestedError,
  InvalidArgumentError,
  RunFinishedError,
} from '../../domain/errors.js';
import { stringifyJson } from '../../domain/json.js';
import { LIMITS } from '../../domain/limits.js';
import type { PauseContent, StoredPause } from '../../domain/pauses.js';
import type { Actor } from '../../domain/reach.js';
import { assertRunning, isPaused, isTerminal, STATUS_OF_KIND, TERMINAL_EVENT } from '../../domain/status.js';
import type { TerminalStatus } from '../../domain/wire.js';
import { pausedEventData } from '../../views/pause-views.js';
import { PauseEntity } from '../entities/pause.entity.js';
import { readPause } from '../reads/pause-queries.js';
import { toPause } from '../rows/pause-row.js';
import type { LockedRun } from './locked-run.js';

export async function openPause(run: LockedRun, request: PauseRequest): Promise<void> {
  const { row, now } = run;
  assertRunning(row.status);
  if (row.cancel_requested) throw new CancelRequestedError();
  const {
    kind,
    approvers,
    expires_in_s,
    question = null,
    options = null,
    reason = null,
    message = null,
  } = request;
  if (approvers) run.setAccess(row.owner_id, [...row.shared_with, ...approvers]);
  if (row.shared_with.length > LIMITS.listItems) {
    throw new InvalidArgumentError(
      `approvers would take shared_with past ${LIMITS.listItems} entries. Name groups instead.`,
    );
  }

  const tool_calls = request.tool_calls.map(
    ({ id, name, params, execution_params, target, editable = false }) => ({
      id,
      name,
      params,
      execution_params,
      target: target ?? (kind === 'client_tool' ? 'client' : 'server'),
      editable,
    }),
  );
  const entity = {
    id: uuidv7(),
    run_id: row.id,
    sequence_index: row.last_sequence_index + 1,
    kind,
    content: stringifyJson({ tool_calls, question, options, reason, message } satisfies PauseContent),
    checkpoint: stringifyJson(request.checkpoint ?? null),
    approvers: approvers ?? null,
    exclude_owner: request.exclude_owner ?? false,
    owner_at_pause: row.owner_id,
    created_at: now,
    expires_at: expires_in_s === undefined ? null : new Date(now.getTime() + expires_in_s * 1000),
    outcome: null,
    answer: null,
    answered_by: null,
    answered_with_key_id: null,
    answered_at: null,
  } satisfies PauseEntity;
  await run.session.manager.insert(PauseEntity, entity);
  run.openedPause = toPause({ ...entity, pause_id: entity.id, paused_at: now });
  row.last_pause_id = entity.id;
  run.moveTo(STATUS_OF_KIND[kind], 'run.paused', pausedEventData(run.openedPause));
}

/** The pause that the run is waiting on. One that is past its expiry is expired here instead. */
export async function activePause(run: LockedRun): Promise<StoredPause | undefined> {
  if (!isPaused(run.row.status)) return undefined;
  const pause = await readPause(run.session, run.row.last_pause_id);
  if (pause.expires_at === null || new Date(pause.expires_at) > run.now) return pause;
  await resolvePause(run, pause, { outcome: 'expired', answer: {} }, undefined, new Date(pause.expires_at));
  return undefined;
}

export async function resolvePause(
  run: LockedRun,
  pause: StoredPause,
  resolution: Resolution,
  actor?: Actor,
  at = run.now,
): Promise<void> {
  await closePause(run, pause, resolution, actor, at);
  const { outcome, answer } = resolution;
  const calls = answer.calls?.map((call, index) => ({ call_id: pause.tool_calls[index]?.id, ...call }));
  run.moveTo('queued', 'run.resumed', {
    pause_id: pause.pause_id,
    kind: pause.kind,
    outcome,
    answered_by: actor?.subject ?? null,
    text: answer.text,
    calls,
  });
}

async function closePause(
  run: LockedRun,
  pause: StoredPause,
  { outcome, answer }: Resolution,
  actor: Actor | undefined,
  at: Date,
): Promise<void> {
  await run.session.manager.update(
    PauseEntity,
    { id: pause.pause_id },
    {
      outcome,
      answer: stringifyJson(answer),
      answered_by: actor?.subject ?? null,
      answered_with_key_id: actor?.keyId ?? null,
      answered_at: at,
    },
  );
}

/** Returns false while the run is still paused. */
export async function claim(run: LockedRun, leaseS: number | undefined): Promise<boolean> {
  if (await activePause(run)) return false;
  if (isTerminal(run.row.status)) throw new RunFinishedError();
  if (run.row.status === 'running') throw new AlreadyClaimedError();
  run.row.lease_s = leaseS ?? run.row.lease_s;
  run.moveTo('running', 'run.claimed', { pause_id: run.row.last_pause_id });
  return true;
}

export function end(run: LockedRun, status: TerminalStatus, details: object): void {
  run.moveTo(status, TERMINAL_EVENT[status], { status, ...details });
}

export async function cancel(run: LockedRun, force: boolean, actor: Actor): Promise<void> {
  const { row } = run;
  if (isTerminal(row.status)) return;
  if (row.status === 'running' && !force) {
    if (!row.cancel_requested) run.record('run.cancel_requested', { requested_by: actor.subject });
    row.cancel_requested = true;
    return;
  }
  const pause = await activePause(run);
  if (pause) await closePause(run, pause, { outcome: 'cancelled', answer: {} }, actor, run.now);
  end(run, 'cancelled', { requested_by: actor.subject });
}
