import { randomUUID } from 'node:crypto';
import type { Request, RequestHandler, Response } from 'express';
import type { Logger } from 'pino';
import { Caller } from '../access/caller.js';
import { PLAIN_ID } from '../domain/values.js';
import { sentProblems } from '../http/problem.js';
import { describeError } from '../telemetry/describe-error.js';
import type { Metrics } from '../telemetry/metrics.js';

/** Too frequent to be worth a line each when they succeed. */
const ROUTINE = /\/(events|appends|heartbeat|claims?|checkpoint|results?|health|ready|metrics)$/;
/** As nginx logs a request whose client went before any answer. */
const CLIENT_LEFT = 499;

/** Gives each request an id, and logs its end. A line holds the route's pattern, never the URL, a header or a body. */
export function requestLog(logger: Logger, metrics: Metrics): RequestHandler {
  function write(request: Request, response: Response, startedAt: number): void {
    const route = (request.route as { path: string } | undefined)?.path;
    const status = response.headersSent ? response.statusCode : CLIENT_LEFT;
    const problems = (status !== CLIENT_LEFT && sentProblems.get(response)) || [];
    for (const { code } of problems) metrics.problems.inc({ code });
    const problem = problems.find((each) => each.status >= 500) ?? problems[0];
    const worst = Math.max(status, problem?.status ?? 0);
    const level = worst >= 500 ? 'warn' : worst < 400 && ROUTINE.test(route ?? '') ? 'debug' : 'info';
    if (!logger.isLevelEnabled(level)) return;
    const caller = Caller.of(request);
    logger[level](
      {
        request_id: response.getHeader('X-Request-Id'),
        method: request.method,
        route,
        status,
        code: problem?.code,
        cause: problem?.cause === undefined ? undefined : describeError(problem.cause),
        duration_ms: Math.round(performance.now() - startedAt),
        key_id: caller?.principal.keyId,
        run_id: caller?.run?.run_id,
      },
      'request',
    );
  }

  return (request, response, next) => {
    const given = request.headers['x-request-id'];
    const startedAt = performance.now();
    response.setHeader(
      'X-Request-Id',
      typeof given === 'string' && PLAIN_ID.test(given) ? given : randomUUID(),
    );
    response.on('close', () => write(request, response, startedAt));
    next();
  };
}
