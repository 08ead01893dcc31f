import { coalesce } from '../../concurrency/coalesce.js';
import type { Queries } from '../../database/database.js';
import type { TenantScope } from '../../domain/tenant-scope.js';
import type { Notice } from '../../store/results.js';
import type { RunStore } from '../../store/run-store.js';
import { FailureLog } from '../../telemetry/failure-log.js';
import { retryDelayS, type Reply } from '../rules/attempts.js';
import { scopeOf } from '../webhook-rows.js';
import type { WebhookEntity } from '../webhook.entity.js';
import type { Courier, Sendable } from './courier.js';
import { Outbox, type Job } from './outbox.js';
import type { Poster } from './poster.js';
import { forgetErased, hurryRetries, readDueRetries, saveProgress, type Result } from './progress.js';

/** First attempts, and as many retries, so that neither kind waits behind the other. */
const AT_ONCE = 32;
/** Results gather this long for one commit. It is what a crash makes the next sender repeat. */
const SAVE_AFTER_MS = 250;
const MAX_UNSAVED = 5_000;
/** Without results, the place is saved only once it has moved this far. */
const MAX_RESCAN = 10_000;
/** After this many failures a receiver counts as down: new events wait in the log, at no cost, and one is tried now and then. */
const DOWN = { afterFailures: 100, tryEveryMs: 5_000 };

const failures = new FailureLog('Sending a webhook');

/** Sends one webhook, for as long as this instance has it. It shares nothing with another's sender but the database. */
export class Sender {
  readonly scope: TenantScope;
  isAbandoned = false;

  private readonly poster: Poster;
  private readonly news = this.outbox((underWay) => this.hasRoomForNews(underWay));
  private readonly retries = this.outbox((underWay) => underWay < AT_ONCE);
  /** Retries that have been read, and whose result is not saved yet. */
  private readonly takenRetries = new Set<string>();
  private head = 0;
  private scanned: number;
  private saved: { saves: number; position: number };
  private unsaved: Result[] = [];
  private saveTimer: NodeJS.Timeout | undefined;
  private failures: number;
  private lastFailedAt = -Infinity;
  private hasRecovered = false;
  private isStopped = false;

  constructor(
    private readonly webhook: WebhookEntity,
    private readonly courier: Courier,
    private readonly store: RunStore,
    private readonly queries: Queries,
  ) {
    this.scope = scopeOf(webhook);
    this.poster = courier.posterFor(webhook);
    this.scanned = Number(webhook.position);
    this.saved = { saves: Number(webhook.saves), position: this.scanned };
    this.failures = webhook.failures;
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
    this.isStopped = true;
    await Promise.all([this.news.close(), this.retries.close()]);
    this.poster.close();
    await this.save();
  }

  /** Saves the results so far, and cuts the attempts under way, which then count as never made. */
  async cutShort(): Promise<void> {
    void this.stop();
    await this.save();
    this.abandon();
  }

  /** Stops without saving. Whoever has the webhook next starts from what is stored. */
  abandon(): void {
    this.isAbandoned = true;
    this.poster.close();
    void this.stop();
  }

  private readonly sendNews = coalesce(async () => {
    try {
      await this.news.send();
      while (this.scanned < this.head && !this.isStopped) {
        const range = { after: this.scanned, upTo: this.head };
        const { positions, position } = await this.store.scanActivity(
          this.scope,
          range,
          this.webhook.event_types,
        );
        this.scanned = position;
        await this.news.send(positions.map((each) => ({ position: each })));
        this.saveSoon();
      }
    } catch (error) {
      this.report(error);
    }
  });

  private readonly sendRetries = coalesce(async () => {
    try {
      await this.retries.send();
      while (!this.isStopped) {
        const jobs = await readDueRetries(this.queries, this.webhook.id, [...this.takenRetries]);
        if (jobs.length === 0) return;
        for (const { retry } of jobs) if (retry) this.takenRetries.add(retry.id);
        await this.retries.send(jobs);
      }
    } catch (error) {
      this.report(error);
    }
  });

  private outbox(hasRoom: (underWay: number) => boolean): Outbox {
    return new Outbox({
      hasRoom: (underWay) => this.unsaved.length < MAX_UNSAVED && hasRoom(underWay),
      read: async (positions) => {
        const sendable = await this.courier.read(this.webhook, positions);
        if (!sendable) this.abandon();
        return sendable;
      },
      attempt: (job, notice, sendable) => this.attempt(job, notice, sendable),
      passOver: ({ position, retry }) => {
        if (retry) this.note({ position, run_id: retry.run_id, retry_id: retry.id });
      },
    });
  }

  private hasRoomForNews(underWay: number): boolean {
    if (this.failures < DOWN.afterFailures) return underWay < AT_ONCE;
    return underWay === 0 && performance.now() - this.lastFailedAt > DOWN.tryEveryMs;
  }

  private async attempt({ position, retry }: Job, notice: Notice, { secrets }: Sendable): Promise<void> {
    const [attempted_at, startedAt] = [new Date().toISOString(), performance.now()];
    const reply = await this.courier
      .post(this.webhook, this.poster, notice, secrets)
      .catch((error: unknown): Reply => {
        this.report(error);
        return { status_code: null, failure: 'connection' };
      });
    const attempt = (retry?.attempts ?? 0) + 1;
    const isOver = reply.failure === null || reply.failure === 'gone' || retry?.is_last;
    this.note({
      ...reply,
      position,
      run_id: notice.run.run_id,
      retry_id: retry?.id,
      attempt,
      sequence_index: notice.sequence_index,
      event_type: notice.event_type,
      attempted_at,
      duration_ms: Math.round(performance.now() - startedAt),
      retry_in_s: isOver ? undefined : retryDelayS(attempt),
    });

    if (reply.failure === 'gone') void this.cutShort();
    if (reply.failure === null) this.succeeded();
    // Retries do not count, or a few events that a receiver always refuses would make it look down.
    else if (!retry) [this.failures, this.lastFailedAt] = [this.failures + 1, performance.now()];
  }

  private succeeded(): void {
    const wasDown = this.failures >= DOWN.afterFailures;
    this.failures = 0;
    this.hasRecovered ||= wasDown;
    if (wasDown) this.news.reconsider();
  }

  private reconsider(): void {
    this.news.reconsider();
    this.retries.reconsider();
  }

  private note(result: Result): void {
    this.unsaved.push(result);
    this.saveSoon();
  }

  private saveSoon(): void {
    if (!this.isStopped) this.saveTimer ??= setTimeout(() => void this.save(), SAVE_AFTER_MS);
  }

  private readonly save = coalesce(async () => {
    clearTimeout(this.saveTimer);
    this.saveTimer = undefined;
    const position = Math.min(this.scanned, this.news.firstOpen - 1);
    const [results, { saves }] = [[...this.unsaved], this.saved];
    if (this.isAbandoned || (results.length === 0 && position - this.saved.position < MAX_RESCAN)) return;
    try {
      const progress = { saves, position, failures: this.failures, results };
      if (!(await saveProgress(this.queries, this.webhook, progress))) {
        this.abandon();
        return;
      }
      this.saved = { saves: saves + 1, position };
      this.unsaved = this.unsaved.slice(results.length);
      for (const { retry_id } of results) if (retry_id) this.takenRetries.delete(retry_id);
      this.reconsider();
      await forgetErased(this.queries, results);
      if (this.hasRecovered)
        await hurryRetries(this.queries, this.webhook.id).then(() => (this.hasRecovered = false));
    } catch (error) {
      this.report(error);
      this.saveSoon();
    }
  });

  private report(error: unknown): void {
    if (!this.isAbandoned) failures.report(error);
  }
}
