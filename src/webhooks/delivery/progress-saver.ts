import { coalesce } from '../../concurrency/coalesce.js';
import type { Queries } from '../../database/database.js';
import type { WebhookEntity } from '../webhook.entity.js';
import {
  forgetErased,
  hurryRetries,
  readLoggedRunIds,
  saveProgress,
  type JobResult,
} from './progress-sql.js';

/** Results gather this long for one commit. It is what a crash makes the next sender repeat. */
const SAVE_AFTER_MS = 250;
const MAX_UNSAVED = 5_000;
/** Without results, the place is saved only once it has moved this far. */
const MAX_RESCAN = 10_000;

export interface SaverOwner {
  /** Where the sender stands, given the results that it has added so far. */
  progress(): { position: number; consecutiveFailures: number };
  onSaved(results: JobResult[]): void;
  /** The webhook is no longer as this sender left it. */
  onRefused(): void;
  onError(error: unknown): void;
}

/** Gathers a sender's results and saves them with its place. What fails is tried again until it is closed. */
export class ProgressSaver {
  private saved: { saves: number; position: number };
  private unsaved: JobResult[] = [];
  /** Runs that may have been erased while their attempts were saved. An earlier sender may have left any in the log. */
  private unchecked: string[] | 'all logged' = 'all logged';
  private mustHurry = false;
  private timer: NodeJS.Timeout | undefined;
  private isClosed = false;

  constructor(
    private readonly webhook: WebhookEntity,
    private readonly queries: Queries,
    private readonly owner: SaverOwner,
  ) {
    this.saved = { saves: Number(webhook.saves), position: Number(webhook.position) };
    this.saveSoon();
  }

  get isFull(): boolean {
    return this.unsaved.length >= MAX_UNSAVED;
  }

  add(result: JobResult): void {
    this.unsaved.push(result);
    this.saveSoon();
  }

  /** Makes every retry due, saved or not. */
  hurryRetries(): void {
    this.mustHurry = true;
    for (const result of this.unsaved)
      if (result.kind === 'attempted' && result.retry_in_s !== null) result.retry_in_s = 0;
  }

  saveSoon(): void {
    if (!this.isClosed) this.timer ??= setTimeout(() => void this.save(), SAVE_AFTER_MS);
  }

  /** Never rejects. */
  readonly save = coalesce(async () => {
    clearTimeout(this.timer);
    this.timer = undefined;
    try {
      // Before the success that asked for it is saved: after a crash, that one is repeated and asks again.
      while (this.mustHurry && !this.isClosed)
        this.mustHurry = await hurryRetries(this.queries, this.webhook.id);
      if (!this.isClosed) await this.saveResults();
      if (!this.isClosed) await this.checkForErasures();
    } catch (error) {
      this.owner.onError(error);
      this.saveSoon();
    }
  });

  /** Drops what is not saved. */
  close(): void {
    this.isClosed = true;
    clearTimeout(this.timer);
  }

  private async saveResults(): Promise<void> {
    const results = [...this.unsaved];
    const progress = { ...this.owner.progress(), saves: this.saved.saves, results };
    if (results.length === 0 && progress.position - this.saved.position < MAX_RESCAN) return;
    if (!(await saveProgress(this.queries, this.webhook, progress))) {
      this.owner.onRefused();
      return;
    }
    this.saved = { saves: progress.saves + 1, position: progress.position };
    this.unsaved = this.unsaved.slice(results.length);
    const runIds = results.filter(({ kind }) => kind === 'attempted').map(({ run_id }) => run_id);
    const isCaughtUp = this.unchecked !== 'all logged' && this.unchecked.length === 0;
    this.unchecked = isCaughtUp ? runIds : 'all logged';
    this.owner.onSaved(results);
  }

  private async checkForErasures(): Promise<void> {
    const { queries, unchecked } = this;
    await forgetErased(
      queries,
      unchecked === 'all logged' ? await readLoggedRunIds(queries, this.webhook.id) : unchecked,
    );
    this.unchecked = [];
  }
}
