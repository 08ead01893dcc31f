/** The Audit screen's address. Its filters have the API's own names, and each page turned adds a `cursor`. */
import type { ExportQuery } from 'runfeed/client';

const TIMES = ['answered_after', 'answered_before'] as const;
const FILTERS = [
  'answered_by',
  'outcome',
  'kind',
  'agent_name',
  'tool',
  ...TIMES,
  'tenant_id',
  'include_payloads',
] as const;
export type AuditFilter = (typeof FILTERS)[number];
export type AuditFilters = Partial<Record<AuditFilter, string>>;

export function readAuditFilters(query: URLSearchParams): AuditFilters {
  return Object.fromEntries(
    [...query].filter(([name, value]) => value && FILTERS.some((filter) => filter === name)),
  );
}

/** The server checks the values, and names one that is wrong. */
export const toAuditQuery = (filters: AuditFilters) => filters as ExportQuery;

const isTime = (name: AuditFilter) => TIMES.some((time) => time === name);

/** A filter's value as its field holds it: a time is in this computer's zone, to the second. */
export function fieldValue(filters: AuditFilters, name: AuditFilter): string {
  const value = filters[name] ?? '';
  if (!isTime(name)) return value;
  const time = new Date(value);
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  // A field leaves out seconds that are zero.
  return Number.isNaN(local.getTime()) ? '' : local.toISOString().slice(0, 19).replace(/:00$/, '');
}

/** The filters that a form's fields make. A time that was not touched keeps its milliseconds. */
export function filtersFrom(fields: FormData, before: AuditFilters): AuditFilters {
  const filters: AuditFilters = {};
  for (const name of FILTERS) {
    const value = ((fields.get(name) ?? '') as string).trim();
    if (value === '') continue;
    if (!isTime(name)) filters[name] = value;
    else filters[name] = value === fieldValue(before, name) ? before[name] : new Date(value).toJSON();
  }
  return filters;
}
