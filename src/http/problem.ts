import { STATUS_CODES, type ServerResponse } from 'node:http';
import { Catch, Logger, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import { challengeOf } from '../access/challenge.js';
import {
  ForbiddenError,
  InternalError,
  InvalidArgumentError,
  NotFoundError,
  RunfeedError,
  UnauthenticatedError,
} from '../domain/errors.js';
import { describeError } from '../telemetry/describe-error.js';
import type { Problem } from './problem.dto.js';
import { sendJson } from './respond.js';

const RETRY_AFTER_S: Record<number, number | undefined> = { 429: 1, 503: 5 };
const logger = new Logger('Runfeed');

/** What Nest, Express or an application's own guard may throw. Their messages can quote the request, so they are replaced. */
const BY_STATUS: Record<number, (new () => RunfeedError) | undefined> = {
  400: InvalidArgumentError,
  401: UnauthenticatedError,
  403: ForbiddenError,
  404: NotFoundError,
};

function toRunfeedError(error: unknown, response: ServerResponse): RunfeedError {
  if (error instanceof RunfeedError) return error;
  const Known = BY_STATUS[(Object(error) as { status?: number }).status ?? 500];
  if (Known) return new Known();
  logger.error(
    `Request ${String(response.getHeader('X-Request-Id') ?? 'without an id')} failed: ${describeError(error)}`,
  );
  return new InternalError();
}

/** The errors that a response carried, for the request log: its own, or those of its entries. */
export const sentProblems = new WeakMap<ServerResponse, RunfeedError[]>();

export function sendProblem(response: ServerResponse, thrown: unknown): void {
  if (thrown instanceof InternalError) logger.error(thrown.message);
  const error = toRunfeedError(thrown, response);
  const problem = toProblem(error, response);
  if (response.headersSent) {
    response.destroy();
    return;
  }
  const retryAfterS = RETRY_AFTER_S[problem.status];
  if (retryAfterS) response.setHeader('Retry-After', retryAfterS);
  const challenge = challengeOf(error, response.req);
  if (challenge) response.setHeader('WWW-Authenticate', challenge);
  sendJson(response, problem.status, problem, 'application/problem+json');
}

export function toProblem(thrown: unknown, response: ServerResponse): Problem {
  const error = toRunfeedError(thrown, response);
  if (!sentProblems.has(response)) sentProblems.set(response, []);
  sentProblems.get(response)?.push(error);
  const { status, code, message: detail, runStatus: run_status } = error;
  return { type: 'about:blank', title: STATUS_CODES[status] ?? 'Error', status, code, detail, run_status };
}

/** Answers Runfeed's errors as RFC 9457 problems, and leaves all others to the application. */
@Catch(RunfeedError as never)
export class ProblemFilter implements ExceptionFilter {
  catch(error: unknown, host: ArgumentsHost): void {
    sendProblem(host.switchToHttp().getResponse(), error);
  }
}

/** For the service, where every error is a problem. */
@Catch()
export class EveryErrorFilter extends ProblemFilter {}
