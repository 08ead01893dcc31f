/** The SQL that rollups and requests share. A run's own figures have the columns of a rollup, so one sum serves both. */
import sql, { raw, type Sql } from 'sql-template-tag';
import { COUNTS } from '../../stats/rollup.entity.js';
import { ANSWER_TIME_BYTES } from '../../stats/rules/answer-times.js';
import { ANSWER_OUTCOMES, PAUSE_OUTCOMES, RUN_STATUSES, USAGE_FIGURES } from '../../wire.js';

export const FIGURE_COLUMNS = raw([...COUNTS, ...USAGE_FIGURES, 'answer_times'].join(', '));

/** Adds up rows that have `FIGURE_COLUMNS`, into the same. */
export const SUMS = raw(
  [
    ...COUNTS.map((column) => `coalesce(sum(${column}), 0)::integer AS ${column}`),
    ...USAGE_FIGURES.map((column) => `coalesce(sum(${column}), 0) AS ${column}`),
    `string_agg(answer_times, ''::bytea) AS answer_times`,
  ].join(', '),
);

/** What `figuresOf` reads of a run `r`, besides its usage. */
export const COUNTED_COLUMNS = raw('r.id, r.tenant, r.agent_name, r.created_at, r.status, r.last_pause_id');
export const USAGE_COLUMNS = raw(USAGE_FIGURES.map((figure) => `r.${figure}`).join(', '));

const ANSWER_MS = `greatest(0, date_part('epoch', p.answered_at - p.created_at) * 1000)::bigint`;

/** With its last pause a run counts itself, so that it counts once however many it has. */
const COUNTS_THE_RUN = '(p.id IS NULL OR p.id = r.last_pause_id)';

const OWN_FIGURES = raw(
  [
    ...RUN_STATUSES.map(
      (status) => `(r.status = '${status}' AND ${COUNTS_THE_RUN})::integer AS runs_${status}`,
    ),
    '(p.id IS NOT NULL)::integer AS pauses',
    ...PAUSE_OUTCOMES.map((outcome) => `(p.outcome = '${outcome}')::integer AS pauses_${outcome}`),
    ...USAGE_FIGURES.map((figure) => `CASE WHEN ${COUNTS_THE_RUN} THEN r.${figure} END AS ${figure}`),
    `CASE WHEN p.outcome IN ('${ANSWER_OUTCOMES.join("', '")}')
      THEN substring(int8send(${ANSWER_MS}) FROM ${9 - ANSWER_TIME_BYTES}) END AS answer_times`,
  ].join(', '),
);

/** The `tenant`, `agent_name`, `starts_at` and `FIGURE_COLUMNS` of some runs: a row for each pause, or for a run that has none. */
export const figuresOf = (runs: Sql) => sql`
  SELECT r.tenant, r.agent_name, r.created_at AS starts_at, ${OWN_FIGURES} FROM (${runs}) r LEFT JOIN LATERAL (
    SELECT id, outcome, created_at, answered_at FROM runfeed.pauses WHERE run_id = r.id AND r.last_pause_id IS NOT NULL OFFSET 0
  ) p ON true`;

export const blockOf = (time: string, spanS: number) =>
  raw(`date_bin('${spanS} seconds', ${time}, timestamptz 'epoch')`);

/** Milliseconds since 1970 are quicker to send than times, and have no trouble with a year of five digits. */
export const instants = (times: readonly number[]) =>
  sql`ARRAY(SELECT to_timestamp(ms / 1000)::timestamptz(3) FROM unnest(${times}::float8[]) ms)`;
