/** What an answer does to the pause that it is aimed at. */
import { ArgsHiddenError, InvalidArgumentError } from '../../domain/errors.js';
import { encodeWithin, LIMITS } from '../../domain/limits.js';
import type {
  ApprovalRequest,
  CallAnswer,
  InputRequest,
  PauseOutcome,
  ResumeRequest,
  ToolResultsRequest,
} from '../../wire.js';
import { assertEditsFit, assertValueFits } from '../schemas/index.js';
import { assertLocksKept } from './edits.js';
import type { PauseAnswer, StoredCall, StoredPause } from './stored-pause.js';

export type Answer =
  | { form: 'approval'; request: ApprovalRequest }
  | { form: 'input'; request: InputRequest }
  | { form: 'client_tool'; request: ToolResultsRequest }
  | { form: 'paused'; request: ResumeRequest };

export interface Resolution {
  outcome: PauseOutcome;
  answer: PauseAnswer;
}

export function resolveAnswer(pause: StoredPause, { form, request }: Answer): Resolution {
  switch (form) {
    case 'approval':
      return decide(pause, request);
    case 'input':
      return reply(pause, request);
    case 'client_tool':
      return report(pause.tool_calls, request);
    case 'paused':
      return { outcome: 'answered', answer: {} };
  }
}

function reply({ schema }: StoredPause, { text, value }: InputRequest): Resolution {
  if (schema === null && text === undefined)
    throw new InvalidArgumentError('This question has no schema. Answer it with text, not value.');
  if (schema !== null && value === undefined)
    throw new InvalidArgumentError('This question has a schema. Answer it with a value that fits, not text.');
  if (schema !== null) assertValueFits(schema, value);
  return { outcome: 'answered', answer: { text, value } };
}

function decide(
  { tool_calls: calls, required_approvals }: StoredPause,
  { approved = false, reason, decisions }: ApprovalRequest,
): Resolution {
  const decided = pair(
    calls,
    decisions ?? calls.map(({ id }) => ({ call_id: id, approved, reason, params: undefined })),
    'decisions',
  );
  if (decided.some(([call, decision]) => decision.params !== undefined && !call.editable)) {
    throw new InvalidArgumentError(
      'decisions may hold params only for an editable call. Approve or reject the others as they are.',
    );
  }
  if (decided.some(([call, decision]) => decision.approved && call.params === null))
    throw new ArgsHiddenError();
  const callOf = new Map(calls.map((call) => [call.id, call]));
  const edits = (decisions ?? []).flatMap(({ call_id, params }, at) =>
    params !== undefined
      ? { call: callOf.get(call_id) as StoredCall, params, argument: `decisions[${at}].params` }
      : [],
  );
  assertLocksKept(calls, edits);
  assertEditsFit(edits);

  const answers = decided.map(([, decision]): CallAnswer => ({
    approved: decision.approved,
    reason: decision.reason ?? null,
    edited_params: decision.params,
  }));
  // A quorum's answers share the room of one, in equal parts so that nobody can crowd out the next.
  encodeWithin(LIMITS.eventBytes / required_approvals, answers, 'The answer, with its reason on every call,');
  return { outcome: outcomeOf(answers), answer: { calls: answers } };
}

export function outcomeOf(decisions: CallAnswer[]): 'approved' | 'rejected' | 'mixed' {
  const approvals = decisions.filter((decision) => decision.approved).length;
  return approvals === decisions.length ? 'approved' : approvals === 0 ? 'rejected' : 'mixed';
}

function report(calls: StoredCall[], { results }: ToolResultsRequest): Resolution {
  const reported = pair(calls, results, 'results');
  if (reported.some(([call, { success }]) => success && (call.execution_params ?? call.params) === null))
    throw new ArgsHiddenError();
  return {
    outcome: 'answered',
    answer: {
      calls: reported.map(([, { success, result = null, error = null }]) => ({ success, result, error })),
    },
  };
}

function pair<Reply extends { call_id: string }>(
  calls: StoredCall[],
  replies: Reply[],
  field: string,
): [StoredCall, Reply][] {
  const byId = new Map(replies.map((reply) => [reply.call_id, reply]));
  return calls.map((call) => {
    const reply = byId.get(call.id);
    if (reply && replies.length === calls.length) return [call, reply];
    throw new InvalidArgumentError(
      `${field} must name every call of the pause exactly once. Take each call_id from the pending pause.`,
    );
  });
}
