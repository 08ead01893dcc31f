import { coalesce } from '../concurrency/coalesce.js';
import { FailureStreak } from '../concurrency/failure-streak.js';
import { RunNotFoundError } from '../domain/errors.js';
import { LIMITS } from '../domain/limits.js';
import type { Allowlist, DeclaredTools } from '../events/rules/allowlist.js';
import { encodeView, type ViewContext } from '../events/rules/event-views.js';
import type { LoggedEvent } from '../events/rules/stored-events.js';
import { levelFor, type Audience, type ViewLevel } from '../pauses/rules/audience.js';
import type { StoredPause } from '../pauses/rules/stored-pause.js';
import { isTerminal, TERMINAL_EVENT } from '../runs/rules/status.js';
import type { LogPage, RunState } from '../store/results.js';
import type { Metrics } from '../telemetry/metrics.js';
import type { Run } from '../wire.js';
import { Batch, type Entry } from './batch.js';
import { bytesOf, PAGE, RecentEvents } from './recent-events.js';
import { Watch } from './watch.js';

const LAST_EVENTS: string[] = Object.values(TERMINAL_EVENT);
/** Those after which the run waits on a pause. */
const PAUSED_EVENTS = ['run.paused', 'run.approval_recorded', 'run.escalated', 'run.reassigned'];

/** Events that the run says it has are not in the table. */
class LogGapError extends Error {
  override readonly name = 'LogGapError';
}

/** The store, as one run's watch needs it. */
export interface RunSource {
  state(): Promise<RunState>;
  /** A few events, read with those of other runs. Undefined if there are more. */
  fewNews(after: number): Promise<LoggedEvent[] | undefined>;
  news(after: number): Promise<LogPage>;
  history(after: number, limit: number): Promise<LogPage>;
  /** Resolves when this much history may be sent without holding up live work. */
  roomToSend(bytes: number): Promise<void>;
  /** Hears of each read of news that failed. */
  failed(error: unknown): void;
}

/** A page of history, for as long as followers are waiting for it. */
interface SharedPage {
  read: Promise<LogPage>;
  batches: Partial<Record<ViewLevel, Batch>>;
  waiting: number;
}

/** One run, for all its followers in this process. Events come in through `publish`, and go out through `read`. */
export class RunWatch extends Watch {
  private readonly context: ViewContext;
  private readonly recent = new RecentEvents((event, level) => this.encode(event, level));
  /** By starting position. */
  private readonly pages = new Map<number, SharedPage>();
  /** The last index that the run is known to have. Until those events are here, it is past `head`. */
  private lastKnown: number;
  private readonly failingNews = new FailureStreak();

  constructor(
    run: Run,
    private readonly source: RunSource,
    allowlist: Allowlist,
    metrics: Metrics,
    onIdle: () => void,
  ) {
    super(run.last_sequence_index, metrics, onIdle);
    this.lastKnown = this.head;
    this.finished = isTerminal(run.status);
    this.context = { allowlist, tools: new Set(), activePause: undefined };
    this.opened = source.state().then(({ run: { last_sequence_index }, tools, activePause }) => {
      this.addTools(tools);
      this.noteLastIndex(last_sequence_index, activePause);
      this.expect(last_sequence_index);
    });
  }

  /** Takes committed events in any order, any number of times. */
  publish(events: LoggedEvent[], activePause: StoredPause | undefined): void {
    const [first, last] = [events[0], events.at(-1)];
    if (!first || !last || last.sequence_index <= this.head) return;
    if (first.sequence_index > this.head + 1) {
      this.expect(last.sequence_index);
      return;
    }
    const fresh = events.slice(this.head + 1 - first.sequence_index);
    this.recent.add(fresh);
    this.noteLastIndex(last.sequence_index, activePause);
    this.finished = LAST_EVENTS.includes(last.event_type);
    this.advance(last.sequence_index, fresh.length, bytesOf(fresh));
  }

  /** Hears that the run has reached an index, and fetches what is missing. */
  expect(lastIndex: number): void {
    if (lastIndex > this.lastKnown) this.noteLastIndex(lastIndex, undefined);
    if (lastIndex > this.head) void this.catchUp();
    else this.failingNews.reset();
  }

  /** Publishes what other instances have committed. */
  readonly catchUp = coalesce(async () => {
    try {
      while (this.followers.size > 0 && (await this.fetchNews()));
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

  readonly read = (position: number, audience: Audience): Batch | Promise<Batch> | undefined => {
    if (position >= this.head) return undefined;
    if (position < this.recent.start) return this.readHistory(position, audience);
    return this.recent.batchAfter(position, levelFor(audience, this.context.activePause));
  };

  /** Keeps only what the slowest follower still needs, of those who read from memory. One that has stalled reads on from the table. */
  override dropServed(): void {
    const { start } = this.recent;
    let slowest = this.head;
    for (const { position, isStalled } of this.followers)
      if (position < slowest && position >= start && !isStalled) slowest = position;
    this.recent.dropUpTo(slowest);
  }

  /** Any later index may have ended the pause, so it counts as past until it is known to be active there too. */
  private noteLastIndex(lastIndex: number, activePause: StoredPause | undefined): void {
    if (lastIndex < this.lastKnown) return;
    this.lastKnown = lastIndex;
    this.context.activePause = activePause;
    this.recent.forgetBatches();
  }

  /** Two reads of them can come back in either order. */
  private addTools(tools: DeclaredTools): void {
    const known = this.context.tools;
    this.context.tools =
      known.size === 0 || tools.size === LIMITS.listItems ? tools : new Set([...known, ...tools]);
  }

  /** Says whether there is more. */
  private async fetchNews(): Promise<boolean> {
    const [after, known] = [this.head, this.lastKnown];
    const few = await this.source.fewNews(after);
    const end = few?.at(-1)?.sequence_index ?? after;
    const { events, lastIndex } =
      few && end >= known ? { events: few, lastIndex: end } : await this.source.news(after);
    if (lastIndex > after && (events[0]?.sequence_index ?? Infinity) > after + 1) throw new LogGapError();
    if (lastIndex > this.lastKnown) this.noteLastIndex(lastIndex, undefined);
    const endsPaused = PAUSED_EVENTS.includes(events.at(-1)?.event_type ?? '');
    const mayHaveNewTools = events.some(({ event_type }) => event_type === 'run.claimed');
    const state = endsPaused || mayHaveNewTools ? await this.source.state() : undefined;
    if (state) this.addTools(state.tools);
    this.publish(events, state?.activePause);
    this.failingNews.reset();
    return lastIndex > this.head;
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
      await this.source.roomToSend(bytesOf(events));
      const level = levelFor(audience, this.context.activePause);
      return (page.batches[level] ??= new Batch(
        events.map((event) => this.encode(event, level)),
        position + events.length,
      ));
    } finally {
      if (--page.waiting === 0) this.pages.delete(position);
    }
  }

  private encode(event: LoggedEvent, level: ViewLevel): Entry {
    return { id: event.sequence_index, json: encodeView(event, level, this.context) };
  }
}
