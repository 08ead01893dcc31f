import { hash, randomBytes } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import sql, { type Sql } from 'sql-template-tag';
import { v7 as uuidv7 } from 'uuid';
import { batchByKey } from '../concurrency/batch-by-key.js';
import { BriefCache } from '../concurrency/brief-cache.js';
import { Database } from '../database/database.js';
import { DURABLE_COMMIT } from '../database/durable-commit.js';
import { FOREIGN_KEY_VIOLATION, sqlState } from '../database/failures.js';
import { KeyRequest } from '../domain/arguments/keys.js';
import { PageQuery, type Keyset } from '../domain/arguments/paging.js';
import { uuid } from '../domain/arguments/rules.js';
import { checked, checkedValue } from '../domain/arguments/shape.js';
import { NotFoundError, UnauthenticatedError } from '../domain/errors.js';
import type { Principal } from '../domain/reach.js';
import { subjectKey } from '../domain/subjects.js';
import { tenantFilter, UNSCOPED } from '../domain/tenant-scope.js';
import type * as wire from '../domain/wire.js';
import { cutByBytes, readPage } from '../store/reads/paging.js';
import { inTenant } from '../store/rows/run-row.js';
import { RunStore } from '../store/run-store.js';
import { AccessPolicy } from './access-policy.js';
import { grant } from './key-grant.js';
import { KeyEntity } from './key.entity.js';
import { describePrincipal } from './principals.js';

export const KEY_PREFIX = 'rf_';
const PURGE_BATCH = 1_000;

export const newSecret = () => KEY_PREFIX + randomBytes(32).toString('base64url');
export const hashSecret = (secret: string) => hash('sha256', secret, 'base64url');

function toPrincipal({ id, subject, groups, scopes, tenant, run_id, expires_at }: KeyEntity): Principal {
  return {
    keyId: id,
    subject,
    groups,
    scopes,
    tenant: tenant === null ? UNSCOPED : tenant || null,
    runId: run_id ?? undefined,
    expiresAt: expires_at ?? undefined,
  };
}

function toKey(entity: KeyEntity): wire.Key {
  return {
    ...describePrincipal(toPrincipal(entity)),
    key_id: entity.id,
    issued_by: entity.issued_by,
    created_at: entity.created_at.toISOString(),
  };
}

/** The keys that a principal may list and revoke. */
function managedBy({ tenant, scopes, subject, runId }: Principal): Sql {
  const filter = tenantFilter(tenant);
  const ownIssue = sql`runfeed.subject_key(k.issued_by) = ${subjectKey(subject)} AND k.issuer_tenant IS NOT DISTINCT FROM ${filter}`;
  return sql`${inTenant(filter, 'k.tenant')} AND ${scopes.includes('runs:all') ? sql`true` : ownIssue}
    AND ${runId === undefined ? sql`true` : sql`k.run_id = ${runId}`}`;
}

/** API keys: issuing, finding, listing and revoking them. */
@Injectable()
export class Keys {
  private readonly load = batchByKey<KeyEntity>(
    (key) => key.secret_hash,
    (hashes) =>
      this.database.rows(sql`SELECT * FROM runfeed.keys WHERE secret_hash = ANY(${hashes}::text[])`),
  );

  private readonly principals = new BriefCache(async (secretHash) => {
    const key = await this.load(secretHash);
    return key && toPrincipal(key);
  });

  constructor(
    private readonly database: Database,
    private readonly store: RunStore,
    private readonly policy: AccessPolicy,
  ) {}

  find(secretHash: string): Promise<Principal | undefined> {
    return this.principals.get(secretHash);
  }

  async issue(issuer: Principal, request: wire.KeyRequest): Promise<wire.IssuedKey> {
    const now = new Date();
    const {
      subject,
      groups = [],
      scopes,
      tenant,
      runId,
      expiresAt,
    } = grant(issuer, checked(KeyRequest, request), now);
    if (runId !== undefined)
      await this.store.getRunAccess(tenant, runId, { reach: await this.policy.reachOf(issuer) });

    const secret = newSecret();
    const entity: KeyEntity = {
      id: uuidv7(),
      secret_hash: hashSecret(secret),
      subject,
      groups: [...groups],
      scopes: [...scopes],
      tenant: tenantFilter(tenant),
      run_id: runId ?? null,
      issued_by: issuer.subject,
      issuer_tenant: tenantFilter(issuer.tenant),
      issuer_key_id: issuer.keyId ?? null,
      created_at: now,
      expires_at: expiresAt ?? null,
    };
    await this.database
      .transaction(({ manager }) => manager.insert(KeyEntity, entity))
      .catch((error: unknown) => {
        // The issuer was revoked a moment ago.
        throw sqlState(error) === FOREIGN_KEY_VIOLATION ? new UnauthenticatedError() : error;
      });
    return { ...toKey(entity), key: secret };
  }

  /** Live keys, newest first. */
  async list(caller: Principal, query: wire.PageQuery): Promise<wire.Page<wire.Key>> {
    const before = (after: Keyset | undefined, limit: number) => sql`
      SELECT *, octet_length(groups::text) AS bytes FROM runfeed.keys k
      WHERE ${managedBy(caller)} AND (expires_at IS NULL OR expires_at > now()) AND ${after ? sql`id < ${after.id}` : sql`true`}
      ORDER BY id DESC LIMIT ${limit}`;
    return readPage<KeyEntity, wire.Key>(checked(PageQuery, query), {
      fetch: (after, limit) => this.database.rows(cutByBytes(before(after, limit), 'id DESC')),
      keysetOf: (key) => ({ position: key.created_at.getTime(), id: key.id }),
      toItem: toKey,
    });
  }

  async revoke(caller: Principal, keyId: string): Promise<void> {
    const id = checkedValue(uuid, keyId, 'key_id');
    const revoked = await this.database.rows(
      sql`DELETE FROM runfeed.keys k WHERE id = ${id} AND ${managedBy(caller)} RETURNING ${DURABLE_COMMIT}`,
    );
    this.principals.clear();
    if (revoked.length > 0) return;
    await this.database.awaitStandby();
    throw new NotFoundError('No such key is yours to revoke. Check the key_id against the list of keys.');
  }

  /** Deletes one batch of keys that have expired, or whose run is gone. Returns whether there may be more. */
  async purgeDead(): Promise<boolean> {
    const purged = await this.database.rows(sql`
      DELETE FROM runfeed.keys WHERE id = ANY(ARRAY(SELECT id FROM runfeed.keys k
        WHERE expires_at < now() OR (run_id IS NOT NULL AND NOT EXISTS (SELECT FROM runfeed.runs r WHERE r.id = k.run_id))
        LIMIT ${PURGE_BATCH} FOR UPDATE SKIP LOCKED))
      RETURNING id`);
    return purged.length === PURGE_BATCH;
  }
}
