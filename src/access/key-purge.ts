import { Injectable } from '@nestjs/common';
import sql, { type Sql } from 'sql-template-tag';
import { MAX as LAST_ID, NIL as FIRST_ID } from 'uuid';
import { RoundRobin } from '../concurrency/round-robin.js';
import { Database, type Queries } from '../database/database.js';
import { EVERY_TENANT, type StoredTenant, type TenantFilter } from '../domain/tenant-scope.js';

const BATCH_KEYS = 1_000;

const TENANT = sql`coalesce(tenant, '')`;
const IS_RUN_GONE = sql`(SELECT id FROM runfeed.runs WHERE id = k.run_id) IS NULL`;

/** Where dead keys are found. Each has a partial index on its `group` and the id. */
const SOURCES = {
  revoked: { among: sql`revoked`, group: TENANT, isDead: sql`true` },
  expired: { among: sql`expires_at < now()`, group: TENANT, isDead: sql`true` },
  confined: { among: sql`run_id IS NOT NULL`, group: TENANT, isDead: IS_RUN_GONE },
  issued: { among: sql`issuer_key_id IS NOT NULL`, group: sql`issuer_key_id`, isDead: sql`true` },
};
type Source = keyof typeof SOURCES;

/** Statistics mislead here, as one issuer can have all the keys, and any plan but the index's reads them for each batch. */
const INDEXES_ONLY = sql`SELECT set_config(name, 'off', true) FROM unnest('{enable_seqscan,enable_bitmapscan,enable_sort}'::text[]) name`;

/** A place in a source's index. A scan for one tenant ends with its group; one for all goes on to the next. */
interface Scan {
  source: Source;
  tenant: TenantFilter;
  group: string;
  afterId: string;
}

interface Found {
  id: string;
  tenant: StoredTenant;
  is_dead: boolean;
  has_issued: boolean;
}

/** Deletes keys that no longer work, in batches and in turn by tenant. Instances that do so at once skip each other's keys. */
@Injectable()
export class KeyPurge {
  private readonly turns = new RoundRobin<Scan>();
  private readonly underWay = new Set<string>();

  constructor(private readonly database: Database) {}

  /** Adds searches of all tenants to the work of `step`. It returns false, which tells `Sweeps` to wait. */
  search(...sources: Exclude<Source, 'issued'>[]): false {
    for (const source of sources) this.add({ source, tenant: EVERY_TENANT, group: '', afterId: FIRST_ID });
    return false;
  }

  /** Does one batch. Returns whether there is more. A scan that fails is dropped, and the next search finds its keys. */
  async step(): Promise<boolean> {
    const scan = this.turns.take();
    if (!scan) return false;
    const keys = await this.database
      .reading(scan.tenant)
      .transaction((session) => purgeBatch(session, scan))
      .finally(() => this.underWay.delete(nameOf(scan)));

    for (const { id, tenant, is_dead, has_issued } of keys)
      if (is_dead && has_issued) this.add({ source: 'issued', tenant, group: id, afterId: FIRST_ID });
    const last = keys[BATCH_KEYS - 1];
    if (last && scan.tenant === EVERY_TENANT) {
      // The rest of this tenant's keys wait for its own turns.
      this.add({ ...scan, tenant: last.tenant, group: last.tenant, afterId: last.id });
      this.add({ ...scan, group: last.tenant, afterId: LAST_ID });
    } else if (last) this.add({ ...scan, afterId: last.id });
    return !this.turns.isEmpty;
  }

  private add(scan: Scan): void {
    if (this.underWay.has(nameOf(scan))) return;
    this.underWay.add(nameOf(scan));
    this.turns.add(scan.tenant, scan);
  }
}

function nameOf({ source, tenant, group }: Scan): string {
  return tenant === EVERY_TENANT ? source : `${source} ${group}`;
}

/** A key that has issued others is only marked, so that no cascade is large, and freed from its issuer, which can then go. */
async function purgeBatch(session: Queries, scan: Scan): Promise<Found[]> {
  const { among, group, isDead } = SOURCES[scan.source];
  await session.rows(INDEXES_ONLY);
  const keys = await session.rows<Found>(sql`
    SELECT id, ${TENANT} AS tenant, ${isDead} AS is_dead,
      (SELECT true FROM runfeed.keys WHERE issuer_key_id = k.id LIMIT 1) IS NOT NULL AS has_issued
    FROM runfeed.keys k
    WHERE ${among} AND (${group}, id) > (${scan.group}, ${scan.afterId})
      AND ${scan.tenant === EVERY_TENANT ? sql`true` : sql`${group} <= ${scan.group}`}
    ORDER BY ${group}, id LIMIT ${BATCH_KEYS}`);

  const issuers = keys.filter((key) => key.is_dead && key.has_issued);
  const others = keys.filter((key) => key.is_dead && !key.has_issued);
  if (issuers.length > 0)
    await session.rows(
      sql`UPDATE runfeed.keys SET revoked = true, issuer_key_id = NULL WHERE ${unlocked(issuers)}`,
    );
  if (others.length > 0) await session.rows(sql`DELETE FROM runfeed.keys WHERE ${unlocked(others)}`);
  return keys;
}

function unlocked(keys: Found[]): Sql {
  const ids = keys.map(({ id }) => id);
  return sql`id = ANY(ARRAY(SELECT id FROM runfeed.keys WHERE id = ANY(${ids}::uuid[]) FOR UPDATE SKIP LOCKED))`;
}
