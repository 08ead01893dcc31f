import { coalesce } from '../../concurrency/coalesce.js';
import type { Queries } from '../../database/database.js';
import { scopeOf, type TenantScope } from '../../domain/tenant-scope.js';
import type { RunStore } from '../../store/run-store.js';
import { FailureLog } from '../../telemetry/failure-log.js';
import { retryDelayS, type Reply } from '../rules/attempts.js';
import type { StoredSecret } from '../rules/secrets.js';
import type { WebhookEntity } from '../webhook.entity.js';
import type { DeliveryService } from './delivery.service.js';
import type { HttpClient } from './http-client.js';
import { JobQueue, type Job } from './job-queue.js';
import type { Judged } from './judge.js';
import { ProgressSaver } from './progress-saver.js';
import { readDueRetries } from './progress-sql.js';
import { ReceiverHealth } from './receiver-health.js';

/** First attempts, and as many retries, so that neither kind waits behind the other. */
const AT_ONCE = 32;

/** Sends one webhook, for as long as this instance has it. It shares nothing with another's sender but the database. */
export class Sender {
  readonly scope: TenantScope;

  /** One that is stopping starts no attempt, but still saves. */
  private state: 'sending' | 'stopping' | 'abandoned' = 'sending';
  private readonly client: HttpClient;
  private readonly health: ReceiverHealth;
  private readonly saver: ProgressSaver;
  private readonly log: FailureLog;
  private readonly news = this.queue((underWay) => this.hasRoomForNews(underWay));
  private readonly retries = this.queue((underWay) => underWay < AT_ONCE);
  /** Retries that have been read, and whose result is not saved yet. */
  private readonly takenRetries = new Set<string>();
  private head = 0;
  private scanned: number;

  constructor(
    private readonly webhook: WebhookEntity,
    private readonly delivery: DeliveryService,
    private readonly store: RunStore,
    private readonly queries: Queries,
  ) {
    this.scope = scopeOf(webhook);
    this.client = delivery.clientFor(webhook);
    this.health = new ReceiverHealth(webhook.failures);
    this.log = new FailureLog(`Sending webhook ${webhook.id}`);
    this.scanned = Number(webhook.position);
    this.saver = new ProgressSaver(webhook, queries, {
      progress: () => ({
        position: Math.min(this.scanned, this.news.firstOpen - 1),
        consecutiveFailures: this.health.consecutiveFailures,
      }),
      onSaved: (results) => {
        for (const { retry_id } of results) if (retry_id) this.takenRetries.delete(retry_id);
        this.reconsider();
      },
      onRefused: () => this.abandon(),
      onError: (error) => this.report(error),
    });
  }

  get isAbandoned(): boolean {
    return this.state === 'abandoned';
  }

  wants(eventType: string): boolean {
    return this.webhook.event_types?.includes(eventType) ?? true;
  }

  /** Its tenant scope has entries up to here. */
  advance(position: number): void {
    this.head = Math.max(this.head, position);
    void this.sendNews();
  }

  /** Each second. It also takes up whatever failed for want of the database. */
  tick(hasDueRetries: boolean): void {
    this.reconsider();
    void this.sendNews();
    if (hasDueRetries) void this.sendRetries();
  }

  /** Starts no more attempts. Resolves once those under way have ended, and are saved. */
  async stop(): Promise<void> {
    if (this.state === 'sending') this.state = 'stopping';
    await Promise.all([this.news.close(), this.retries.close()]);
    this.client.close();
    await this.saver.save();
  }

  /** Saves the results so far, and cuts the attempts under way, which then count as never made. */
  async cutShort(): Promise<void> {
    void this.stop();
    await this.saver.save();
    this.abandon();
  }

  /** Stops without saving. Whoever has the webhook next starts from what is stored. */
  abandon(): void {
    this.state = 'abandoned';
    this.saver.close();
    this.client.close();
    void this.stop();
  }

  private readonly sendNews = coalesce(async () => {
    try {
      await this.news.send();
      while (this.scanned < this.head && this.state === 'sending') {
        const range = { after: this.scanned, upTo: this.head };
        const { positions, position } = await this.store.scanActivity(
          this.scope,
          range,
          this.webhook.event_types,
        );
        this.scanned = position;
        await this.news.send(positions.map((each) => ({ position: each })));
        this.saver.saveSoon();
      }
    } catch (error) {
      this.report(error);
    }
  });

  private readonly sendRetries = coalesce(async () => {
    try {
      await this.retries.send();
      while (this.state === 'sending') {
        const jobs = await readDueRetries(this.queries, this.webhook.id, [...this.takenRetries]);
        if (jobs.length === 0) return;
        for (const { retry } of jobs) if (retry) this.takenRetries.add(retry.id);
        await this.retries.send(jobs);
      }
    } catch (error) {
      this.report(error);
    }
  });

  private queue(hasRoom: (underWay: number) => boolean): JobQueue {
    return new JobQueue({
      hasRoom: (underWay) => !this.saver.isFull && hasRoom(underWay),
      read: async (positions) => {
        const sendable = await this.delivery.read(this.webhook, positions);
        if (!sendable) this.abandon();
        return sendable;
      },
      attempt: (job, entry, { secrets }) => this.attempt(job, entry, secrets),
      passOver: ({ position, retry }) => {
        if (retry)
          this.saver.add({ kind: 'passed_over', position, run_id: retry.run_id, retry_id: retry.id });
      },
    });
  }

  private hasRoomForNews(underWay: number): boolean {
    return this.health.isDown ? underWay === 0 && this.health.isDueForTry : underWay < AT_ONCE;
  }

  private async attempt({ position, retry }: Job, entry: Judged, secrets: StoredSecret[]): Promise<void> {
    const attempted_at = new Date().toISOString();
    const startedAt = performance.now();
    if (entry.verdict === 'unknown') this.report(entry.error);
    const reply = await this.delivery
      .attempt(this.webhook, this.client, entry, secrets)
      .catch((error: unknown): Reply => {
        this.report(error);
        return { status_code: null, failure: 'connection' };
      });
    const attempt = (retry?.attempts ?? 0) + 1;
    const isOver = reply.failure === null || reply.failure === 'gone' || retry?.is_last;
    this.saver.add({
      kind: 'attempted',
      ...reply,
      position,
      run_id: entry.notice.run.run_id,
      retry_id: retry?.id,
      attempt,
      sequence_index: entry.notice.sequence_index,
      event_type: entry.notice.event_type,
      attempted_at,
      duration_ms: Math.round(performance.now() - startedAt),
      retry_in_s: isOver ? null : retryDelayS(attempt),
    });

    if (reply.failure === null) this.succeeded();
    // Retries do not count, or a few events that a receiver always refuses would make it look down.
    else if (!retry && entry.verdict === 'allowed') this.health.failed();
    if (reply.failure === 'gone') void this.cutShort();
  }

  private succeeded(): void {
    const wasDown = this.health.isDown;
    this.health.succeeded();
    if (!wasDown) return;
    this.saver.hurryRetries();
    this.news.reconsider();
  }

  private reconsider(): void {
    this.news.reconsider();
    this.retries.reconsider();
  }

  private report(error: unknown): void {
    if (!this.isAbandoned) this.log.report(error);
  }
}
