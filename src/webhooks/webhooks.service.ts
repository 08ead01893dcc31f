import { Injectable } from '@nestjs/common';
import sql, { type Sql } from 'sql-template-tag';
import { v7 as uuidv7 } from 'uuid';
import { Settings } from '../config/settings.js';
import { Database, type Queries } from '../database/database.js';
import { DURABLE_COMMIT } from '../database/durable-commit.js';
import { cutByBytes, readPage, type Keyset } from '../database/paging.js';
import { inTenant, tenantOrNull } from '../database/tenant-sql.js';
import {
  ForbiddenError,
  InvalidArgumentError,
  NotFoundError,
  TooManyWebhooksError,
  WebhookDisabledError,
} from '../domain/errors.js';
import type { Principal } from '../domain/reach.js';
import { subjectKey } from '../domain/subjects.js';
import { tenantFilter, UNSCOPED } from '../domain/tenant-scope.js';
import { RunStore } from '../store/run-store.js';
import { checked, checkedId, checkedName } from '../validation/check.js';
import { PageQuery, type Page } from '../validation/paging.dto.js';
import { SenderPool } from './delivery/sender-pool.js';
import { WebhookPurge } from './delivery/purge.js';
import { addressRule, literalAddress } from './rules/addresses.js';
import { NOT_ALLOWED } from './rules/attempts.js';
import { WEBHOOK_LIMITS } from './rules/limits.js';
import { newSigningSecret, rotated } from './rules/secrets.js';
import { HAS_LIVE_KEY, IS_LIVE_KEY, toDelivery, toWebhook } from './webhook-rows.js';
import type { WebhookAttemptEntity, WebhookEntity } from './webhook.entity.js';
import {
  RotateSecretRequest,
  WebhookRequest,
  type Delivery,
  type Webhook,
  type WebhookWithSecret,
} from './webhooks.dto.js';

const NOT_A_KEY =
  'A webhook sees what its key reaches, so only a stored API key can make one: not the root key or a token. ' +
  'Use a key with the scopes webhooks:manage and runs:read, and without run_id.';
const NO_SENDER_CHOSEN =
  'This process sends no webhooks, as it serves no built-in routes. Give RunfeedModule sendWebhooks: true to send them ' +
  'from here, or sendWebhooks: false if another process does.';
const NO_WEBHOOK = 'No such webhook is yours to manage. Check the webhook_id against the list of webhooks.';

/** The live webhooks that a principal manages. */
function managedBy({ tenant, scopes, subject, runId }: Principal): Sql {
  const filter = tenantFilter(tenant);
  const isCreator = sql`runfeed.subject_key(w.created_by) = ${subjectKey(checkedName(subject, 'subject'))}
    AND w.tenant IS NOT DISTINCT FROM ${tenantOrNull(filter)}`;
  if (runId !== undefined) return sql`false`;
  return sql`${inTenant(filter, 'w.tenant')} AND ${scopes.includes('runs:all') ? sql`true` : isCreator} AND ${HAS_LIVE_KEY}`;
}

async function find(queries: Queries, caller: Principal, id: string, lock = sql``): Promise<WebhookEntity> {
  const [row] = await queries.rows<WebhookEntity>(
    sql`SELECT * FROM runfeed.webhooks w WHERE id = ${id} AND ${managedBy(caller)} ${lock}`,
  );
  if (!row) throw new NotFoundError(NO_WEBHOOK);
  return row;
}

/** Manages webhooks. Each call takes the principal that asks; a route of your own must require `webhooks:manage` of it. */
@Injectable()
export class WebhooksService {
  private readonly isAllowed: (address: string) => boolean;

  constructor(
    private readonly database: Database,
    private readonly store: RunStore,
    private readonly senders: SenderPool,
    private readonly purge: WebhookPurge,
    private readonly settings: Settings,
  ) {
    this.isAllowed = addressRule(settings.webhookAllow);
  }

  /** The creator must be a stored API key. The webhook is sent what happens from now on. */
  async create(creator: Principal, request: WebhookRequest): Promise<WebhookWithSecret> {
    if (this.settings.sendWebhooks === undefined) throw new Error(NO_SENDER_CHOSEN);
    const filter = tenantFilter(creator.tenant);
    const { url, event_types, agent_name = null, format = 'standard' } = checked(WebhookRequest, request);
    if (creator.keyId === undefined) throw new ForbiddenError(NOT_A_KEY);
    const keyId = checkedId(creator.keyId, 'keyId');
    // A name is judged at each connection instead, since what it stands for can change.
    const address = literalAddress(new URL(url));
    if (address !== undefined && !this.isAllowed(address))
      throw new InvalidArgumentError(`url is refused. ${NOT_ALLOWED}`);

    const secret = newSigningSecret();
    const tenant = tenantOrNull(filter);
    const { position } = await this.store.getActivityHead(UNSCOPED);
    const created = await this.database.writing(filter).transaction(async (session) => {
      await session.rows(
        sql`SELECT pg_advisory_xact_lock(hashtext('runfeed.webhooks'), hashtext(${tenant ?? ''}))`,
      );
      const [row] = await session.rows<WebhookEntity>(sql`
        INSERT INTO runfeed.webhooks
          (id, tenant, key_id, created_by, created_at, url, format, event_types, agent_name, secrets, position, saves, last_attempt, failures)
        SELECT ${uuidv7()}, k.tenant, k.id, k.subject, now(), ${new URL(url).href}, ${format},
          ${event_types ? [...new Set(event_types)] : null}::text[], ${agent_name}, ${JSON.stringify([{ secret }])}::text::jsonb, ${position}, 0, 0, 0
        FROM runfeed.keys k
        WHERE k.id = ${keyId} AND k.tenant IS NOT DISTINCT FROM ${tenant} AND k.run_id IS NULL
          AND k.scopes @> '{webhooks:manage,runs:read}' AND ${IS_LIVE_KEY}
        FOR KEY SHARE RETURNING *`);
      if (!row) throw new ForbiddenError(NOT_A_KEY);
      const all = await session.rows(sql`
        SELECT FROM runfeed.webhooks w WHERE ${tenant === null ? sql`w.tenant IS NULL` : sql`w.tenant = ${tenant}`} AND ${HAS_LIVE_KEY}`);
      if (all.length > WEBHOOK_LIMITS.perTenant) throw new TooManyWebhooksError();
      return row;
    });
    await this.senders.sync();
    return { ...toWebhook(created), secret };
  }

  /** Newest first. */
  async list(caller: Principal, query: PageQuery = {}): Promise<Page<Webhook>> {
    const before = (after: Keyset | undefined, limit: number) => sql`
      SELECT *, octet_length(url) AS bytes FROM runfeed.webhooks w
      WHERE ${managedBy(caller)} AND ${after ? sql`id < ${after.id}` : sql`true`} ORDER BY id DESC LIMIT ${limit}`;
    return readPage<WebhookEntity, Webhook>(checked(PageQuery, query), {
      fetch: (after, limit) =>
        this.database.reading(tenantFilter(caller.tenant)).rows(cutByBytes(before(after, limit), 'id DESC')),
      keysetOf: (row) => ({ position: row.created_at.getTime(), id: row.id }),
      toItem: toWebhook,
    });
  }

  async delete(caller: Principal, webhookId: string): Promise<void> {
    const id = checkedId(webhookId, 'webhook_id');
    const deleted = await this.database.writing(tenantFilter(caller.tenant)).rows(sql`
      UPDATE runfeed.webhooks w SET key_id = NULL, url = '', secrets = '[]'
      WHERE id = ${id} AND ${managedBy(caller)} RETURNING ${DURABLE_COMMIT}`);
    if (deleted.length === 0) {
      await this.database.awaitStandby();
      throw new NotFoundError(NO_WEBHOOK);
    }
    void this.purge.run();
    await this.senders.sync();
  }

  async rotateSecret(
    caller: Principal,
    webhookId: string,
    request: RotateSecretRequest = {},
  ): Promise<WebhookWithSecret> {
    const id = checkedId(webhookId, 'webhook_id');
    const { overlap_s = WEBHOOK_LIMITS.defaultOverlapS } = checked(RotateSecretRequest, request);
    return this.database.writing(tenantFilter(caller.tenant)).transaction(async (session) => {
      const row = await find(session, caller, id, sql`FOR UPDATE`);
      const secret = newSigningSecret();
      const secrets = JSON.stringify(rotated(row.secrets, secret, overlap_s, Date.now()));
      await session.rows(sql`UPDATE runfeed.webhooks SET secrets = ${secrets}::text::jsonb WHERE id = ${id}`);
      return { ...toWebhook(row), secret };
    });
  }

  /** Its latest attempts, newest first. */
  async listDeliveries(caller: Principal, webhookId: string, query: PageQuery = {}): Promise<Page<Delivery>> {
    const id = checkedId(webhookId, 'webhook_id');
    const page = checked(PageQuery, query);
    const queries = this.database.reading(tenantFilter(caller.tenant));
    await find(queries, caller, id);
    const before = (after: Keyset | undefined, limit: number) => sql`
      SELECT *, 0 AS bytes FROM runfeed.webhook_attempts
      WHERE webhook_id = ${id} AND ${after ? sql`number < ${after.position}` : sql`true`} ORDER BY number DESC LIMIT ${limit}`;
    return readPage<WebhookAttemptEntity, Delivery>(page, {
      fetch: (after, limit) => queries.rows(cutByBytes(before(after, limit), 'number DESC')),
      keysetOf: (row) => ({ position: Number(row.number), id: row.id }),
      toItem: toDelivery,
    });
  }

  /** Sends the event of an earlier attempt again, with retries of its own. */
  async resend(caller: Principal, webhookId: string, deliveryId: string): Promise<void> {
    const id = checkedId(webhookId, 'webhook_id');
    const attemptId = checkedId(deliveryId, 'delivery_id');
    await this.database.writing(tenantFilter(caller.tenant)).transaction(async (session) => {
      if ((await find(session, caller, id, sql`FOR SHARE`)).disabled_at) throw new WebhookDisabledError();
      const due = await session.rows(sql`
        INSERT INTO runfeed.webhook_retries (webhook_id, position, id, run_id, attempts, due_at, give_up_at)
        SELECT webhook_id, position, gen_random_uuid(), run_id, 0, date_trunc('second', now()), now() + make_interval(secs => ${WEBHOOK_LIMITS.retryForS})
        FROM runfeed.webhook_attempts WHERE webhook_id = ${id} AND id = ${attemptId}
        ON CONFLICT (webhook_id, position)
          DO UPDATE SET id = excluded.id, attempts = 0, due_at = excluded.due_at, give_up_at = excluded.give_up_at
        RETURNING 1`);
      if (due.length === 0)
        throw new NotFoundError(
          "No such attempt is kept. Check the delivery_id against the webhook's deliveries.",
        );
    });
    void this.senders.sync();
  }
}
