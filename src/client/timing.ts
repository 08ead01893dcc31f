/** The wait between attempts starts near `minMs` and doubles up to `maxMs`. */
export interface Backoff {
  minMs: number;
  maxMs: number;
}

/** How long one request waits on the server: under the idle limit of common proxies. */
export const WAIT_S = 25;

/** A timer set for longer than this fires at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Jitter comes on top of `Retry-After` too, so that clients refused together do not return together. */
export function retryDelayMs({ minMs, maxMs }: Backoff, failures: number, retryAfterMs = 0): number {
  const ceiling = Math.min(maxMs, minMs * 2 ** Math.min(failures, 30));
  return Math.round(retryAfterMs + (ceiling * (1 + Math.random())) / 2);
}

/** Aborts when its parent signal does, when its timer runs out, or when it is closed. */
export class Watchdog {
  private readonly controller = new AbortController();
  readonly signal: AbortSignal = this.controller.signal;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly parent: AbortSignal | undefined) {
    if (parent?.aborted) this.close();
    else parent?.addEventListener('abort', this.close);
  }

  arm(ms: number): void {
    this.disarm();
    this.timer = setTimeout(this.close, Math.min(ms, MAX_TIMER_MS));
  }

  disarm(): void {
    clearTimeout(this.timer);
  }

  /** For work that is over, where aborting would only cost time. */
  release(): void {
    this.disarm();
    this.parent?.removeEventListener('abort', this.close);
  }

  readonly close = (): void => {
    this.release();
    this.controller.abort();
  };
}

/** Resolves after `ms`, or as soon as `signal` aborts. */
export function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const watchdog = new Watchdog(signal);
    watchdog.signal.addEventListener('abort', () => resolve());
    watchdog.arm(ms);
  });
}
