import { createCipheriv, createDecipheriv, createHash, randomBytes } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import sql from 'sql-template-tag';
import { Database } from '../../database/database.js';
import { refusal } from '../../validation/check.js';
import { EXPECTED_CURSOR, SEALED_CURSOR } from '../../validation/paging.dto.js';

const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** A page can end at a run that a reach's `allows` refused. Sealed, its cursor shows neither that run's id nor its time. */
@Injectable()
export class SealedCursors {
  private key: Buffer | undefined;

  constructor(private readonly database: Database) {}

  async seal(cursor: string): Promise<string> {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, await this.sharedKey(), nonce);
    const parts = [nonce, cipher.update(cursor), cipher.final(), cipher.getAuthTag()];
    return Buffer.concat(parts).toString('base64url');
  }

  /** A cursor that is not sealed comes back as it is. */
  async open(cursor: string): Promise<string> {
    if (!SEALED_CURSOR.test(cursor)) return cursor;
    const bytes = Buffer.from(cursor, 'base64url');
    const decipher = createDecipheriv(CIPHER, await this.sharedKey(), bytes.subarray(0, NONCE_BYTES));
    decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
    try {
      return Buffer.concat([
        decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)),
        decipher.final(),
      ]).toString();
    } catch {
      throw refusal('cursor', EXPECTED_CURSOR);
    }
  }

  /** The same on every instance, and not the one that hides positions of activity. */
  private async sharedKey(): Promise<Buffer> {
    if (this.key) return this.key;
    const [{ cursor_key }] = (await this.database.rows(
      sql`SELECT cursor_key FROM runfeed.activity_head`,
    )) as [{ cursor_key: string }];
    return (this.key = createHash('sha256').update(`lists ${cursor_key}`).digest());
  }
}
