import type { LoggerService } from '@nestjs/common';
import { pino, type DestinationStream, type Logger } from 'pino';
import { describeError } from '../telemetry/describe-error.js';

/** Standard output, with one write for all the lines of a tick. One for each takes 3% of a busy instance's time. */
function stdoutByTick(): DestinationStream {
  const stdout = pino.destination();
  let lines = '';
  const flush = () => {
    if (lines) stdout.write(lines);
    lines = '';
  };
  process.on('exit', flush);
  return {
    write(line) {
      if (!lines) setImmediate(flush);
      lines += line;
    },
  };
}

export function createLogger(level: string, destination = stdoutByTick()): Logger {
  return pino(
    {
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    destination,
  );
}

/** Sends Nest's logging to pino. The framework's own start-up notes are for debugging. */
export function nestLogger(logger: Logger): LoggerService {
  const text = (message: unknown) => (typeof message === 'string' ? message : describeError(message));
  return {
    log: (message: unknown, context?: string) =>
      logger[context === 'Runfeed' ? 'info' : 'debug'](text(message)),
    warn: (message: unknown) => logger.warn(text(message)),
    // A failed start is reported by whoever started it, in one line.
    error: (message: unknown, ...rest: unknown[]) =>
      logger[rest.includes('ExceptionHandler') ? 'debug' : 'error'](text(message)),
  };
}
