import { batch, computed, signal, untracked, type ReadonlySignal } from '@preact/signals';
import { isRunfeedError } from 'runfeed/client';
import type { AuditedPause, InboxItem, ResumeRequest, Run, RunfeedClient } from 'runfeed/client';
import { newer } from '../model/runs.js';
import type { PauseRef } from '../model/route.js';
import { effectUntil, latestOnly } from './pacing.js';
import type { Session } from './session.js';

/** Longer than the gap in a double click, so that the click that opened a form cannot also answer it. */
const ARMING_MS = 500;

export type Send = (client: RunfeedClient, runId: string, aim: ResumeRequest) => Promise<Run>;

/** One person's look at one pause. It never moves on to another pause, and never sends an answer twice. */
export class Review {
  /** The pause as it last stood in the inbox. */
  readonly item = signal<InboxItem>();
  readonly run = signal<Run>();
  /** Its entry in the audit trail, once it is over. */
  readonly record = signal<AuditedPause>();
  readonly answer = signal<'unsent' | 'sending' | 'recorded' | 'too_late'>('unsent');
  readonly readProblem = signal<string>();
  readonly sendProblem = signal<string>();
  readonly isActive: ReadonlySignal<boolean>;
  readonly canSend: ReadonlySignal<boolean>;
  private readonly armed = signal(false);
  private readonly nextAttempt: () => AbortSignal;

  constructor(
    private readonly session: Session,
    private readonly target: PauseRef,
    lifetime: AbortSignal,
  ) {
    const { inbox } = session;
    const current = computed(() => (inbox.items.value.length > 0 ? inbox.find(target) : undefined));
    this.nextAttempt = latestOnly(lifetime);
    this.isActive = computed(() => current.value !== undefined);
    this.canSend = computed(
      () => this.armed.value && this.answer.value === 'unsent' && current.value?.can_answer === true,
    );
    effectUntil(lifetime, () => {
      if (!current.value) return;
      if (!this.item.peek()) setTimeout(() => (this.armed.value = true), ARMING_MS);
      this.item.value = current.value;
    });
    effectUntil(lifetime, () => {
      const moment = { isActive: this.isActive.value, isListed: inbox.loaded.value };
      untracked(() => void this.read(moment));
    });
    session.onActivity(lifetime, ({ run }) => {
      if (run.run_id === target.run_id) this.see(run);
    });
  }

  async send(request: Send): Promise<void> {
    if (!this.canSend.value) return;
    const { run_id, pause_id } = this.target;
    this.answer.value = 'sending';
    this.sendProblem.value = undefined;
    try {
      this.see(await request(this.session.client, run_id, { expected_pause_id: pause_id }));
      this.answer.value = 'recorded';
    } catch (error) {
      if (!isRunfeedError(error, 'pause_mismatch', 'run_finished', 'run_not_found')) {
        const doubt = isRunfeedError(error, 'connection_failed') ? ' Your answer may not have arrived.' : '';
        this.answer.value = 'unsent';
        this.sendProblem.value = this.session.explain(error) + doubt;
        return;
      }
      this.answer.value = 'too_late';
    }
    this.session.inbox.drop(this.target);
  }

  retry(): void {
    void this.read({ isActive: this.isActive.value, isListed: this.session.inbox.loaded.value });
  }

  /** Reads the run even for a pause in the inbox, which is not told of erasure or of lost access. */
  private async read({ isActive, isListed }: { isActive: boolean; isListed: boolean }): Promise<void> {
    const { client, inbox } = this.session;
    const signal = this.nextAttempt();
    this.readProblem.value = undefined;
    try {
      const run = await client.getRun(this.target.run_id, { signal });
      if (run.pause_id === this.target.pause_id) {
        this.see(run);
        if (isListed && !isActive && !inbox.find(this.target)) void inbox.list();
        return;
      }
      const record = await this.findRecord(signal);
      batch(() => {
        this.see(run);
        this.record.value = record;
        inbox.drop(this.target);
      });
    } catch (error) {
      if (signal.aborted) return;
      this.readProblem.value = this.session.explain(error);
      if (isRunfeedError(error, 'run_not_found')) inbox.drop(this.target);
    }
  }

  private async findRecord(signal: AbortSignal): Promise<AuditedPause> {
    let cursor: string | undefined;
    do {
      const page = await this.session.client.listPauses(this.target.run_id, { cursor }, { signal });
      const record = page.items.find((pause) => pause.pause_id === this.target.pause_id);
      if (record) return record;
      cursor = page.next_cursor ?? undefined;
    } while (cursor);
    throw new Error('This run has no such pause. Check the link.');
  }

  private see(run: Run): void {
    this.run.value = newer(this.run.value, run);
  }
}
