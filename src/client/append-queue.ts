import { stringifyJson } from '../domain/json.js';
import type { NewEvent } from '../wire.js';
import { isRunfeedError, RunfeedError } from './errors.js';

const BATCH_EVENTS = 1_000;
/** A UTF-16 unit is at most three bytes, which keeps a batch under the 8 MiB of a request. */
const BATCH_CHARS = 2_000_000;
/** Past this, `push` makes its caller wait. */
const FULL_CHARS = 2 * BATCH_CHARS;
/** Only a caller that does not wait gets this far. */
const OVERFLOW_CHARS = 16 * BATCH_CHARS;

/**
 * Sends events in order, one request at a time; whatever arrives meanwhile shares the next request. The first event that
 * cannot be stored stops the queue for good, so that the log never has a hole in it.
 */
export class AppendQueue {
  /** As JSON text, so that the caller may go on changing its objects. */
  private events: string[] = [];
  private chars = 0;
  private batchEvents = BATCH_EVENTS;
  /** The request under way. It never rejects. */
  private sending: Promise<void> | undefined;
  private failure: { error: unknown } | undefined;

  constructor(
    private readonly send: (events: string) => Promise<void>,
    private readonly onFailure: (error: unknown) => void,
  ) {}

  /** Resolves when there is room for more, which is at once unless the server is behind. */
  async push(event: NewEvent): Promise<void> {
    if (!this.failure) this.enqueue(event);
    await this.drainTo(FULL_CHARS);
  }

  /** Resolves when every event is stored. */
  flush(): Promise<void> {
    return this.drainTo(0);
  }

  private enqueue(event: NewEvent): void {
    try {
      if (this.chars > OVERFLOW_CHARS) {
        throw new RunfeedError('too_large', 'Too many events are waiting to be sent. Await each append.');
      }
      const text = stringifyJson(event);
      this.events.push(text);
      this.chars += text.length;
      this.sending ??= this.sendBatch();
    } catch (error) {
      this.fail(error);
    }
  }

  private async drainTo(chars: number): Promise<void> {
    while (this.sending && this.chars > chars) await this.sending;
    if (this.failure) throw this.failure.error;
  }

  private async sendBatch(): Promise<void> {
    // Lets the events of one synchronous burst go together.
    await Promise.resolve();
    const { count, chars } = this.nextBatch();
    try {
      await this.send(this.events.slice(0, count).join());
      this.events.splice(0, count);
      this.chars -= chars;
    } catch (error) {
      // A batch is refused whole. Halving it stores the events ahead of a bad one, and gets under a proxy's size limit.
      if (count > 1 && isRunfeedError(error) && (error.status === 400 || error.status === 413)) {
        this.batchEvents = Math.ceil(count / 2);
      } else {
        this.events = [];
        this.fail(error);
      }
    }
    this.sending = this.events.length > 0 ? this.sendBatch() : undefined;
  }

  private nextBatch(): { count: number; chars: number } {
    let count = 0;
    let chars = 0;
    for (const { length } of this.events) {
      if (count === this.batchEvents || (count > 0 && chars + length > BATCH_CHARS)) break;
      count++;
      chars += length;
    }
    return { count, chars };
  }

  private fail(error: unknown): void {
    this.failure ??= { error };
    this.onFailure(error);
  }
}
