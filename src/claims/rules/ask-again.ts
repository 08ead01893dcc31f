import { InvalidArgumentError } from '../../domain/errors.js';
import type { Actor } from '../../domain/reach.js';
import { stepsAhead } from '../../pauses/rules/escalation.js';
import { reopenPause } from '../../pauses/rules/pause-transitions.js';
import type { AnsweredCall, StoredPause } from '../../pauses/rules/stored-pause.js';
import { withRun, type Snapshot } from '../../runs/rules/snapshot.js';
import { assertRunning } from '../../runs/rules/status.js';
import type { AskAgainRequest, PauseRequest, ToolCall } from '../../wire.js';
import { answeredCalls } from './claimed-pause.js';

const IN_DOUBT =
  'In doubt: a worker stopped after starting this, so it may have run already. Check before you approve it again.';

/** Opens an approval of some calls of the `last` one, as they were approved and under the same terms. */
export function askAgain(
  snapshot: Snapshot,
  pauseId: string,
  { call_ids }: AskAgainRequest,
  last: StoredPause | undefined,
  actor: Actor,
): Snapshot {
  assertRunning(snapshot.run.status);
  const carried = last?.pause_id === snapshot.run.last_pause_id ? answeredCalls(last) : [];
  const ids = new Set(call_ids);
  const calls = carried.filter(({ id, approved }) => approved && ids.has(id));
  if (!last || calls.length < ids.size)
    throw new InvalidArgumentError("call_ids must name approved calls of the run's last pause.");

  const { message, reason, approvers, exclude_owner, required_approvals, expires_at, created_at } = last;
  const request: PauseRequest = {
    kind: last.kind,
    tool_calls: calls.map(asApproved),
    message: last.carried ? (message ?? undefined) : [IN_DOUBT, message].filter(Boolean).join('\n\n'),
    reason: reason ?? undefined,
    approvers: approvers ?? undefined,
    exclude_owner,
    required_approvals,
    escalate: stepsAhead(last),
    expires_in_s: expires_at === null ? undefined : (Date.parse(expires_at) - Date.parse(created_at)) / 1000,
  };
  const opened = reopenPause(snapshot, pauseId, request, actor);
  const pause = opened.pause as StoredPause;
  // Whoever was barred stays so, although another worker asks now.
  const excluded = [
    ...new Set([...pause.excluded, ...last.excluded, ...(exclude_owner ? [last.owner_at_pause] : [])]),
  ];
  return {
    // Its next claim lists calls that have run, so that must be a worker who heeds their progress.
    ...withRun(opened, { is_pause_checkpoint: snapshot.run.is_pause_checkpoint, handed_on: true }),
    pause: { ...pause, excluded, carried },
  };
}

/** The approver sees the edit as it was typed, and the worker's arguments stay the real ones. */
function asApproved(call: AnsweredCall): ToolCall {
  const { id, name, target, editable, input_schema, params, execution_params, typed_params, edited_params } =
    call;
  const same = { id, name, target, editable, input_schema };
  if (typed_params === undefined) return { ...same, params, execution_params };
  const real = execution_params === undefined ? undefined : edited_params;
  return { ...same, params: typed_params, execution_params: real };
}
