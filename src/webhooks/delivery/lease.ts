import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import sql from 'sql-template-tag';
import { Database } from '../../database/database.js';
import type { WebhookEntity } from '../webhook.entity.js';

/** How long the webhooks of an instance that died wait. Two senders for a moment only repeat a delivery, so it can be short. */
const LEASE_S = 5;
/** In one go, so that several instances share what a lost one leaves. */
const MAX_TAKEN = 100;

const IS_ACTIVE = sql`w.key_id IS NOT NULL AND w.disabled_at IS NULL`;

export interface Held {
  id: string;
  has_due_retries: boolean;
}

/** This instance's hold on the webhooks that it sends. It lasts while it is renewed, so a delivery takes no lock. */
@Injectable()
export class Lease {
  private readonly id = randomUUID();
  /** Whether `webhook_leases` may have a row to release. */
  private hasRow = false;
  private mayHoldAny = false;

  constructor(private readonly database: Database) {}

  /** Also takes webhooks that nobody has, and gives all that it now holds. With none to hold it is one read. */
  async renew(): Promise<Held[]> {
    // No other process can have the embedded database, so any other lease there is a dead one's.
    const isFree = this.database.isEmbedded
      ? sql`w.lease_id IS DISTINCT FROM ${this.id}`
      : sql`w.lease_id IS DISTINCT FROM ${this.id}
          AND NOT EXISTS (SELECT FROM runfeed.webhook_leases WHERE id = w.lease_id AND expires_at > now())`;
    if (!this.mayHoldAny) {
      const free = sql`SELECT FROM runfeed.webhooks w WHERE ${IS_ACTIVE} AND ${isFree} LIMIT 1`;
      if ((await this.database.rows(free)).length === 0) return [];
    }
    this.hasRow = this.mayHoldAny = true;
    await this.database.rows(sql`
      WITH renewed AS (
        INSERT INTO runfeed.webhook_leases VALUES (${this.id}, now() + make_interval(secs => ${LEASE_S}))
        ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at
      )
      UPDATE runfeed.webhooks SET lease_id = ${this.id} WHERE id = ANY(ARRAY(
        SELECT id FROM runfeed.webhooks w WHERE ${IS_ACTIVE} AND ${isFree} LIMIT ${MAX_TAKEN} FOR UPDATE SKIP LOCKED))`);
    const held = await this.database.rows<Held>(sql`
      SELECT id, (SELECT min(due_at) FROM runfeed.webhook_retries WHERE webhook_id = w.id) <= now() IS TRUE AS has_due_retries
      FROM runfeed.webhooks w WHERE lease_id = ${this.id} AND ${IS_ACTIVE}`);
    this.mayHoldAny = held.length > 0;
    return held;
  }

  /** Those of these that it still holds. */
  read(ids: string[]): Promise<WebhookEntity[]> {
    return this.database.rows(
      sql`SELECT * FROM runfeed.webhooks w WHERE id = ANY(${ids}::uuid[]) AND lease_id = ${this.id} AND ${IS_ACTIVE}`,
    );
  }

  /** Lets another instance take over at once. */
  async release(): Promise<void> {
    if (this.hasRow) await this.database.rows(sql`DELETE FROM runfeed.webhook_leases WHERE id = ${this.id}`);
  }
}
