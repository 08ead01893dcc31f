import { Logger } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { UnavailableError } from '../domain/errors.js';
import { describeError } from './describe-error.js';

const REPEAT_AFTER_MS = 60_000;
const logger = new Logger('Runfeed');

/**
 * Logs the failures of work that no request is waiting for. Such work is repeated, so each failure gets one line a
 * minute. An outage is a warning, and anything else an error.
 */
export class FailureLog {
  private readonly logged = new LRUCache<string, true>({ max: 20, ttl: REPEAT_AFTER_MS });

  /** @param work begins the line, as in "Expiring pauses". */
  constructor(private readonly work: string) {}

  report(error: unknown, description = describeError(error)): void {
    const isOutage = error instanceof UnavailableError;
    const kind = isOutage ? 'outage' : description.replace(/ at .*/, '');
    if (this.logged.has(kind)) return;
    this.logged.set(kind, true);
    logger[isOutage ? 'warn' : 'error'](`${this.work} failed: ${description}`);
  }
}
