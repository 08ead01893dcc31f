/** The columns that a page of runs reads. Each is planned, sorted, sent and parsed, so a list takes only what it needs. */
import { raw } from 'sql-template-tag';
import { RunEntity, UNREAD_COLUMNS, type StoredRun } from '../../runs/run.entity.js';

const UNLISTED_COLUMNS = ['creator_aliases', 'claim_id', 'cancelled_by', 'lease_s', 'status_at'] as const;

/** Enough to show a run, and to decide who reaches it. */
export type ListedRun = Omit<StoredRun, (typeof UNLISTED_COLUMNS)[number]>;

function columnsExcept(omitted: readonly string[]) {
  const columns = Object.keys(new RunEntity()).filter((column) => !omitted.includes(column));
  return raw(columns.map((column) => `r.${column}`).join(', '));
}

/** A `ListedRun`, which needs `LAST_EVENT` beside it if it may be running. */
export const LISTED_COLUMNS = columnsExcept([...UNREAD_COLUMNS, ...UNLISTED_COLUMNS]);
/** A `StoredRun` that is not running, and so needs no `LAST_EVENT`. */
export const IDLE_RUN_COLUMNS = columnsExcept(UNREAD_COLUMNS);
