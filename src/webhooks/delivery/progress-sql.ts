/** The statements by which a sender keeps its place, its retries and its attempt log. */
import sql, { type Sql } from 'sql-template-tag';
import type { Queries } from '../../database/database.js';
import { DURABLE_COMMIT } from '../../database/durable-commit.js';
import type { Reply } from '../rules/attempts.js';
import { WEBHOOK_LIMITS } from '../rules/limits.js';
import type { WebhookEntity } from '../webhook.entity.js';
import type { Job } from './job-queue.js';

const DUE_BATCH = 200;
const HURRY_BATCH = 2_000;

interface JobIds {
  position: number;
  run_id: string;
  retry_id?: string;
}

interface Attempted extends JobIds, Reply {
  kind: 'attempted';
  attempt: number;
  sequence_index: number;
  event_type: string;
  attempted_at: string;
  duration_ms: number;
  /** Null unless it is to be tried again. */
  retry_in_s: number | null;
}

/** A retry whose run is erased or out of reach. */
interface PassedOver extends JobIds {
  kind: 'passed_over';
  retry_id: string;
}

export type JobResult = Attempted | PassedOver;

interface SenderProgress {
  /** How many saves came before this one. */
  saves: number;
  position: number;
  consecutiveFailures: number;
  results: JobResult[];
}

const runExists = (runId: Sql) => sql`(SELECT true FROM runfeed.runs WHERE id = ${runId}) IS NOT NULL`;

/** Those that have waited longest, in the order of their positions. */
export async function readDueRetries(queries: Queries, webhookId: string, except: string[]): Promise<Job[]> {
  const rows = await queries.rows<NonNullable<Job['retry']> & { position: number }>(sql`
    SELECT position::float8, id, run_id, attempts, give_up_at <= now() AS is_last FROM runfeed.webhook_retries
    WHERE webhook_id = ${webhookId} AND due_at <= now() AND id <> ALL(${except}::uuid[]) ORDER BY due_at LIMIT ${DUE_BATCH}`);
  return rows
    .map(({ position, ...retry }) => ({ position, retry }))
    .sort((one, other) => one.position - other.position);
}

/**
 * One commit for any number of results, so the place never passes a failure that has no retry. Returns false, and saves
 * nothing, if the webhook is no longer as this sender left it. It skips the rows that an erasure has locked.
 */
export async function saveProgress(
  queries: Queries,
  { id, lease_id }: WebhookEntity,
  { saves, position, consecutiveFailures, results }: SenderProgress,
): Promise<boolean> {
  const { attemptsKept, retryForS } = WEBHOOK_LIMITS;
  const attempts = results.filter((result) => result.kind === 'attempted');
  const isGone = attempts.some(({ failure }) => failure === 'gone');
  const saved = await queries.rows(sql`
    WITH w AS (
      UPDATE runfeed.webhooks
      SET position = ${position}, failures = ${consecutiveFailures}, saves = saves + 1, disabled_at = CASE WHEN ${isGone}::boolean THEN now() END,
        last_attempt = last_attempt + ${attempts.length}
      WHERE id = ${id} AND lease_id = ${lease_id} AND saves = ${saves} AND key_id IS NOT NULL AND disabled_at IS NULL
      RETURNING id, last_attempt
    ), result AS (
      SELECT x.*, w.id AS webhook_id, now() + make_interval(secs => retry_in_s) AS due_at,
        w.last_attempt + 1 - count(attempt) OVER (ORDER BY place DESC) AS number, w.last_attempt
      FROM w, ROWS FROM (json_to_recordset(${JSON.stringify(results)}::text::json) AS (
        position bigint, run_id uuid, retry_id uuid, attempt integer, sequence_index integer, event_type text,
        attempted_at timestamptz, duration_ms integer, status_code integer, failure text, retry_in_s float8
      )) WITH ORDINALITY x (position, run_id, retry_id, attempt, sequence_index, event_type,
        attempted_at, duration_ms, status_code, failure, retry_in_s, place)
    ), retried AS (
      SELECT t.address, x.attempt, x.due_at FROM result x, LATERAL (
        SELECT ctid AS address FROM runfeed.webhook_retries
        WHERE webhook_id = x.webhook_id AND position = x.position AND id = x.retry_id FOR UPDATE SKIP LOCKED
      ) t WHERE x.retry_id IS NOT NULL
    ), ended AS (
      DELETE FROM runfeed.webhook_retries WHERE ctid = ANY(ARRAY(SELECT address FROM retried WHERE due_at IS NULL))
    ), postponed AS (
      UPDATE runfeed.webhook_retries t SET attempts = x.attempt, due_at = x.due_at FROM retried x
      WHERE t.ctid = ANY(ARRAY(SELECT address FROM retried)) AND t.ctid = x.address AND x.due_at IS NOT NULL
    ), added AS (
      INSERT INTO runfeed.webhook_retries (webhook_id, position, id, run_id, attempts, due_at, give_up_at)
      SELECT webhook_id, position, gen_random_uuid(), run_id, attempt, due_at, now() + make_interval(secs => ${retryForS})
      FROM result x WHERE retry_id IS NULL AND due_at IS NOT NULL AND ${runExists(sql`x.run_id`)}
      ON CONFLICT DO NOTHING
    ), logged AS (
      INSERT INTO runfeed.webhook_attempts (webhook_id, number, id, position, run_id, sequence_index, event_type,
        attempt, attempted_at, duration_ms, status_code, failure, next_attempt_at)
      SELECT webhook_id, number, gen_random_uuid(), position, run_id, sequence_index, event_type,
        attempt, attempted_at, duration_ms, status_code, failure, due_at
      FROM result x WHERE attempt IS NOT NULL AND number > last_attempt - ${attemptsKept} AND ${runExists(sql`x.run_id`)}
    ), forgotten AS (
      DELETE FROM runfeed.webhook_attempts WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM runfeed.webhook_attempts
        WHERE webhook_id = ${id} AND number <= (SELECT last_attempt - ${attemptsKept} FROM w) FOR UPDATE SKIP LOCKED))
    )
    SELECT ${DURABLE_COMMIT} FROM w`);
  return saved.length > 0;
}

export async function readLoggedRunIds(queries: Queries, webhookId: string): Promise<string[]> {
  const rows = await queries.rows<{ run_id: string }>(
    sql`SELECT run_id FROM runfeed.webhook_attempts WHERE webhook_id = ${webhookId}`,
  );
  return rows.map(({ run_id }) => run_id);
}

/** An erasure that ran during a save could not see its rows. Locking the runs instead would hold up their writes. */
export async function forgetErased(queries: Queries, runIds: string[]): Promise<void> {
  if (runIds.length === 0) return;
  const erased = await queries.rows<{ id: string }>(
    sql`SELECT id FROM unnest(${[...new Set(runIds)]}::uuid[]) saved (id) WHERE NOT ${runExists(sql`saved.id`)}`,
  );
  if (erased.length === 0) return;
  const ids = erased.map(({ id }) => id);
  await queries.rows(sql`DELETE FROM runfeed.webhook_retries WHERE run_id = ANY(${ids}::uuid[])`);
  await queries.rows(sql`DELETE FROM runfeed.webhook_attempts WHERE run_id = ANY(${ids}::uuid[])`);
}

/** For a receiver that is back: what it missed need not wait out hours of back-off. Returns whether there may be more. */
export async function hurryRetries(queries: Queries, webhookId: string): Promise<boolean> {
  // The column rounds to milliseconds, and a time that was rounded up would be found again.
  const hurried = await queries.rows(sql`
    UPDATE runfeed.webhook_retries SET due_at = now() - interval '1 ms' WHERE ctid = ANY(ARRAY(
      SELECT ctid FROM runfeed.webhook_retries WHERE webhook_id = ${webhookId} AND due_at > now()
      ORDER BY due_at DESC LIMIT ${HURRY_BATCH} FOR UPDATE SKIP LOCKED))
    RETURNING 1`);
  return hurried.length === HURRY_BATCH;
}
