import { raw } from 'sql-template-tag';

/**
 * An expression that makes its transaction's commit wait for the disk and for any synchronous standby, and say so if
 * that wait is cancelled, whatever the server's, the database's or the role's settings are. `Database.transaction`
 * includes it; a write that is one statement evaluates it itself. As session state it would not survive a pooler.
 */
export const DURABLE_COMMIT = raw(`set_config('client_min_messages', 'warning', true) || CASE
  WHEN current_setting('synchronous_commit') IN ('off', 'local') THEN set_config('synchronous_commit', 'on', true) END`);
