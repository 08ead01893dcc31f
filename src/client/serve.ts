import type { ActiveRun, Handler } from './active-run.js';
import { sleep } from './timing.js';

export interface ServeOptions {
  /** How many handlers run at once. Default 10. */
  concurrency?: number;
  /** Begins the drain. Without one, SIGTERM and SIGINT do; give your own in a process that has other work. */
  signal?: AbortSignal;
  /** How long the drain lets work finish before it releases the runs. Default 8,000, within the 10 s that Docker gives. */
  graceMs?: number;
  /** Hears of each run that failed or was lost. Default: `console.error`. */
  onError?: (error: unknown, runId: string) => void;
}

/** More would fill no slot sooner, and each counts against the tenant's waiting claims. */
const CLAIMS_AT_ONCE = 64;
/** After this a drain leaves a run that it could not release to its lease. */
const RELEASE_WITHIN_MS = 5_000;

/** Gives null once the signal has aborted, or there is nothing to claim and it is not to go on. */
export type Claimer = (signal: AbortSignal, goesOn: () => boolean) => Promise<ActiveRun | null>;

const logError = (error: unknown, runId: string) => console.error(`Run ${runId} failed:`, error);

/** Keeps a worker's slots filled, and drains them. */
export class Serving {
  private readonly stopping = new AbortController();
  /** Each has a signal of its own, because Node warns of more than ten listeners on one. None rejects. */
  private readonly claims = new Map<AbortController, Promise<void>>();
  private readonly running = new Map<ActiveRun, Promise<void>>();
  /** Grows with each run that is won, and falls with each claim that wins none, down to an idle worker's one. */
  private claimsAtOnce = 1;
  /** How many of the running runs are still in their handler. The others are storing their last writes. */
  private working = 0;
  private failure: { error: unknown } | undefined;
  private readonly concurrency: number;

  constructor(
    private readonly claim: Claimer,
    private readonly handler: Handler,
    private readonly options: ServeOptions,
  ) {
    this.concurrency = options.concurrency ?? 10;
    if (!Number.isInteger(this.concurrency) || this.concurrency < 1)
      throw new TypeError('concurrency must be a whole number from 1');
  }

  async serve(): Promise<void> {
    const { signal } = this.stopping;
    const stopListening = onStopSignal(this.options.signal, () => this.stopping.abort());
    this.fill();
    if (!signal.aborted) await new Promise((resolve) => signal.addEventListener('abort', resolve));
    stopListening();
    for (const claiming of this.claims.keys()) claiming.abort();
    await Promise.all([...this.claims.values(), this.drain()]);
    if (this.failure) throw this.failure.error;
  }

  private fill(): void {
    const { concurrency } = this;
    const hasRoom = () =>
      this.claims.size <
      Math.min(this.claimsAtOnce, concurrency - this.working, 2 * concurrency - this.running.size);
    while (!this.stopping.signal.aborted && hasRoom()) {
      const claiming = new AbortController();
      this.claims.set(claiming, this.claimOne(claiming));
    }
  }

  private async claimOne(claiming: AbortController): Promise<void> {
    const run = await this.claim(claiming.signal, () => this.shrink()).catch((error: unknown) => {
      this.failure ??= { error };
      this.stopping.abort();
    });
    if (run && this.stopping.signal.aborted) return giveBack(run);
    this.claims.delete(claiming);
    if (run) {
      this.claimsAtOnce = Math.min(this.claimsAtOnce + 1, CLAIMS_AT_ONCE);
      this.running.set(run, this.execute(run));
    }
    this.fill();
  }

  /** Says whether the claim that has won nothing is still wanted. */
  private shrink(): boolean {
    this.claimsAtOnce = Math.max(1, this.claimsAtOnce - 1);
    return this.claims.size <= this.claimsAtOnce;
  }

  private async execute(run: ActiveRun): Promise<void> {
    const { onError = logError } = this.options;
    try {
      await run.execute(this.work).catch((error: unknown) => onError(error, run.id));
    } catch (error) {
      logError(error, run.id);
    }
    this.running.delete(run);
    this.fill();
  }

  /** The slot's next claim need not wait for this run's finish. */
  private readonly work: Handler = async (...given) => {
    this.working++;
    try {
      return await this.handler(...given);
    } finally {
      this.working--;
      this.fill();
    }
  };

  private async drain(): Promise<void> {
    await within(this.options.graceMs ?? 8_000, Promise.all(this.running.values()));
    await Promise.all([...this.running.keys()].map(giveBack));
  }
}

async function giveBack(run: ActiveRun): Promise<void> {
  await within(RELEASE_WITHIN_MS, run.handOver());
  run.abandon();
}

async function within(ms: number, work: Promise<unknown>): Promise<void> {
  const timer = new AbortController();
  await Promise.race([work, sleep(ms, timer.signal)]);
  timer.abort();
}

type Listening = Record<'on' | 'off', (name: string, listener: () => void) => void>;

/** Returns the way to stop listening, after which a second signal ends the process as usual. */
function onStopSignal(signal: AbortSignal | undefined, stop: () => void): () => void {
  if (signal) {
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    return () => signal.removeEventListener('abort', stop);
  }
  const { process } = globalThis as { process?: Listening };
  const names = ['SIGTERM', 'SIGINT'];
  for (const name of names) process?.on(name, stop);
  return () => names.forEach((name) => process?.off(name, stop));
}
