import { raw } from 'sql-template-tag';
import { MIB } from '../../domain/limits.js';
import { PAUSE_BYTES } from './pause-row.js';

/** Long work changes runs a batch at a time. Each may bring a pause of 1 MiB with it, and have a checkpoint to delete. */
const BATCH = { runs: 100, bytes: MIB };

/** Deleting this many bytes of a checkpoint costs about what writing one does. */
export const DELETED_PER_WRITTEN = 16;

export interface SizedRun {
  id: string;
  tenant: string;
  bytes: number;
}

export const SIZED_RUN = raw(
  `r.id, r.tenant, r.size + r.checkpoint_size / ${DELETED_PER_WRITTEN} + coalesce((SELECT ${PAUSE_BYTES.text} FROM runfeed.pauses p WHERE p.id = r.last_pause_id), 0) AS bytes`,
);

/** The ids of as many of the next runs as make a batch. */
export function takeBatch(next: () => SizedRun | undefined): string[] {
  const ids: string[] = [];
  for (let room = BATCH.bytes, run; room > 0 && ids.length < BATCH.runs && (run = next()); room -= run.bytes)
    ids.push(run.id);
  return ids;
}
