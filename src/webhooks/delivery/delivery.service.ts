import { Injectable } from '@nestjs/common';
import sql from 'sql-template-tag';
import { Access } from '../../access/access.js';
import { principalOfKey } from '../../access/api-keys.js';
import type { KeyEntity } from '../../access/key.entity.js';
import { Settings } from '../../config/settings.js';
import { Database } from '../../database/database.js';
import type { RunAccess } from '../../domain/reach.js';
import { scopeOf, tenantFilter } from '../../domain/tenant-scope.js';
import type { Notice } from '../../store/results.js';
import { RunStore } from '../../store/run-store.js';
import { Metrics } from '../../telemetry/metrics.js';
import { addressRule } from '../rules/addresses.js';
import type { Reply } from '../rules/attempts.js';
import { bodyOf } from '../rules/bodies.js';
import { WEBHOOK_LIMITS } from '../rules/limits.js';
import { messageId, signedHeaders, type StoredSecret } from '../rules/secrets.js';
import { IS_LIVE_KEY } from '../webhook-rows.js';
import type { WebhookEntity } from '../webhook.entity.js';
import { HttpClient } from './http-client.js';
import { answerWithin, judge, type Judged, type JudgedPage } from './judge.js';

export interface Sendable extends JudgedPage {
  secrets: StoredSecret[];
}

/** What one attempt takes: judging what a webhook may be told just now, and then telling it. */
@Injectable()
export class DeliveryService {
  private readonly isAllowed: (address: string) => boolean;

  constructor(
    private readonly database: Database,
    private readonly store: RunStore,
    private readonly access: Access,
    private readonly settings: Settings,
    private readonly metrics: Metrics,
  ) {
    this.isAllowed = addressRule(settings.webhookAllow);
  }

  clientFor({ url }: WebhookEntity): HttpClient {
    return new HttpClient(new URL(url), this.isAllowed);
  }

  /** Those of these entries that its key reaches. Undefined once it is deleted, its key is dead, or another instance has it. */
  async read(webhook: WebhookEntity, positions: number[]): Promise<Sendable | undefined> {
    const scope = scopeOf(webhook);
    const [key] = await this.database.reading(tenantFilter(scope)).rows<
      KeyEntity & Pick<Sendable, 'secrets'>
    >(sql`
      SELECT k.*, w.secrets FROM runfeed.webhooks w JOIN runfeed.keys k ON k.id = w.key_id
      WHERE w.id = ${webhook.id} AND w.lease_id = ${webhook.lease_id} AND w.disabled_at IS NULL AND ${IS_LIVE_KEY}`);
    if (!key) return undefined;
    const { readers, runId, allows } = await answerWithin(
      WEBHOOK_LIMITS.judgeMs,
      this.access.reachOf(principalOfKey(key)),
    );
    // The store would fail the whole page for one run, so it only collects those that `allows` is to be asked about.
    const candidates = new Map<string, RunAccess>();
    const collect = (run: RunAccess) => Boolean(candidates.set(run.run_id, run));
    const page = await this.store.readNotices(scope, positions, {
      reach: { readers, runId, allows: collect },
      agentName: webhook.agent_name ?? undefined,
    });
    const judged = await judge(page, (notice) => {
      const run = candidates.get(notice.run.run_id);
      return run !== undefined && (allows ? allows(run) : true);
    });
    return { ...judged, secrets: key.secrets };
  }

  /** Posts the entry, unless its reach could not be judged. */
  async attempt(
    webhook: WebhookEntity,
    client: HttpClient,
    { verdict, notice }: Judged,
    secrets: StoredSecret[],
  ): Promise<Reply> {
    const reply: Reply =
      verdict === 'allowed'
        ? await this.post(webhook, client, notice, secrets)
        : { status_code: null, failure: 'run_access' };
    this.metrics.webhookAttempts.inc({ result: reply.failure ?? 'delivered' });
    if (!reply.failure)
      this.metrics.webhookDelay.observe(Math.max(0, Date.now() - Date.parse(notice.created_at)) / 1000);
    return reply;
  }

  private post(
    webhook: WebhookEntity,
    client: HttpClient,
    notice: Notice,
    secrets: StoredSecret[],
  ): Promise<Reply> {
    const body = bodyOf(notice, webhook.format, this.settings.publicUrl);
    const id = messageId(webhook.id, notice.run.run_id, notice.sequence_index);
    const signed = signedHeaders(secrets, id, body, Date.now());
    return client.post({ 'content-type': 'application/json', 'user-agent': 'Runfeed', ...signed }, body);
  }
}
