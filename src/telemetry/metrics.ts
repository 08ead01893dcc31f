import { Injectable } from '@nestjs/common';
import { Counter, Gauge, Histogram, Registry } from 'prom-client';

const SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5];

export interface QueueDepth {
  runs: number;
  oldest_s: number;
}

/** Prometheus metrics, in a registry of their own. No label grows with tenants or runs. */
@Injectable()
export class Metrics {
  readonly registry = new Registry();
  private readonly registers = [this.registry];

  readonly followers = this.gauge('followers', 'Open live feeds.');
  readonly watchedRuns = this.gauge('watched_runs', 'Runs that have a follower.');
  readonly waitingClaims = this.gauge('waiting_claims', 'Claims waiting for a run.');
  readonly waitingResults = this.gauge('waiting_results', 'Requests waiting for a run to end.');
  readonly queuedAppendBytes = this.gauge(
    'append_queue_bytes',
    'Size of the appends waiting for their commit.',
  );
  readonly listenerHealthy = this.gauge(
    'listener_healthy',
    '1 while change hints from other instances arrive.',
  );
  readonly appendedEvents = this.counter('appended_events_total', 'Events that workers appended.');
  readonly appendCommits = this.counter('append_commits_total', 'Commits that those events shared.');
  readonly hintsSent = this.counter('hints_sent_total', 'Notifications sent to other instances.');
  readonly feedEnds = this.counter('feed_ends_total', 'Feeds ended, by reason.', ['reason']);
  readonly problems = this.counter('problems_total', 'Error responses, by code.', ['code']);
  readonly deliveryDelay = new Histogram({
    name: 'runfeed_delivery_delay_seconds',
    help: 'From learning of a commit until every follower that keeps up has been served.',
    buckets: SECONDS,
    registers: this.registers,
  });
  readonly webhooksHeld = this.gauge('webhooks', 'Webhooks that this instance sends.');
  readonly webhookAttempts = this.counter('webhook_attempts_total', 'Attempts at a webhook, by result.', [
    'result',
  ]);
  readonly webhookDelay = new Histogram({
    name: 'runfeed_webhook_delay_seconds',
    help: 'From an event until its receiver accepted it.',
    buckets: [0.01, 0.05, 0.25, 1, 5, 30, 300, 3_600, 86_400],
    registers: this.registers,
  });

  /** Set by the store. Undefined while the database does not answer, which the gauges give as NaN. */
  measureQueue?: () => Promise<QueueDepth | undefined>;

  constructor() {
    this.queueGauge('queued_runs', 'Runs that wait for a worker, on all instances.', 'runs');
    this.queueGauge('oldest_queued_seconds', 'How long the longest-queued run has waited.', 'oldest_s');
  }

  private queueGauge(name: string, help: string, figure: keyof QueueDepth): void {
    const collect = async () => gauge.set((await this.measureQueue?.())?.[figure] ?? NaN);
    const gauge: Gauge = new Gauge({ name: `runfeed_${name}`, help, registers: this.registers, collect });
  }

  private gauge(name: string, help: string): Gauge {
    return new Gauge({ name: `runfeed_${name}`, help, registers: this.registers });
  }

  private counter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name: `runfeed_${name}`, help, labelNames, registers: this.registers });
  }
}
