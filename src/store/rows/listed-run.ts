/** The columns that a page of runs reads. Each is planned, sorted, sent and parsed, so a list takes only what it needs. */
import { raw } from 'sql-template-tag';
import { RunEntity, UNREAD_COLUMNS, type StoredRun } from '../../runs/run.entity.js';

const UNLISTED_COLUMNS = [
  'creator_aliases',
  'claim_id',
  'cancelled_by',
  'lease_s',
  'start_by',
  'handed_on',
  'max_attempts',
  'checkpoint_size',
  'is_pause_checkpoint',
] as const;

/** Enough to show a run, and to decide who reaches it. */
export type ListedRun = Omit<StoredRun, (typeof UNLISTED_COLUMNS)[number]>;

/** Also enough to decide who may answer it. */
export type WaitingRun = ListedRun & Pick<StoredRun, 'creator_aliases'>;

const omitted: readonly string[] = [...UNREAD_COLUMNS, ...UNLISTED_COLUMNS];
const listed = Object.keys(new RunEntity())
  .flatMap((column) => (omitted.includes(column) ? [] : `r.${column}`))
  .join(', ');

/** A `ListedRun`, which needs `LAST_EVENT` beside it if it may be running. */
export const LISTED_COLUMNS = raw(listed);
export const WAITING_COLUMNS = raw(`${listed}, r.creator_aliases`);
