import sql from 'sql-template-tag';
import { Progress, TOOL_EVENTS } from '../../claims/rules/progress.js';
import type { Queries } from '../../database/database.js';
import { RunNotFoundError } from '../../domain/errors.js';
import { memberOf } from '../../domain/json.js';
import { LIMITS } from '../../domain/limits.js';
import type { StoredTenant } from '../../domain/tenant-scope.js';
import type { LoggedEvent } from '../../events/rules/stored-events.js';
import type { AnsweredCall, StoredPause } from '../../pauses/rules/stored-pause.js';
import type { Snapshot } from '../../runs/rules/snapshot.js';
import type { StoredRun } from '../../runs/run.entity.js';
import type { ClaimedCall, EventPage } from '../../wire.js';
import { PAUSE_COLUMNS, toOptionalPause, type MaybePauseRow } from '../rows/pause-row.js';
import { readHistory } from './history.js';

/** What a claim hands to its worker. Input and checkpoint are JSON text. */
export interface Handover {
  input: string;
  checkpoint: string;
  pause: StoredPause | undefined;
}

/** From the line of a run's first event. */
export function inputOf(started: string): string {
  return memberOf(started.slice(started.indexOf('{')), 'input')?.text ?? 'null';
}

/** Reads only where the snapshot lacks something, which is when that is large or the claim is a retry. */
export async function readHandover(
  queries: Queries,
  { run, input, checkpoint, pause }: Snapshot,
): Promise<Handover> {
  if (run.checkpoint_size === 0) checkpoint = 'null';
  if (input !== undefined && checkpoint !== undefined && (pause || run.last_pause_id === null))
    return { input, checkpoint, pause };
  const [row] = await queries.rows<MaybePauseRow & { started: string; checkpoint: string | null }>(sql`
    SELECT e.lines AS started, c.checkpoint, ${PAUSE_COLUMNS} FROM runfeed.runs r
    JOIN runfeed.event_chunks e ON e.run_id = r.id AND e.last_index = 0
    LEFT JOIN runfeed.checkpoints c ON c.run_id = r.id LEFT JOIN runfeed.pauses p ON p.id = ${run.last_pause_id}
    WHERE r.id = ${run.id}`);
  if (!row) throw new RunNotFoundError();
  return { input: inputOf(row.started), checkpoint: row.checkpoint ?? 'null', pause: toOptionalPause(row) };
}

/** Reads the log from the earliest of the calls' pauses, a bounded stretch at a time. */
export async function readProgress(
  queries: Queries,
  run: StoredRun,
  calls: AnsweredCall[],
): Promise<ClaimedCall[]> {
  const progress = new Progress(calls);
  for (
    let after: number | null = Math.min(...calls.map(({ since }) => since));
    after !== null && !progress.isComplete;
  ) {
    const query = { after_sequence_index: after, event_type: TOOL_EVENTS, limit: LIMITS.pageItems };
    const page: EventPage<LoggedEvent> = await readHistory(
      queries,
      run.tenant as StoredTenant,
      run.id,
      query,
    );
    for (const event of page.items) progress.note(event);
    after = page.has_more ? page.next_cursor : null;
  }
  return progress.calls;
}
