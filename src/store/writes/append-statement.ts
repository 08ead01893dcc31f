import sql from 'sql-template-tag';
import type { Queries } from '../../database/database.js';
import { DURABLE_COMMIT } from '../../database/durable-commit.js';
import { tenantOrNull } from '../../database/tenant-sql.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import type { EncodedEvent } from '../../events/rules/stored-events.js';
import { toChunks } from '../rows/event-chunk.js';
import type { ReceiptKey } from './receipts.js';

/** Joins chunks into one parameter, which spares escaping every quote in them for an array. */
const CHUNK_SEPARATOR = '\x1e';

/** Requests that go to one run together, in order. */
export interface AppendGroup<
  Request extends { events: EncodedEvent[]; receipt?: ReceiptKey } = {
    events: EncodedEvent[];
    receipt?: ReceiptKey;
  },
> {
  runId: string;
  tenant: TenantFilter;
  claimId: string | undefined;
  requests: Request[];
}

export interface AppendedRow {
  id: string;
  first_index: number;
  cancel_requested: boolean;
  updated_at: Date;
}

/**
 * Appends to many runs in one statement, and so one commit. The function leaves out, untouched, any run that is locked, not
 * running, outside its tenant, under another claim, or holds a receipt for one of the keys: one run never stalls or fails another.
 */
export function appendGroups(queries: Queries, groups: AppendGroup[]): Promise<AppendedRow[]> {
  const runs = {
    ids: [] as string[],
    tenants: [] as (string | null)[],
    counts: [] as number[],
    claims: [] as (string | null)[],
  };
  const chunks = { ...spans(), types: [] as string[], lines: [] as string[] };
  const receipts = {
    ...spans(),
    keys: [] as string[],
    requests: [] as string[],
    spelledKeys: [] as (string | null)[],
  };

  for (const { runId, tenant, claimId, requests } of groups) {
    const events: EncodedEvent[] = [];
    for (const request of requests) {
      if (request.receipt) {
        addSpan(receipts, runId, events.length, request.events.length);
        receipts.keys.push(request.receipt.keyHash.toString('hex'));
        receipts.requests.push(request.receipt.requestHash.toString('hex'));
        receipts.spelledKeys.push(request.receipt.spelledKeyHash?.toString('hex') ?? null);
      }
      events.push(...request.events);
    }
    for (const { offset, types, lines } of toChunks(events)) {
      addSpan(chunks, runId, offset, lines.length);
      chunks.types.push([...types].join(' '));
      chunks.lines.push(lines.join('\n'));
    }
    runs.ids.push(runId);
    runs.tenants.push(tenantOrNull(tenant));
    runs.claims.push(claimId ?? null);
    runs.counts.push(events.length);
  }

  return queries.rows(sql`
    SELECT *, ${DURABLE_COMMIT} FROM runfeed.append_events(${runs.ids}, ${runs.tenants}, ${runs.counts},
      ${chunks.runs}, ${chunks.firsts}, ${chunks.lasts}, ${chunks.types}, ${chunks.lines.join(CHUNK_SEPARATOR)},
      ${receipts.runs}, ${receipts.firsts}, ${receipts.lasts}, ${receipts.keys}, ${receipts.requests},
      ${receipts.spelledKeys}, ${runs.claims})`);
}

/** Stretches of runs' new events, as columns. */
function spans(): { runs: string[]; firsts: number[]; lasts: number[] } {
  return { runs: [], firsts: [], lasts: [] };
}

function addSpan(
  { runs, firsts, lasts }: ReturnType<typeof spans>,
  runId: string,
  offset: number,
  count: number,
): void {
  runs.push(runId);
  firsts.push(offset);
  lasts.push(offset + count - 1);
}
