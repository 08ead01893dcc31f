import { batch, computed, signal, untracked, type ReadonlySignal, type Signal } from '@preact/signals';
import { isRunfeedError, type AuditedPause, type InboxItem, type Run } from 'runfeed/client';
import { isGuestOf } from '../model/person.js';
import type { PauseRef } from '../model/route.js';
import { newer } from '../model/runs.js';
import type { Answer, Post } from './answer.js';
import { effectUntil, latestOnly } from './pacing.js';
import { changeRun } from './run-change.js';
import type { Session } from './session.js';

/** Longer than the gap in a double click, so that the click that opened a form cannot also answer it. */
const ARMING_MS = 500;

/** One person's look at one pause. It never moves on to another pause. */
export class Review {
  /** The pause as it last stood in the inbox. */
  readonly item = signal<InboxItem>();
  readonly run = signal<Run>();
  /** Its entry in the audit trail, once it is over. */
  readonly record = signal<AuditedPause>();
  readonly answer: Answer;
  /** The text of the reassignment form, while that is open. */
  readonly approversDraft: Signal<string | null>;
  /** Whether the run was erased, or taken from this person, while it was open. */
  readonly isRemoved = signal(false);
  readonly readProblem = signal<string>();
  readonly reassignProblem = signal<string>();
  readonly isActive: ReadonlySignal<boolean>;
  readonly canAnswer: ReadonlySignal<boolean>;
  readonly canEdit: ReadonlySignal<boolean>;
  readonly isArmed = signal(false);
  private readonly nextAttempt: () => AbortSignal;

  constructor(
    private readonly session: Session,
    private readonly target: PauseRef,
    private readonly lifetime: AbortSignal,
  ) {
    const { pending, outbox, drafts, feed } = session;
    const current = computed(() => (this.isRemoved.value ? undefined : pending.watch(target)));
    this.answer = outbox.view(target, lifetime);
    this.approversDraft = drafts.open<string | null>(target, 'approvers', null);
    this.nextAttempt = latestOnly(lifetime);
    this.isActive = computed(() => current.value !== undefined);
    this.canAnswer = computed(() => current.value?.can_answer === true);
    this.canEdit = computed(() => this.answer.isEditable && this.canAnswer.value);
    effectUntil(lifetime, () => {
      if (!current.value) return;
      if (!this.item.peek()) setTimeout(() => (this.isArmed.value = true), ARMING_MS);
      this.item.value = current.value;
    });
    effectUntil(lifetime, () => {
      const moment = { isActive: this.isActive.value, isListed: pending.loaded.value };
      if (!this.isRemoved.peek()) untracked(() => void this.read(moment));
    });
    effectUntil(lifetime, () => {
      if (this.answer.run.value) this.see(this.answer.run.value);
    });
    feed.onActivity(lifetime, ({ type, run }) => {
      if (run.run_id !== target.run_id) return;
      this.see(run);
      // The inbox has no news of a pause that it does not hold: of its end, or of who may see its record.
      if (!this.isActive.value && (!this.record.value || type === 'changed')) this.retry();
    });
    feed.onRemoved(lifetime, (runId) => {
      if (runId === target.run_id) this.remove();
    });
    feed.onFreshStart(lifetime, () => {
      if (this.record.value ?? this.isRemoved.value) this.retry();
    });
  }

  send<Body extends object>(post: Post<Body>, body: Body): void {
    if (this.isArmed.value && this.canEdit.value) this.answer.send(post, body);
  }

  /** Resolves to whether the approvers were replaced. */
  async reassign(approvers: string[]): Promise<boolean> {
    const { session, lifetime, reassignProblem: problem } = this;
    const { run_id: runId, pause_id: expected_pause_id } = this.target;
    const { client, lifetime: signal } = session.api;
    const request = client.setApprovers(runId, { expected_pause_id, approvers }, { signal });
    return (
      (await changeRun(session, { runId, what: 'reassignment', problem, lifetime }, request)) !== undefined
    );
  }

  retry(): void {
    void this.read({ isActive: this.isActive.value, isListed: this.session.pending.loaded.value });
  }

  /** Reads the run even for a pause in the inbox: a feed that is reconnecting may have news of it to come. */
  private async read({ isActive, isListed }: { isActive: boolean; isListed: boolean }): Promise<void> {
    const { api, pending } = this.session;
    const signal = this.nextAttempt();
    this.readProblem.value = undefined;
    try {
      const run = await api.client.getRun(this.target.run_id, { signal });
      // A run names an expired pause until the sweep comes. Only the inbox and the audit trail know sooner.
      const seemsOpen = run.pause_id === this.target.pause_id && (isActive || !isListed);
      const record = seemsOpen ? undefined : await this.findRecord(run, signal);
      batch(() => {
        this.see(run);
        this.isRemoved.value = false;
        if (!record?.outcome) return;
        this.record.value = record;
        pending.drop(this.target);
      });
      if (record && !record.outcome && !pending.find(this.target)) void pending.list();
    } catch (error) {
      if (signal.aborted) return;
      const wasShown = (this.run.value ?? this.item.value) !== undefined;
      if (wasShown && isRunfeedError(error, 'run_not_found')) this.remove();
      else this.readProblem.value = api.explain(error);
    }
  }

  private async findRecord(run: Run, signal: AbortSignal): Promise<AuditedPause> {
    const { api, me } = this.session;
    const include_payloads = this.session.can('runs:payloads') && !isGuestOf(me, run);
    let cursor: string | undefined;
    do {
      const page = await api.client.listPauses(run.run_id, { cursor, include_payloads }, { signal });
      const record = page.items.find((pause) => pause.pause_id === this.target.pause_id);
      if (record) return record;
      cursor = page.next_cursor ?? undefined;
    } while (cursor);
    throw new Error('This run has no such pause. Check the link.');
  }

  private remove(): void {
    // A read that is under way would bring it back.
    this.nextAttempt();
    batch(() => {
      this.session.pending.drop(this.target);
      this.isRemoved.value = true;
    });
  }

  private see(run: Run): void {
    this.run.value = newer(this.run.peek(), run);
  }
}
