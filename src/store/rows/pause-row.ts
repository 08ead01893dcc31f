import { raw } from 'sql-template-tag';
import { parseOwnJson, stringifyJson } from '../../domain/json.js';
import { PauseEntity, SEARCH_COLUMNS, type SearchColumn } from '../../pauses/pause.entity.js';
import type { PauseAnswer, StoredPause } from '../../pauses/rules/stored-pause.js';

type ReadColumn = Exclude<keyof PauseEntity, SearchColumn>;
const COLUMNS = Object.keys(new PauseEntity()).filter(
  (column) => !SEARCH_COLUMNS.some((unread) => unread === column),
) as ReadColumn[];

/** Every statement calls the pauses table `p`. The prefix lets its columns stand beside a run's. */
export const PAUSE_COLUMNS = raw(COLUMNS.map((column) => `p.${column} AS pause_${column}`).join(', '));
export type PauseRow = { [Column in ReadColumn as `pause_${Column}`]: PauseEntity[Column] };

/** About what a pause takes in a response; 0 where an outer join found none. */
export const PAUSE_BYTES = raw(`coalesce(octet_length(p.content), 0) + coalesce(octet_length(p.answer), 0)
  + coalesce(octet_length(p.approvers::text), 0)`);

/** Joins `r` to its active pause. One that is past its expiry is over, whether or not a sweep has seen it. */
export const IS_ACTIVE_PAUSE = raw(
  `p.id = r.last_pause_id AND p.outcome IS NULL AND (p.expires_at IS NULL OR p.expires_at > now())`,
);

/** True where a pause is past its expiry and no sweep has seen it; otherwise false or NULL. */
export const IS_OVERDUE = raw('(p.outcome IS NULL AND p.expires_at <= now())');
export type TrailRow = PauseRow & { overdue: boolean | null };

/** The columns of an outer join that may have found no pause. */
export type MaybePauseRow = PauseRow | { pause_id: null };

/** Whatever has no column of its own is stored as one JSON text. */
type PauseContent = Omit<StoredPause, keyof PauseEntity | 'pause_id' | 'opened_in'>;
/** Most pauses leave these out. */
type Rare = 'schema' | 'required_approvals';
type StoredContent = Omit<PauseContent, Rare> & Partial<Pick<PauseContent, Rare>>;

/** Field by field: a loop and spreads would take longer than anything else in a page of the inbox. */
export function toPause(row: PauseRow): StoredPause {
  const content = parseOwnJson(row.pause_content) as unknown as StoredContent;
  return {
    tool_calls: content.tool_calls,
    question: content.question,
    options: content.options,
    reason: content.reason,
    message: content.message,
    schema: content.schema ?? null,
    required_approvals: content.required_approvals ?? 1,
    escalate: content.escalate,
    carried: content.carried,
    pause_id: row.pause_id,
    run_id: row.pause_run_id,
    sequence_index: row.pause_sequence_index,
    kind: row.pause_kind,
    approvers: row.pause_approvers,
    exclude_owner: row.pause_exclude_owner,
    owner_at_pause: row.pause_owner_at_pause,
    excluded: row.pause_excluded,
    created_at: row.pause_created_at.toISOString(),
    expires_at: row.pause_expires_at?.toISOString() ?? null,
    escalates_at: row.pause_escalates_at?.toISOString() ?? null,
    outcome: row.pause_outcome,
    answer: row.pause_answer === null ? {} : (parseOwnJson(row.pause_answer) as PauseAnswer),
    answered_by: row.pause_answered_by,
    answered_with_key_id: row.pause_answered_with_key_id,
    answered_at: row.pause_answered_at?.toISOString() ?? null,
  };
}

/** In the audit trail, a pause that is overdue has expired. */
export function toTrailPause(row: TrailRow): StoredPause {
  return toPause(
    row.overdue ? { ...row, pause_outcome: 'expired', pause_answered_at: row.pause_expires_at } : row,
  );
}

/** What a pause counts for in a page besides its bytes. An object, a list or a key takes as long to handle as 30 bytes of text. */
export function extraWeight(row: MaybePauseRow): number {
  const text = row.pause_id === null ? '' : row.pause_content + (row.pause_answer ?? '');
  return text.length < 32 * 1024 ? 0 : 30 * (text.match(/[:{[]/g)?.length ?? 0);
}

export function toOptionalPause(row: MaybePauseRow): StoredPause | undefined {
  return row.pause_id === null ? undefined : toPause(row);
}

/** Every column but `content`. */
export function toPauseFields(pause: StoredPause): Record<string, unknown> {
  const fields: Record<string, unknown> = {};
  for (const column of COLUMNS) fields[column] = pause[column as keyof StoredPause];
  const answer = pause.outcome || pause.answer.votes ? stringifyJson(pause.answer) : null;
  return Object.assign(fields, { id: pause.pause_id, answer }, searchFields(pause));
}

function searchFields({ opened_in, tool_calls }: StoredPause): Partial<Pick<PauseEntity, SearchColumn>> {
  if (!opened_in) return {};
  const [tool, ...others] = new Set(tool_calls.map(({ name }) => name));
  return { ...opened_in, tool, other_tools: others.length > 0 ? others : undefined };
}

export function encodeContent(pause: StoredPause): string {
  const { tool_calls, question, options, schema, reason, message, required_approvals, escalate, carried } =
    pause;
  return stringifyJson({
    tool_calls,
    question,
    options,
    schema: schema ?? undefined,
    reason,
    message,
    required_approvals: required_approvals > 1 ? required_approvals : undefined,
    escalate,
    carried,
  } satisfies StoredContent);
}
