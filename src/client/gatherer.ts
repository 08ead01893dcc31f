/** A UTF-16 unit is at most three bytes, which keeps a request under its 8 MiB. */
const REQUEST_CHARS = 2_000_000;

export interface Entry {
  json: string;
  resolve: (result: unknown) => void;
  reject: (error: unknown) => void;
}

export interface GatherLimits {
  /** What one request takes. */
  entries: number;
  /** While this many requests are under way, later entries gather. Twice as many may be, if each is full. */
  requests: number;
  /** A request that takes longer gives up its place, so that one that hangs keeps no other entry waiting. */
  placeKeptMs: number;
}

/** Puts whatever entries are waiting into one request. A lone one leaves at once. */
export class Gatherer<Waiting extends Entry> {
  private readonly waiting: Waiting[] = [];
  private underWay = 0;
  private isResting = false;

  /** @param send settles its entries, and never rejects. */
  constructor(
    private readonly send: (entries: Waiting[]) => Promise<void>,
    private readonly limits: GatherLimits,
  ) {}

  add(entry: Waiting): void {
    // The first entry of each request asks for it, in a microtask so that the rest of its burst joins.
    if (this.waiting.length % this.limits.entries === 0) queueMicrotask(this.flush);
    this.waiting.push(entry);
  }

  /** Sends nothing for this long. */
  rest(ms: number): void {
    if (this.isResting) return;
    this.isResting = true;
    setTimeout(() => {
      this.isResting = false;
      this.flush();
    }, ms);
  }

  private readonly flush = (): void => {
    const { entries, requests, placeKeptMs } = this.limits;
    while (
      !this.isResting &&
      this.waiting.length > 0 &&
      this.underWay < (this.waiting.length < entries ? requests : 2 * requests)
    ) {
      let chars = 0;
      const end = this.waiting.findIndex(
        ({ json }, at) => ((chars += json.length) > REQUEST_CHARS && at > 0) || at >= entries,
      );
      const sent = this.send(this.waiting.splice(0, end < 0 ? Infinity : end));
      this.underWay++;
      let timer: ReturnType<typeof setTimeout>;
      void Promise.race([sent, new Promise((late) => (timer = setTimeout(late, placeKeptMs)))]).then(() => {
        clearTimeout(timer);
        this.underWay--;
        this.flush();
      });
    }
  };
}
