import { hash, randomBytes } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import sql from 'sql-template-tag';
import { batchByKey } from '../concurrency/batch-by-key.js';
import { BriefCache } from '../concurrency/brief-cache.js';
import { Database } from '../database/database.js';
import type { Principal } from '../domain/reach.js';
import { scopeOf } from '../domain/tenant-scope.js';
import type { KeyEntity } from './key.entity.js';

export const KEY_PREFIX = 'rf_';

export const newSecret = () => KEY_PREFIX + randomBytes(32).toString('base64url');
export const hashSecret = (secret: string) => hash('sha256', secret, 'base64url');

export function principalOfKey({
  id,
  subject,
  name,
  groups,
  scopes,
  tenant,
  run_id,
  expires_at,
  issued_by,
}: KeyEntity): Principal {
  return {
    keyId: id,
    keyIssuer: issued_by,
    subject,
    name: name ?? undefined,
    groups,
    scopes,
    tenant: scopeOf({ tenant }),
    runId: run_id ?? undefined,
    expiresAt: expires_at ?? undefined,
  };
}

/** The stored keys, as credentials. */
@Injectable()
export class ApiKeys {
  private readonly load = batchByKey<KeyEntity>(
    (key) => key.secret_hash,
    (hashes) =>
      this.database.rows(
        sql`SELECT * FROM runfeed.keys WHERE secret_hash = ANY(${hashes}::text[]) AND NOT runfeed.is_key_revoked(id)`,
      ),
  );

  private readonly principals = new BriefCache(async (secretHash) => {
    const key = await this.load(secretHash);
    return key && principalOfKey(key);
  });

  constructor(private readonly database: Database) {}

  find(secretHash: string): Promise<Principal | undefined> {
    return this.principals.get(secretHash);
  }

  /** Makes a revocation count at once on this instance. */
  forgetAll(): void {
    this.principals.clear();
  }
}
