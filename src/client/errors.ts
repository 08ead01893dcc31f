import { isJsonObject, parseJson } from '../domain/json.js';
import type { ErrorCode, Problem, RunStatus } from '../wire.js';

/**
 * The server's codes; two for when no answer of Runfeed's came: none at all, or somebody else's, such as a proxy's; one
 * for a `request_id` whose run another call of `worker.start` has got; and two for a call that `callOnce` may not run.
 */
export type ClientErrorCode =
  ErrorCode | 'connection_failed' | 'unexpected_response' | 'already_started' | 'in_doubt' | 'not_approved';

interface ErrorFacts {
  status?: number;
  retryAfterMs?: number;
  runId?: string;
  runStatus?: RunStatus;
  cause?: unknown;
}

/** Why a call failed. Branch on `code`; `message` is the problem's `detail`, and says what to do next. */
export class RunfeedError<Code extends ClientErrorCode = ClientErrorCode> extends Error {
  override readonly name = 'RunfeedError';
  /** The HTTP status, where there was a response. */
  readonly status: number | undefined;
  readonly retryAfterMs: number | undefined;
  /** With `already_started`: the run that the `request_id` has. */
  readonly runId: string | undefined;
  /** With `already_started`, `claim_lost` and `run_finished`: where the run stands. */
  readonly runStatus: RunStatus | undefined;

  constructor(
    readonly code: Code,
    message: string,
    { status, retryAfterMs, runId, runStatus, ...options }: ErrorFacts = {},
  ) {
    super(message, options);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
    this.runId = runId;
    this.runStatus = runStatus;
  }
}

/** Whether `error` is a `RunfeedError` and, if any codes are given, has one of them. */
export function isRunfeedError<Code extends ClientErrorCode>(
  error: unknown,
  ...codes: Code[]
): error is RunfeedError<Code> {
  return error instanceof RunfeedError && (codes.length === 0 || codes.includes(error.code as Code));
}

/** Whether the same request may succeed later. */
export function isTransient(error: unknown): error is RunfeedError {
  if (!isRunfeedError(error)) return false;
  const { code, status = 0 } = error;
  return code === 'connection_failed' || status >= 500 || status === 408 || status === 429;
}

/** Whether the request was turned away unread, so that even one that is not safe to repeat may be sent again. */
export function isRateLimited(error: unknown): error is RunfeedError {
  return isRunfeedError(error) && error.status === 429;
}

export function connectionFailed(cause: unknown): RunfeedError {
  return new RunfeedError('connection_failed', 'The connection to Runfeed failed or timed out.', { cause });
}

export function unexpectedResponse({ status, headers }: Response): RunfeedError {
  return new RunfeedError(
    'unexpected_response',
    `The answer (HTTP ${status}) is not Runfeed's. Check the URL and any proxy on the way.`,
    { status, retryAfterMs: retryAfterMs(headers) },
  );
}

/** The error that a response outside 2xx stands for. */
export async function refusal(response: Response): Promise<RunfeedError> {
  const problem = await response
    .text()
    .then(parseJson)
    .catch(() => null);
  if (!isJsonObject(problem) || typeof problem.code !== 'string' || typeof problem.detail !== 'string') {
    return unexpectedResponse(response);
  }
  return errorOf({ ...problem, status: response.status } as Problem, retryAfterMs(response.headers));
}

export function errorOf({ code, detail, status, run_status }: Problem, retryAfterMs?: number): RunfeedError {
  return new RunfeedError(code, detail, { status, retryAfterMs, runStatus: run_status });
}

function retryAfterMs(headers: Headers): number | undefined {
  const value = headers.get('retry-after') ?? '';
  const ms = /^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return ms >= 0 ? ms : undefined;
}
