/** What the audit trail is filtered by: for each filter, the test of a pause `p` and the indexes that hold its matches. */
import sql, { raw, type Sql } from 'sql-template-tag';
import { subjectKey } from '../../domain/subjects.js';
import { PAUSE_KINDS, type AuditQuery } from '../../wire.js';
import { IS_OVERDUE } from '../rows/pause-row.js';
import { opaque } from './sql-parts.js';

/** Rows `x` of a table that one index has together. */
export interface Source {
  table: 'pauses' | 'pause_terms';
  where: Sql;
  /** The order of that index, unless it has each tenant's rows in order of opening. These are then read whole, and sorted. */
  order?: string;
}

export interface PauseFilter {
  test: Sql;
  /** Between them they hold every match, and none twice. */
  sources: Source[];
}

const withValue = (key: string, value: string, table: Source['table'] = 'pauses'): Source => ({
  table,
  where: sql`${raw(key)} = ${opaque(value, 'text')}`,
});

/** Past their expiry, but not yet swept, and so in no index of outcomes or answers. */
export const OVERDUE: Source = {
  table: 'pauses',
  where: raw('x.outcome IS NULL AND x.expires_at <= now()'),
  order: 'x.expires_at',
};

/** A tenant's whole list is the merge of its kinds, which spares every write an index. */
export const EVERY_KIND = PAUSE_KINDS.map((kind) => withValue('x.kind', kind));

function byPerson(subject: string): PauseFilter {
  const key = subjectKey(subject);
  const own = withValue('runfeed.subject_key(x.answered_by)', key);
  return {
    test: sql`(runfeed.subject_key(p.answered_by) = ${key}
      OR EXISTS (SELECT FROM runfeed.pause_terms WHERE pause_id = p.id AND term = ${`person:${key}`} OFFSET 0))`,
    sources: [
      { ...own, where: sql`${own.where} AND x.answered_by IS NOT NULL` },
      withValue('x.term', `person:${key}`, 'pause_terms'),
    ],
  };
}

const byTool = (name: string): PauseFilter => ({
  test: sql`(p.tool = ${name} OR ${name} = ANY(p.other_tools))`,
  sources: [withValue('x.tool', name), withValue('x.term', `tool:${name}`, 'pause_terms')],
});

const byOutcome = (outcome: string): PauseFilter => ({
  test: sql`CASE WHEN ${IS_OVERDUE} THEN 'expired' ELSE p.outcome END = ${outcome}`,
  sources: [withValue('x.outcome', outcome), ...(outcome === 'expired' ? [OVERDUE] : [])],
});

const byColumn = (column: 'agent_name' | 'kind', value: string): PauseFilter => ({
  test: sql`p.${raw(column)} = ${value}`,
  sources: [withValue(`x.${column}`, value)],
});

/** The likeliest to match few pauses comes first. */
export function pauseFilters({ answered_by, tool, agent_name, outcome, kind }: AuditQuery): PauseFilter[] {
  return [
    answered_by && byPerson(answered_by),
    tool && byTool(tool),
    agent_name && byColumn('agent_name', agent_name),
    outcome && byOutcome(outcome),
    kind && byColumn('kind', kind),
  ].flatMap((filter) => filter || []);
}
