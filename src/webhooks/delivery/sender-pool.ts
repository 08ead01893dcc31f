import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, type BeforeApplicationShutdown, type OnApplicationBootstrap } from '@nestjs/common';
import { filter, map, merge, type Subscription } from 'rxjs';
import { coalesce } from '../../concurrency/coalesce.js';
import { Settings } from '../../config/settings.js';
import { Database } from '../../database/database.js';
import { UnavailableError } from '../../domain/errors.js';
import { scopeOf, tenantFilter, UNSCOPED } from '../../domain/tenant-scope.js';
import type { Commit } from '../../store/results.js';
import { RunStore } from '../../store/run-store.js';
import { FailureLog } from '../../telemetry/failure-log.js';
import { Metrics } from '../../telemetry/metrics.js';
import { DeliveryService } from './delivery.service.js';
import { Lease } from './lease.js';
import { Sender } from './sender.js';

const SYNC_EVERY_MS = 1_000;
/** Only when changes come faster than they are looked at does the next look wait, so that it finds a batch. */
const REST = { afterChanges: 2, msPerChange: 20, mostMs: 200 };
/** At a shutdown: how long attempts under way may take, and then how long saving may. */
const GRACE_MS = 1_000;

const within = (ms: number, work: Promise<unknown>) =>
  Promise.race([work, sleep(ms, undefined, { ref: false })]);

/** Keeps a sender for each webhook that this instance holds, and tells each when its tenant has news. */
@Injectable()
export class SenderPool implements OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly senders = new Map<string, Sender>();
  private readonly log = new FailureLog('Looking for webhooks to send');
  /** Every sender knows of its entries up to here. */
  private announced = 0;
  private readonly newcomers = new Set<Sender>();
  private changesSinceLook = 0;
  private listening: Subscription | undefined;
  private timer: NodeJS.Timeout | undefined;
  private isStopping = false;

  constructor(
    private readonly database: Database,
    private readonly store: RunStore,
    private readonly lease: Lease,
    private readonly delivery: DeliveryService,
    private readonly metrics: Metrics,
    private readonly settings: Settings,
  ) {}

  onApplicationBootstrap(): void {
    if (!this.settings.sendWebhooks) return;
    this.timer = setInterval(() => void this.sync(), SYNC_EVERY_MS);
    void this.sync();
  }

  async beforeApplicationShutdown(): Promise<void> {
    this.isStopping = true;
    clearInterval(this.timer);
    this.listening?.unsubscribe();
    const senders = [...this.senders.values()];
    await within(GRACE_MS, Promise.all([this.sync(), ...senders.map((sender) => sender.stop())]));
    const handOver = async () => {
      await Promise.all(senders.map((sender) => sender.cutShort()));
      await this.lease.release();
    };
    // If this fails, the lease runs out instead.
    await within(
      GRACE_MS,
      handOver().catch(() => undefined),
    );
    for (const sender of senders) sender.abandon();
  }

  /** Brings the senders in step with the table. Never rejects. */
  readonly sync = coalesce(() =>
    this.unlessStopping(async () => {
      if (!this.settings.sendWebhooks) return;
      const held = new Map((await this.lease.renew()).map((webhook) => [webhook.id, webhook]));
      for (const [id, sender] of this.senders) {
        if (!held.has(id)) sender.abandon();
        if (sender.isAbandoned) this.senders.delete(id);
      }
      await this.startSenders([...held.keys()].filter((id) => !this.senders.has(id)));
      for (const [id, sender] of this.senders) sender.tick(held.get(id)?.has_due_retries ?? false);
      this.metrics.webhooksHeld.set(this.senders.size);
      this.listenIfNeeded();
    }),
  );

  private async startSenders(ids: string[]): Promise<void> {
    if (ids.length === 0) return;
    const webhooks = await this.lease.read(ids);
    if (this.isStopping) return;
    for (const webhook of webhooks) {
      const queries = this.database.reading(tenantFilter(scopeOf(webhook)));
      const sender = new Sender(webhook, this.delivery, this.store, queries);
      this.senders.set(webhook.id, sender);
      this.newcomers.add(sender);
    }
    void this.look();
  }

  private listenIfNeeded(): void {
    if (this.senders.size === 0 || this.isStopping) {
      this.listening?.unsubscribe();
      this.listening = undefined;
      return;
    }
    const { commits$, hints$, polls$ } = this.store.changes(UNSCOPED);
    this.listening ??= merge(
      commits$.pipe(
        filter((commit) => this.isWanted(commit)),
        map(() => 1),
      ),
      hints$.pipe(
        filter((hint) => hint.lifecycle),
        map((hint) => hint.runIds.length),
      ),
      polls$.pipe(map(() => 0)),
    ).subscribe((changes) => {
      this.changesSinceLook += changes;
      void this.look();
    });
  }

  private isWanted({ status, events }: Commit): boolean {
    if (status === undefined) return false;
    for (const sender of this.senders.values())
      if (events.some(({ event_type }) => sender.wants(event_type))) return true;
    return false;
  }

  private readonly look = coalesce(async () => {
    const restMs = Math.min(REST.mostMs, (this.changesSinceLook - REST.afterChanges) * REST.msPerChange);
    this.changesSinceLook = 0;
    await this.unlessStopping(() => this.announceNews());
    if (restMs > 0) await sleep(restMs, undefined, { ref: false });
  });

  private async announceNews(): Promise<void> {
    const newcomers = [...this.newcomers];
    const hasOthers = [...this.senders.values()].some((sender) => !this.newcomers.has(sender));
    const { position } = await this.store.getActivityHead(UNSCOPED);
    // The database has lost commits, and will give their positions out again.
    if (position < this.announced) for (const sender of this.senders.values()) sender.abandon();
    else if (position > this.announced && hasOthers) {
      const changed = await this.store.countActivity(UNSCOPED, { after: this.announced, upTo: position });
      const tenants = new Set(changed.map(({ tenant }) => tenant));
      for (const sender of this.senders.values())
        if (sender.scope === UNSCOPED || tenants.has(sender.scope)) sender.advance(position);
    }
    this.announced = position;
    for (const sender of newcomers) {
      this.newcomers.delete(sender);
      sender.advance(position);
    }
  }

  private async unlessStopping(work: () => Promise<void>): Promise<void> {
    if (this.isStopping) return;
    await work().catch((error: unknown) => {
      if (this.isStopping) return;
      this.log.report(error);
      if (error instanceof UnavailableError) this.dropSenders();
    });
  }

  /** An outage may end in a failover that gives scanned positions out again, so the next senders start from what is stored. */
  private dropSenders(): void {
    for (const sender of this.senders.values()) sender.abandon();
    this.senders.clear();
    this.newcomers.clear();
    this.announced = 0;
    this.metrics.webhooksHeld.set(0);
  }
}
