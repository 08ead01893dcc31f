import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import sql from 'sql-template-tag';
import { Database } from '../../database/database.js';
import { Metrics, type QueueDepth } from '../../telemetry/metrics.js';

/** The other metrics matter most when the database does not answer. */
const WAIT_MS = 1_000;

/** Measures the queue whenever metrics are read. Every instance gives the figures of the whole database. */
@Injectable()
export class QueueGauges {
  private reading: Promise<QueueDepth | undefined> | undefined;

  constructor(
    private readonly database: Database,
    metrics: Metrics,
  ) {
    metrics.measureQueue = () =>
      (this.reading ??= Promise.race([this.read(), sleep(WAIT_MS, undefined, { ref: false })]).finally(
        () => (this.reading = undefined),
      ));
  }

  private async read(): Promise<QueueDepth | undefined> {
    const rows = this.database.rows<QueueDepth>(sql`
      SELECT count(*)::integer AS runs, greatest(date_part('epoch', now() - min(status_at)), 0) AS oldest_s
      FROM runfeed.runs WHERE status = 'queued'`);
    return (await rows.catch(() => undefined))?.[0];
  }
}
