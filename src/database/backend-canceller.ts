import type pg from 'pg';
import { OwnClient } from './connect.js';

/** For connecting and cancelling together. On a silent network, later tags wait this long for their turn. */
const ATTEMPT_MS = 3_000;

/**
 * Cancels statements by the tag that their text starts with, over one extra connection at a time. Some poolers drop the
 * protocol's cancel request, and a backend that waits for a lock does not notice that its client has gone.
 */
export class BackendCanceller {
  private readonly tags: string[] = [];
  private isBusy = false;

  cancel(tag: string, config: pg.ClientConfig | undefined): void {
    this.tags.push(tag);
    if (!this.isBusy) void this.drain(config);
  }

  private async drain(config: pg.ClientConfig | undefined): Promise<void> {
    this.isBusy = true;
    // A failure is the outage that the statements' callers are told of.
    while (this.tags.length > 0) await cancelTagged(this.tags.splice(0), config).catch(() => undefined);
    this.isBusy = false;
  }
}

async function cancelTagged(tags: string[], config: pg.ClientConfig | undefined): Promise<void> {
  const client = new OwnClient(config).on('error', () => undefined);
  const timer = setTimeout(() => client.connection.stream.destroy(), ATTEMPT_MS).unref();
  try {
    await client.connect();
    await client.query(
      `SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE state = 'active' AND query ^@ ANY($1::text[])`,
      [tags],
    );
  } finally {
    await client.end();
    clearTimeout(timer);
  }
}
