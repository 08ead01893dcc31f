import { batch, signal } from '@preact/signals';
import type { Page } from 'runfeed/client';
import type { Api } from './api.js';
import { latestOnly, runWhile, wait } from './pacing.js';
import { isVisible } from './page.js';

const REFRESH_MS = 3_000;

/** One page of a list, which changes only when it is read again. */
export class Listing<Item> {
  readonly page = signal<Page<Item>>();
  readonly problem = signal<string>();
  private readonly nextAttempt: () => AbortSignal;

  constructor(
    private readonly api: Api,
    private readonly read: (signal: AbortSignal) => Promise<Page<Item>>,
    private readonly lifetime: AbortSignal,
  ) {
    this.nextAttempt = latestOnly(lifetime);
  }

  /** Reads it again and again while the tab is shown. */
  keepFresh(): void {
    const repeat = async (stop: AbortSignal) => {
      for (;;) await wait(REFRESH_MS, stop).then(() => this.load());
    };
    runWhile(isVisible, this.lifetime, (stop) => repeat(stop).catch(() => undefined));
  }

  async load(): Promise<void> {
    const signal = this.nextAttempt();
    try {
      const page = await this.read(signal);
      batch(() => {
        this.problem.value = undefined;
        this.page.value = page;
      });
    } catch (error) {
      if (!signal.aborted) this.problem.value = this.api.explain(error);
    }
  }
}
