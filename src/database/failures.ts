import { QueryFailedError, QueryRunnerAlreadyReleasedError } from 'typeorm';

export const UNIQUE_VIOLATION = '23505';
export const FOREIGN_KEY_VIOLATION = '23503';
export const READ_ONLY = '25006';
/** The server's, the database's or the role's limit. */
export const TOO_MANY_CONNECTIONS = '53300';

/** Connection, read-only standby, idle timeout, rollback, resources, lock timeout, cancel or shutdown, I/O. */
const PASSING_STATES = /^(08|25006|25P03|40|53|55P03|57|58)/;

/** The SQLSTATE with which the server refused a statement. Undefined where no answer came. */
export function sqlState(error: unknown): string | undefined {
  if (!(error instanceof QueryFailedError))
    return error instanceof Error && error.cause ? sqlState(error.cause) : undefined;
  const { code, severity } = error.driverError as { code?: string; severity?: string };
  return severity === undefined ? undefined : code;
}

/** Whether the database was away or busy, as opposed to the statement being wrong. */
export function isOutage(error: unknown): boolean {
  if (error instanceof QueryRunnerAlreadyReleasedError) return true;
  return error instanceof QueryFailedError && PASSING_STATES.test(sqlState(error) ?? '08');
}

/** Whether a statement is known to have stored nothing, for a reason that its parts may not share. Only then may they be tried again. */
export function hasRolledBack(error: unknown): boolean {
  return /^(22|23|40|54)/.test(sqlState(error) ?? '');
}
