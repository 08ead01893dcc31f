import { Injectable, type BeforeApplicationShutdown, type OnApplicationBootstrap } from '@nestjs/common';
import sql, { raw } from 'sql-template-tag';
import { coalesce } from '../../concurrency/coalesce.js';
import { Database } from '../../database/database.js';
import { scopeOf, tenantFilter } from '../../domain/tenant-scope.js';
import { FailureLog } from '../../telemetry/failure-log.js';
import type { WebhookEntity } from '../webhook.entity.js';
import { forgetErased, readLoggedRunIds } from './progress-sql.js';

const EVERY_MS = 60_000;
const BATCH_ROWS = 2_000;

type Ended = Pick<WebhookEntity, 'id' | 'tenant' | 'key_id'>;

/** Removes deleted webhooks with all that they have, the retries of disabled ones, and dead instances' leases. It is safe to race. */
@Injectable()
export class WebhookPurge implements OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly log = new FailureLog('Removing webhooks');
  private timer: NodeJS.Timeout | undefined;
  private isStopping = false;
  private hasCheckedDisabled = false;

  constructor(private readonly database: Database) {}

  onApplicationBootstrap(): void {
    this.timer = setInterval(() => void this.run(), EVERY_MS);
  }

  beforeApplicationShutdown(): void {
    this.isStopping = true;
    clearInterval(this.timer);
  }

  /** Never rejects. What it leaves is found the next time. */
  readonly run = coalesce(async () => {
    try {
      const ended = await this.database.rows<Ended>(sql`
        SELECT id, tenant, key_id FROM runfeed.webhooks w
        WHERE key_id IS NULL OR (disabled_at IS NOT NULL AND EXISTS (SELECT FROM runfeed.webhook_retries WHERE webhook_id = w.id))`);
      for (const webhook of ended) await this.remove(webhook);
      await this.checkDisabled();
      await this.database.rows(
        sql`DELETE FROM runfeed.webhook_leases WHERE expires_at < now() - interval '1 hour'`,
      );
    } catch (error) {
      if (!this.isStopping) this.log.report(error);
    }
  });

  /** A disabled webhook has no next sender to finish what its last save left. Older ones are checked once after a start. */
  private async checkDisabled(): Promise<void> {
    const disabled = await this.database.rows<Ended>(sql`
      SELECT id, tenant, key_id FROM runfeed.webhooks
      WHERE ${this.hasCheckedDisabled ? sql`disabled_at > now() - interval '1 hour'` : sql`disabled_at IS NOT NULL`}`);
    for (const webhook of disabled) {
      const queries = this.database.reading(tenantFilter(scopeOf(webhook)));
      await forgetErased(queries, await readLoggedRunIds(queries, webhook.id));
    }
    this.hasCheckedDisabled = true;
  }

  private async remove(webhook: Ended): Promise<void> {
    const { id, key_id } = webhook;
    const queries = this.database.reading(tenantFilter(scopeOf(webhook)));
    const tables = key_id === null ? ['webhook_retries', 'webhook_attempts'] : ['webhook_retries'];
    for (const table of tables.map((name) => raw(`runfeed.${name}`))) {
      const batch = sql`
        DELETE FROM ${table} WHERE ctid = ANY(ARRAY(
          SELECT ctid FROM ${table} WHERE webhook_id = ${id} LIMIT ${BATCH_ROWS} FOR UPDATE SKIP LOCKED))
        RETURNING 1`;
      while ((await queries.rows(batch)).length === BATCH_ROWS);
    }
    if (key_id === null) await queries.rows(sql`DELETE FROM runfeed.webhooks WHERE id = ${id}`);
  }
}
