import { Injectable } from '@nestjs/common';
import sql, { type Sql } from 'sql-template-tag';
import { v7 as uuidv7 } from 'uuid';
import { Access } from '../access/access.js';
import { ApiKeys, hashSecret, newSecret, principalOfKey } from '../access/api-keys.js';
import { KeyEntity } from '../access/key.entity.js';
import { describePrincipal } from '../access/principals.js';
import { Database } from '../database/database.js';
import { DURABLE_COMMIT } from '../database/durable-commit.js';
import { FOREIGN_KEY_VIOLATION, sqlState } from '../database/failures.js';
import { cutByBytes, readPage, type Keyset } from '../database/paging.js';
import { inTenant, tenantOrNull } from '../database/tenant-sql.js';
import { NotFoundError, UnauthenticatedError } from '../domain/errors.js';
import type { Principal } from '../domain/reach.js';
import { subjectKey } from '../domain/subjects.js';
import { tenantFilter } from '../domain/tenant-scope.js';
import { RunStore } from '../store/run-store.js';
import { checked, checkedId } from '../validation/check.js';
import { PageQuery, type Page } from '../validation/paging.dto.js';
import { grant } from './key-grant.js';
import { KeyRequest, type IssuedKey, type Key } from './keys.dto.js';

function toKey(entity: KeyEntity): Key {
  return {
    ...describePrincipal(principalOfKey(entity)),
    key_id: entity.id,
    issued_by: entity.issued_by,
    created_at: entity.created_at.toISOString(),
  };
}

/** The keys that a principal may list and revoke. */
function managedBy({ tenant, scopes, subject, runId }: Principal): Sql {
  const filter = tenantFilter(tenant);
  const ownIssue = sql`runfeed.subject_key(k.issued_by) = ${subjectKey(subject)} AND k.issuer_tenant IS NOT DISTINCT FROM ${tenantOrNull(filter)}`;
  return sql`${inTenant(filter, 'k.tenant')} AND ${scopes.includes('runs:all') ? sql`true` : ownIssue}
    AND ${runId === undefined ? sql`true` : sql`k.run_id = ${runId}`}`;
}

/** Issues, lists and revokes API keys. */
@Injectable()
export class KeysService {
  constructor(
    private readonly database: Database,
    private readonly store: RunStore,
    private readonly access: Access,
    private readonly apiKeys: ApiKeys,
  ) {}

  async issue(issuer: Principal, request: KeyRequest): Promise<IssuedKey> {
    const now = new Date();
    const granted = grant(issuer, checked(KeyRequest, request), now);
    const { subject, name, groups = [], scopes, tenant, runId, expiresAt } = granted;
    if (runId !== undefined)
      await this.store.getRunAccess(tenant, runId, { reach: await this.access.reachOf(issuer) });

    const secret = newSecret();
    const entity: KeyEntity = {
      id: uuidv7(),
      secret_hash: hashSecret(secret),
      subject,
      name: name ?? null,
      groups: [...groups],
      scopes: [...scopes],
      tenant: tenantOrNull(tenantFilter(tenant)),
      run_id: runId ?? null,
      issued_by: issuer.subject,
      issuer_tenant: tenantOrNull(tenantFilter(issuer.tenant)),
      issuer_key_id: issuer.keyId ?? null,
      created_at: now,
      expires_at: expiresAt ?? null,
      revoked: false,
    };
    await this.database
      .writing(tenantFilter(issuer.tenant))
      .transaction(async (session) => {
        await session.manager.insert(KeyEntity, entity);
        // The issuer may have been revoked a moment ago, and may even have been deleted.
        const revoked = await session.rows(sql`SELECT WHERE runfeed.is_key_revoked(${entity.id})`);
        if (revoked.length > 0) throw new UnauthenticatedError();
      })
      .catch((error: unknown) => {
        throw sqlState(error) === FOREIGN_KEY_VIOLATION ? new UnauthenticatedError() : error;
      });
    return { ...toKey(entity), key: secret };
  }

  /** Live keys, newest first. The dead are left out after the query, so that a page reads a bounded number of them. */
  async list(caller: Principal, query: PageQuery): Promise<Page<Key>> {
    const before = (after: Keyset | undefined, limit: number) => sql`
      SELECT *, octet_length(groups::text) AS bytes, expires_at <= now() IS TRUE OR runfeed.is_key_revoked(id) AS is_dead
      FROM runfeed.keys k
      WHERE ${managedBy(caller)} AND ${after ? sql`id < ${after.id}` : sql`true`}
      ORDER BY id DESC LIMIT ${limit}`;
    return readPage<KeyEntity & { is_dead: boolean }, Key>(checked(PageQuery, query), {
      fetch: (after, limit) =>
        this.database.reading(tenantFilter(caller.tenant)).rows(cutByBytes(before(after, limit), 'id DESC')),
      keysetOf: (key) => ({ position: key.created_at.getTime(), id: key.id }),
      toItem: (key) => (key.is_dead ? undefined : toKey(key)),
    });
  }

  /** It only marks the key, which ends those that it issued too, however many they are. */
  async revoke(caller: Principal, keyId: string): Promise<void> {
    const id = checkedId(keyId, 'key_id');
    const revoked = await this.database.writing(tenantFilter(caller.tenant)).rows(sql`
      UPDATE runfeed.keys k SET revoked = true
      WHERE id = ${id} AND ${managedBy(caller)} AND NOT revoked AND NOT runfeed.is_key_revoked(issuer_key_id)
      RETURNING ${DURABLE_COMMIT}`);
    this.apiKeys.forgetAll();
    if (revoked.length > 0) return;
    await this.database.awaitStandby();
    throw new NotFoundError('No such key is yours to revoke. Check the key_id against the list of keys.');
  }
}
