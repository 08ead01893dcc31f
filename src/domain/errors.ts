import { ERROR_STATUS, type ErrorCode, type RunStatus } from './vocabulary.js';

interface RefusalOptions extends ErrorOptions {
  runStatus?: RunStatus;
}

/** Every refusal. Its message says what to do next, and never holds a caller's value or stored data. */
export abstract class RunfeedError extends Error {
  abstract readonly code: ErrorCode;
  /** With `status` and `statusCode`, this makes Nest's default filter answer with the right status. */
  readonly expose = true;
  /** Where the run stands, if that is why the call was refused. */
  readonly runStatus: RunStatus | undefined;

  constructor(message: string, options?: RefusalOptions) {
    super(message, options);
    this.runStatus = options?.runStatus;
  }

  get status(): number {
    return ERROR_STATUS[this.code];
  }

  get statusCode(): number {
    return this.status;
  }
}

const USUAL_MESSAGES: Record<ErrorCode, string> = {
  invalid_argument: 'The request is malformed.',
  pause_id_required: 'Send expected_pause_id: the pause_id of the pending pause that you are answering.',
  unauthenticated:
    'Send a valid, unexpired API key or token in the header "Authorization: Bearer <credential>".',
  forbidden: 'This credential may not do that.',
  not_an_approver:
    'You may not decide this approval. Ask one of its approvers; not one who reassigned it or, if it excludes the owner, who owned, started or paused the run.',
  run_not_found: 'No such run is visible to you. Check the run id, or ask its owner to share it.',
  not_found: 'There is nothing here. Check the method and the path.',
  pause_mismatch:
    'That is not the pending pause, or it takes another kind of answer. Read the pending pause again and ask the person again; do not resend this answer.',
  already_answered: 'You have answered this approval, and that stands. It now waits for someone else.',
  args_hidden:
    'A call has no arguments to show, so it cannot be approved or reported as successful. Reject or fail it; the worker can ask again with its arguments.',
  run_not_running: 'The run is paused or queued. Once its pause is answered, claim the run first.',
  run_finished: 'The run has finished. Start a new run.',
  cancel_requested: 'The run was asked to cancel, so it cannot pause. Finish it instead.',
  already_claimed:
    'A worker is already running this run; leave it to that worker. To recover a claim of your own, repeat it with its Idempotency-Key.',
  claim_lost:
    'That claim on the run is over: the run has paused, ended, been queued again or gone to another worker. Stop working on it.',
  resumable_required:
    "This run was started queued, or has left another worker. Claim it with resumable: true, from a worker that heeds each call's progress and a null pause.",
  idempotency_conflict:
    'This Idempotency-Key was used for a different request. Use a new key for a new request.',
  cursor_ahead:
    'The cursor is past the last event, so events would be skipped. Start again without a cursor.',
  too_many_webhooks: 'This tenant has as many webhooks as it may. Delete one first.',
  webhook_disabled: 'The receiver answered 410, which disabled this webhook. Delete it, and create another.',
  too_large: 'The request is larger than 8 MiB. Split it.',
  unsupported_media_type: 'Send the body as uncompressed UTF-8 with "Content-Type: application/json".',
  rate_limited:
    'Your tenant is past its rate of requests (RUNFEED_TENANT_REQUESTS_PER_S). Nothing was done; send this again in a second.',
  internal: 'The server failed. Report this with the X-Request-Id header of the response.',
  feed_full: 'Too many live feeds are open. Try again in a few seconds.',
  unavailable:
    'The service cannot do this just now. Try again in a few seconds; repeat a write with the same Idempotency-Key, as it may have committed.',
};

function errorWithCode<Code extends ErrorCode>(
  code: Code,
): new (message?: string, options?: RefusalOptions) => RunfeedError & { readonly code: Code } {
  return class extends RunfeedError {
    readonly code = code;

    constructor(message = USUAL_MESSAGES[code], options?: RefusalOptions) {
      super(message, options);
      this.name = new.target.name;
    }
  };
}

export class InvalidArgumentError extends errorWithCode('invalid_argument') {}
export class PauseIdRequiredError extends errorWithCode('pause_id_required') {}
export class UnauthenticatedError extends errorWithCode('unauthenticated') {}
export class ForbiddenError extends errorWithCode('forbidden') {}
export class NotAnApproverError extends errorWithCode('not_an_approver') {}
export class RunNotFoundError extends errorWithCode('run_not_found') {}
export class NotFoundError extends errorWithCode('not_found') {}
export class PauseMismatchError extends errorWithCode('pause_mismatch') {}
export class AlreadyAnsweredError extends errorWithCode('already_answered') {}
export class ArgsHiddenError extends errorWithCode('args_hidden') {}
export class RunNotRunningError extends errorWithCode('run_not_running') {}
export class RunFinishedError extends errorWithCode('run_finished') {}
export class CancelRequestedError extends errorWithCode('cancel_requested') {}
export class AlreadyClaimedError extends errorWithCode('already_claimed') {}
export class ClaimLostError extends errorWithCode('claim_lost') {}
export class ResumableRequiredError extends errorWithCode('resumable_required') {}
export class IdempotencyConflictError extends errorWithCode('idempotency_conflict') {}
export class CursorAheadError extends errorWithCode('cursor_ahead') {}
export class TooManyWebhooksError extends errorWithCode('too_many_webhooks') {}
export class WebhookDisabledError extends errorWithCode('webhook_disabled') {}
export class TooLargeError extends errorWithCode('too_large') {}
export class UnsupportedMediaTypeError extends errorWithCode('unsupported_media_type') {}
export class RateLimitedError extends errorWithCode('rate_limited') {}
export class InternalError extends errorWithCode('internal') {}
export class FollowCapacityError extends errorWithCode('feed_full') {}
export class UnavailableError extends errorWithCode('unavailable') {}
