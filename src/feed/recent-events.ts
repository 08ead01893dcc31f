import { MIB } from '../domain/limits.js';
import { charsOf, type LoggedEvent } from '../events/rules/stored-events.js';
import type { ViewLevel } from '../pauses/rules/audience.js';
import { Batch, type Entry } from './batch.js';

/** The most that goes into one write, and so the most that a stalled reader holds, unless one event is larger. */
export const PAGE = { events: 2_000, bytes: 256 * 1024 };
/** Followers who are further back than this read from the database. */
const MAX_BYTES = 4 * MIB;
const FRAME_OVERHEAD_BYTES = 150;

export const bytesOf = (events: LoggedEvent[]) =>
  events.reduce((sum, event) => sum + charsOf(event) + FRAME_OVERHEAD_BYTES, 0);

type Held = { event: LoggedEvent } & Partial<Record<ViewLevel, Entry>>;

/** The end of a run's log, with no gap. Each event is encoded once for each level, and each batch once for each position. */
export class RecentEvents {
  private readonly held: Held[] = [];
  private bytes = 0;
  /** By position. */
  private batches: Map<number, Partial<Record<ViewLevel, Batch>>> | undefined;

  constructor(private readonly encode: (event: LoggedEvent, level: ViewLevel) => Entry) {}

  /** The earliest position that can be read on from here. */
  get start(): number {
    return (this.held[0]?.event.sequence_index ?? Infinity) - 1;
  }

  add(events: LoggedEvent[]): void {
    while (this.bytes > MAX_BYTES) this.dropUpTo(this.start + Math.ceil(this.held.length / 4));
    for (const event of events) this.held.push({ event });
    this.bytes += bytesOf(events);
    this.forgetBatches();
  }

  dropUpTo(position: number): void {
    this.bytes -= bytesOf(this.held.splice(0, position - this.start).map(({ event }) => event));
    this.forgetBatches();
  }

  forgetBatches(): void {
    this.batches = undefined;
  }

  batchAfter(position: number, level: ViewLevel): Batch {
    this.batches ??= new Map();
    return (this.batches.getOrInsert(position, {})[level] ??= this.makeBatch(position, level));
  }

  private makeBatch(position: number, level: ViewLevel): Batch {
    const entries: Entry[] = [];
    for (let at = position - this.start, bytes = 0; at < this.held.length && bytes < PAGE.bytes; at++) {
      const held = this.held[at] as Held;
      const { event } = held;
      // How a pause looks changes when it ends, so its view is never kept.
      entries.push(
        event.event_type === 'run.paused'
          ? this.encode(event, level)
          : (held[level] ??= this.encode(event, level)),
      );
      bytes += charsOf(event) + FRAME_OVERHEAD_BYTES;
    }
    return new Batch(entries, position + entries.length);
  }
}
