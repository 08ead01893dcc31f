/** The Audit screen's address. Its filters have the API's own names, and each page turned adds a `cursor`. */
import type { ExportQuery } from 'runfeed/client';
import { parseEdits, readFilters, type Filters } from './filters.js';

const INSTANTS = ['answered_after', 'answered_before'] as const;
const NAMES = [
  'answered_by',
  'outcome',
  'kind',
  'agent_name',
  'tool',
  ...INSTANTS,
  'tenant_id',
  'include_payloads',
] as const;
export type AuditFilters = Filters<(typeof NAMES)[number]>;

export const readAuditFilters = (query: URLSearchParams): AuditFilters => readFilters(query, NAMES);

export const toAuditQuery = (filters: AuditFilters) => filters as ExportQuery;

export function withEdits(filters: AuditFilters, edits: AuditFilters): AuditFilters {
  return { ...filters, ...parseEdits(edits, INSTANTS) };
}
