import { coalesce } from '../concurrency/coalesce.js';
import { FailureStreak } from '../concurrency/failure-streak.js';
import { RunNotFoundError } from '../domain/errors.js';
import type { LoggedEvent } from '../domain/events.js';
import { MIB } from '../domain/limits.js';
import type { StoredPause } from '../domain/pauses.js';
import { TERMINAL_EVENT } from '../domain/status.js';
import type { RunState } from '../store/reads/pause-queries.js';
import type { LogPage } from '../store/reads/event-queries.js';
import type { Metrics } from '../telemetry/metrics.js';
import type { Allowlist } from '../views/allowlist.js';
import { levelFor, type Audience, type ViewLevel } from '../views/audience.js';
import { encodeView, type ViewContext } from '../views/event-views.js';
import { Batch, type Entry } from './batch.js';
import { Watch } from './watch.js';

/** The most that goes into one write, and so the most that a stalled reader holds, unless one event is larger. */
export const PAGE = { events: 2_000, bytes: 256 * 1024 };
/** What is kept for followers that are a little behind. Those further back read from the database. */
const RECENT_BYTES = 4 * MIB;
const FRAME_OVERHEAD_BYTES = 150;
const LAST_EVENTS: string[] = Object.values(TERMINAL_EVENT);

const sizeOf = (event: LoggedEvent) => event.json.length + FRAME_OVERHEAD_BYTES;

/** Events that the run says it has are not in the table. */
class LogGapError extends Error {
  override readonly name = 'LogGapError';
}

/** The database, as one run's watch needs it. */
export interface RunSource {
  state(): Promise<RunState>;
  news(after: number): Promise<LogPage>;
  history(after: number, limit: number): Promise<LogPage>;
  /** Resolves when this much history may be sent without holding up live work. */
  turnToSend(bytes: number): Promise<void>;
  /** Hears of each read of news that failed. */
  failed(error: unknown): void;
}

/** A page of history, for as long as followers are waiting for it. */
interface SharedPage {
  read: Promise<LogPage>;
  batches: Partial<Record<ViewLevel, Batch>>;
  waiting: number;
}

type Recent = { event: LoggedEvent } & Partial<Record<ViewLevel, Entry>>;

/** One run, for all its followers in this process. */
export class RunWatch extends Watch {
  /** Resolves once the run's tools and pause are known. Nothing may be read before. */
  readonly opened: Promise<void>;
  private readonly context: ViewContext;
  /** The events up to `head`, with no gap. */
  private recent: Recent[] = [];
  private recentBytes = 0;
  /** The last index that the run is known to have, which can be past `head`. */
  private knownHead: number;
  /** By starting position: each level's batches from memory until the next news, and pages of history. */
  private readonly batches = new Map<ViewLevel, Map<number, Batch>>();
  private readonly pages = new Map<number, SharedPage>();
  private readonly failingNews = new FailureStreak();

  constructor(
    run: { head: number; finished: boolean },
    private readonly source: RunSource,
    allowlist: Allowlist,
    metrics: Metrics,
    onIdle: () => void,
  ) {
    super(run.head, metrics, onIdle);
    this.knownHead = run.head;
    this.finished = run.finished;
    this.context = { allowlist, tools: new Set(), activePause: undefined };
    this.opened = this.open();
  }

  read(position: number, audience: Audience): Batch | Promise<Batch> | undefined {
    if (position >= this.head) return undefined;
    const start = this.recent.length - (this.head - position);
    if (start < 0) return this.readHistory(position, audience);
    const level = levelFor(audience, this.context.activePause);
    let shared = this.batches.get(level);
    if (!shared) this.batches.set(level, (shared = new Map<number, Batch>()));
    let batch = shared.get(position);
    if (!batch) shared.set(position, (batch = this.fromMemory(start, level)));
    return batch;
  }

  /** Takes committed events in any order, any number of times. */
  publish(events: LoggedEvent[], activePause: StoredPause | undefined): void {
    const [first, last] = [events[0], events.at(-1)];
    if (!first || !last || last.sequence_index <= this.head) return;
    if (first.sequence_index > this.head + 1) {
      this.expect(last.sequence_index);
      return;
    }
    while (this.recentBytes > RECENT_BYTES) this.forget(Math.ceil(this.recent.length / 4));
    const fresh = events.slice(this.head + 1 - first.sequence_index);
    let bytes = 0;
    for (const event of fresh) {
      this.recent.push({ event });
      bytes += sizeOf(event);
    }
    this.recentBytes += bytes;
    this.learn(last.sequence_index, activePause);
    this.finished = LAST_EVENTS.includes(last.event_type);
    this.advance(last.sequence_index, fresh.length, bytes);
  }

  /** Hears that the run has reached an index, and fetches what is missing. */
  expect(lastIndex: number): void {
    if (lastIndex > this.knownHead) this.learn(lastIndex, undefined);
    if (lastIndex > this.head) void this.catchUp();
    else this.failingNews.reset();
  }

  readonly catchUp = coalesce(async () => {
    try {
      for (let more = true; more && this.followers.size > 0;) {
        const after = this.head;
        const { events, lastIndex } = await this.source.news(after);
        if (events.length === 0 && lastIndex > after) throw new LogGapError();
        const endsPaused = events.at(-1)?.event_type === 'run.paused';
        if (lastIndex > this.knownHead) this.learn(lastIndex, undefined);
        this.publish(events, endsPaused ? (await this.source.state()).activePause : undefined);
        this.failingNews.reset();
        more = events.length > 0 && lastIndex > this.head;
      }
    } catch (error) {
      if (error instanceof RunNotFoundError) {
        this.endAll('access_ended');
        return;
      }
      this.source.failed(error);
      // Until then the followers hold, and each poll tries again.
      if (this.failingNews.failed()) this.endAll('error');
    }
  });

  protected override afterRound(): void {
    const beforeRecent = this.head - this.recent.length;
    let slowest = this.head;
    for (const { position } of this.followers)
      if (position < slowest && position >= beforeRecent) slowest = position;
    this.forget(slowest - beforeRecent);
    this.batches.clear();
  }

  private async open(): Promise<void> {
    const { run, tools, activePause } = await this.source.state();
    this.context.tools = tools;
    this.learn(run.last_sequence_index, activePause);
    this.expect(run.last_sequence_index);
  }

  /** A pause is active only while its event is the run's last, so any later index ends it. */
  private learn(lastIndex: number, activePause: StoredPause | undefined): void {
    this.batches.clear();
    if (lastIndex < this.knownHead) return;
    this.knownHead = lastIndex;
    this.context.activePause = activePause?.sequence_index === lastIndex ? activePause : undefined;
  }

  private forget(count: number): void {
    for (const { event } of this.recent.splice(0, count)) this.recentBytes -= sizeOf(event);
  }

  private fromMemory(start: number, level: ViewLevel): Batch {
    const entries: Entry[] = [];
    for (let at = start, bytes = 0; at < this.recent.length && bytes < PAGE.bytes; at++) {
      const held = this.recent[at] as Recent;
      // How a pause looks changes when it ends, so its view is never kept.
      const isPause = held.event.event_type === 'run.paused';
      entries.push(isPause ? this.entry(held.event, level) : (held[level] ??= this.entry(held.event, level)));
      bytes += sizeOf(held.event);
    }
    return new Batch(entries, this.head - this.recent.length + start + entries.length);
  }

  private async readHistory(position: number, audience: Audience): Promise<Batch> {
    const page: SharedPage = this.pages.get(position) ?? {
      read: this.source.history(position, Math.min(PAGE.events, this.head - position)),
      batches: {},
      waiting: 0,
    };
    this.pages.set(position, page);
    page.waiting++;
    try {
      const { events } = await page.read;
      if (events.length === 0) throw new LogGapError();
      await this.source.turnToSend(events.reduce((sum, event) => sum + sizeOf(event), 0));
      const level = levelFor(audience, this.context.activePause);
      return (page.batches[level] ??= new Batch(
        events.map((event) => this.entry(event, level)),
        position + events.length,
      ));
    } finally {
      if (--page.waiting === 0) this.pages.delete(position);
    }
  }

  private entry(event: LoggedEvent, level: ViewLevel): Entry {
    return { id: event.sequence_index, json: encodeView(event, level, this.context) };
  }
}
