import { raw } from 'sql-template-tag';
import { parseJson, stringifyJson } from '../../domain/json.js';
import type { PauseAnswer, PauseContent, StoredPause } from '../../domain/pauses.js';
import type { PauseEntity } from '../entities/pause.entity.js';

export type PauseRow = Omit<PauseEntity, 'id' | 'checkpoint' | 'created_at'> & {
  pause_id: string;
  paused_at: Date;
};

/** Every statement calls the pauses table `p`. No name here clashes with a run's column, so that they can be joined. */
export const PAUSE_COLUMNS =
  raw(`p.id AS pause_id, p.run_id, p.sequence_index, p.kind, p.content, p.approvers,
  p.exclude_owner, p.owner_at_pause, p.excluded, p.created_at AS paused_at, p.expires_at, p.outcome, p.answer, p.answered_by,
  p.answered_with_key_id, p.answered_at`);

/** About what a pause takes in a response; 0 where an outer join found none. */
export const PAUSE_BYTES = raw(`coalesce(octet_length(p.content), 0) + coalesce(octet_length(p.answer), 0)
  + coalesce(octet_length(p.approvers::text), 0)`);

/** Joins `r` to its active pause. One that is past its expiry is over, whether or not a sweep has seen it. */
export const IS_ACTIVE_PAUSE = raw(
  `p.id = r.last_pause_id AND p.outcome IS NULL AND (p.expires_at IS NULL OR p.expires_at > now())`,
);

/** The columns of an outer join that may have found no pause. */
export type MaybePauseRow = PauseRow | { pause_id: null };

export function toPause(row: PauseRow): StoredPause {
  return {
    ...(parseJson(row.content) as unknown as PauseContent),
    pause_id: row.pause_id,
    run_id: row.run_id,
    sequence_index: row.sequence_index,
    kind: row.kind,
    approvers: row.approvers,
    exclude_owner: row.exclude_owner,
    owner_at_pause: row.owner_at_pause,
    excluded: row.excluded,
    created_at: row.paused_at.toISOString(),
    expires_at: row.expires_at?.toISOString() ?? null,
    outcome: row.outcome,
    answered_by: row.answered_by,
    answered_with_key_id: row.answered_with_key_id,
    answered_at: row.answered_at?.toISOString() ?? null,
    answer: parseJson(row.answer ?? '{}') as PauseAnswer,
  };
}

/** A pause that has just been opened, as its row. */
export function toPauseEntity(pause: StoredPause): Omit<PauseEntity, 'checkpoint'> {
  const { pause_id, tool_calls, question, options, reason, message, created_at, expires_at, ...columns } =
    pause;
  return {
    ...columns,
    id: pause_id,
    content: stringifyJson({ tool_calls, question, options, reason, message } satisfies PauseContent),
    created_at: new Date(created_at),
    expires_at: expires_at === null ? null : new Date(expires_at),
    answer: null,
    answered_at: null,
  };
}

export function toOptionalPause(row: MaybePauseRow): StoredPause | undefined {
  return row.pause_id === null ? undefined : toPause(row);
}
