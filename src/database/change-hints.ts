import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Logger, type BeforeApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import {
  BehaviorSubject,
  distinctUntilChanged,
  interval,
  merge,
  share,
  skip,
  Subject,
  switchMap,
  type Observable,
} from 'rxjs';
import sql from 'sql-template-tag';
import { coalesce } from '../concurrency/coalesce.js';
import { Settings } from '../config/settings.js';
import { UnavailableError } from '../domain/errors.js';
import { FailureLog } from '../telemetry/failure-log.js';
import { Metrics } from '../telemetry/metrics.js';
import { connectionTo } from './connect.js';
import { Database } from './database.js';
import { HINT_CHANNEL, listenForHints, PROBE_EVERY_MS } from './hint-listener.js';

/** NOTIFY takes a server-wide lock, so under load hints share one this often. */
const SEND_EVERY_MS = 10;
/** What fits in a notification's 8,000 bytes. */
const RUN_IDS_PER_HINT = 200;
/** Past it, the hint says "anything". */
const MAX_RUN_IDS = 10 * RUN_IDS_PER_HINT;
const POLL_MS = { hearing: 1_000, deaf: 100 };

export interface Hint {
  runIds: string[];
  /** Whether any of them changed status, access or labels, or was erased. */
  lifecycle: boolean;
}

/** Tells other instances that runs changed. A hint only makes them look sooner: polling finds whatever it misses. */
@Injectable()
export class ChangeHints implements OnModuleInit, BeforeApplicationShutdown {
  readonly hints$ = new Subject<Hint>();
  /** Fires when anything may have changed unannounced. */
  readonly polls$: Observable<unknown>;

  private readonly logger = new Logger('Runfeed');
  private readonly failures = new FailureLog('Sending a change hint');
  private readonly listenFailures = new FailureLog('Listening for change hints');
  private readonly instance = randomBytes(6).toString('hex');
  private readonly hearing$ = new BehaviorSubject(false);
  private readonly overflows$ = new Subject<void>();
  private readonly stopping = new AbortController();
  private unsent = new Set<string>();
  private unsentLifecycle = false;
  private warned = false;
  /** When another instance was last heard, or this one began to hear. */
  private othersHeardAt = 0;

  constructor(
    private readonly database: Database,
    private readonly settings: Settings,
    private readonly metrics: Metrics,
  ) {
    const health$ = this.hearing$.pipe(distinctUntilChanged());
    const ticks$ = health$.pipe(switchMap((hearing) => interval(hearing ? POLL_MS.hearing : POLL_MS.deaf)));
    // The embedded database is polled too: that is what repeats a read that was refused under load.
    this.polls$ = merge(ticks$, health$.pipe(skip(1)), this.overflows$).pipe(share());
  }

  onModuleInit(): void {
    const [{ connection }, { listenDatabaseUrl }] = [this.database, this.settings];
    if (!connection) {
      this.setHealth(true);
      return;
    }
    const events = {
      probe: (payload: string) => void this.notify([payload]),
      failed: (error: unknown) =>
        this.listenFailures.report(new UnavailableError(undefined, { cause: error })),
      heard: (payload: string) => this.receive(payload),
      healthChanged: (healthy: boolean) => this.setHealth(healthy),
    };
    const connect = async () =>
      listenDatabaseUrl ? connectionTo(listenDatabaseUrl, this.settings) : connection;
    void listenForHints(connect, this.instance, events, this.stopping.signal);
  }

  beforeApplicationShutdown(): void {
    this.stopping.abort();
  }

  /** Call after the commit: inside the transaction, NOTIFY would make every commit on the server queue. */
  send(runId: string, lifecycle: boolean): void {
    if (this.database.isEmbedded || this.isAlone) return;
    if (this.unsent.size === 0) void this.flush();
    if (this.unsent.size <= MAX_RUN_IDS) this.unsent.add(runId);
    this.unsentLifecycle ||= lifecycle;
  }

  /** Every listener probes, at once and then regularly, so silence means that a hint would reach nobody. */
  private get isAlone(): boolean {
    return this.hearing$.value && performance.now() - this.othersHeardAt > 2 * PROBE_EVERY_MS;
  }

  private readonly flush = coalesce(async () => {
    // Lets the rest of the same commit join.
    await Promise.resolve();
    if (this.unsent.size === 0) return;
    const runIds = this.unsent.size > MAX_RUN_IDS ? ['*'] : [...this.unsent];
    const [head, payloads] = [
      `${this.instance} ${this.unsentLifecycle ? 'lifecycle' : 'events'}`,
      [] as string[],
    ];
    while (runIds.length > 0) payloads.push(`${head} ${runIds.splice(0, RUN_IDS_PER_HINT).join()}`);
    this.unsent = new Set();
    this.unsentLifecycle = false;
    this.metrics.hintsSent.inc();
    await Promise.all([this.notify(payloads), sleep(SEND_EVERY_MS)]);
  });

  private async notify(payloads: string[]): Promise<void> {
    try {
      await this.database.rows(sql`SELECT pg_notify(${HINT_CHANNEL}, unnest(${payloads}::text[]))`);
    } catch (error) {
      if (!this.stopping.signal.aborted) this.failures.report(error);
    }
  }

  private receive(payload: string): void {
    if (payload.startsWith(this.instance)) return;
    this.othersHeardAt = performance.now();
    const [, kind, runIds] = payload.split(' ');
    if (runIds === undefined) return;
    if (runIds === '*') this.overflows$.next();
    else this.hints$.next({ runIds: runIds.split(','), lifecycle: kind === 'lifecycle' });
  }

  private setHealth(healthy: boolean): void {
    if (this.stopping.signal.aborted) return;
    this.othersHeardAt = performance.now();
    this.hearing$.next(healthy);
    this.metrics.listenerHealthy.set(Number(healthy));
    if (healthy && this.warned) this.logger.log('Change hints arrive again.');
    if (!healthy && !this.warned) {
      this.logger.warn(
        `Change hints do not arrive, so other instances' events are found by polling every ${POLL_MS.deaf} ms. ` +
          'Behind PgBouncer in transaction mode, set RUNFEED_LISTEN_DATABASE_URL to a direct connection.',
      );
    }
    this.warned = !healthy;
  }
}
