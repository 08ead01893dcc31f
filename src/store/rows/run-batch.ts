import { raw } from 'sql-template-tag';
import { MIB } from '../../domain/limits.js';
import { PAUSE_BYTES } from './pause-row.js';

/** Long work changes runs a batch at a time. Each may bring a pause of 1 MiB with it. */
const BATCH = { runs: 100, bytes: MIB };

export interface SizedRun {
  id: string;
  tenant: string;
  bytes: number;
}

export const SIZED_RUN = raw(
  `r.id, r.tenant, r.size + coalesce((SELECT ${PAUSE_BYTES.text} FROM runfeed.pauses p WHERE p.id = r.last_pause_id), 0) AS bytes`,
);

/** The ids of as many of the next runs as make a batch. */
export function takeBatch(next: () => SizedRun | undefined): string[] {
  const ids: string[] = [];
  for (let room = BATCH.bytes, run; room > 0 && ids.length < BATCH.runs && (run = next()); room -= run.bytes)
    ids.push(run.id);
  return ids;
}
