import { batch, signal, type Signal } from '@preact/signals';
import { isRunfeedError, stringifyJson } from 'runfeed/client';
import type { InboxItem, ResumeRequest, Run, RunfeedClient, WriteOptions } from 'runfeed/client';
import { isRefusal, type Fate } from '../model/fate.js';
import { misfitIn, type Misfit } from '../model/misfit.js';
import type { PauseRef } from '../model/route.js';
import type { Api } from './api.js';
import { wait } from './pacing.js';
import type { PendingPauses } from './pending-pauses.js';
import type { SavedDrafts } from './saved-drafts.js';

const RETRY_FOR_MS = 30_000;
const RETRY_EVERY_MS = 1_500;

/** Calls the client's method for one kind of answer. */
export type Post<Body> = (
  client: RunfeedClient,
  ...request: [runId: string, body: Body & ResumeRequest, options: WriteOptions]
) => Promise<Run>;

/** One body under one idempotency key. Sent again, it gets its first result, which is how a lost reply is found. */
interface Request {
  json: string;
  post: () => Promise<Run>;
}

/** A person's answer to one pause, from its draft to its fate. It outlives the form, so they can move on. */
export class Answer {
  readonly fate = signal<Fate>({ state: 'unsent' });
  /** The run as the answer left it. */
  readonly run = signal<Run>();
  /** The field that Runfeed refused the answer for. Its form clears this when that field is changed. */
  readonly misfit = signal<Misfit>();
  /** How many panels show the fate. */
  readonly viewers = signal(0);
  /** Whether the person has been shown the fate as it stands. */
  readonly isSeen = signal(true);
  agentName = '';
  private savedDraft: Signal<unknown> | undefined;
  /** Requests that may have been recorded, newest first. */
  private inDoubt: Request[] = [];
  private latest: Request | undefined;
  /** Whether the pause is closed, or has this person's answer, so that nothing more can be recorded. */
  private isPastRecording = false;
  /** A sequence index of the run at which its open pause had this person's answer. */
  private countedAt: number | undefined;

  constructor(
    private readonly api: Api,
    private readonly pending: PendingPauses,
    private readonly drafts: SavedDrafts,
    readonly target: PauseRef,
  ) {}

  /** A pause has one kind, so its draft has one type. */
  draft<Draft>(empty: Draft): Signal<Draft> {
    // A saved edit can hold arguments that the person's present rights would hide.
    if (!this.savedDraft && !this.pending.find(this.target)?.can_answer) return signal(empty);
    return (this.savedDraft ??= this.drafts.open<unknown>(this.target, 'answer', empty)) as Signal<Draft>;
  }

  /** Whether the form may be changed and sent. */
  get isEditable(): boolean {
    return ['unsent', 'refused', 'unconfirmed', 'dropped'].includes(this.fate.value.state);
  }

  get isUnsettled(): boolean {
    return ['sending', 'unconfirmed'].includes(this.fate.value.state);
  }

  send<Body extends object>(post: Post<Body>, body: Body): void {
    if (!this.isEditable) return;
    const { client, lifetime } = this.api;
    const { run_id, pause_id } = this.target;
    const json = stringifyJson(body);
    const options = { idempotencyKey: randomKey(), retryForMs: 0, signal: lifetime };
    this.agentName = this.pending.find(this.target)?.run.agent_name ?? this.agentName;
    this.latest = this.inDoubt.find((request) => request.json === json) ?? {
      json,
      post: () => post(client, run_id, { ...body, expected_pause_id: pause_id }, options),
    };
    void this.deliver(this.latest);
  }

  /** Not while the pause is open and the person has since tried another answer: a repeat could record the old one. */
  get canSendAgain(): boolean {
    return (
      this.fate.value.state === 'unconfirmed' && (this.isPastRecording || this.inDoubt[0] === this.latest)
    );
  }

  /** Repeats the last unconfirmed request, which cannot count twice. */
  sendAgain(): void {
    const [request] = this.inDoubt;
    if (request && this.canSendAgain) void this.deliver(request);
  }

  /** Takes note of the pause as the inbox has it, which is undefined once it is closed. */
  onPause(item: InboxItem | undefined): void {
    const { state } = this.fate.value;
    if (item?.pause.has_answered) this.countedAt = item.run.last_sequence_index;
    if (item && !item.pause.has_answered) {
      if (state !== 'sending' && item.run.last_sequence_index > (this.countedAt ?? Infinity))
        this.startOver();
    } else if (state === 'unconfirmed' && !this.isPastRecording) {
      this.isPastRecording = true;
      // A repeat now only asks what became of the answer.
      this.sendAgain();
    }
  }

  /** The person may be named again, and a repeat of an earlier request would then record nothing. */
  private startOver(): void {
    this.inDoubt = [];
    this.countedAt = undefined;
    this.isPastRecording = false;
    this.setFate({ state: 'dropped' });
  }

  private async deliver(request: Request): Promise<void> {
    const wasInDoubt = this.inDoubt.length > 0;
    this.setFate({ state: 'sending' });
    try {
      const run = (this.run.value = await this.postWithRetries(request));
      const fate: Fate =
        request === this.latest ? { state: 'recorded', wasInDoubt } : { state: 'earlier_recorded' };
      if (run.pause_id !== this.target.pause_id) this.settle(fate);
      else {
        this.countedAt = run.last_sequence_index;
        this.setFate(fate);
      }
    } catch (error) {
      if (this.api.lifetime.aborted) return;
      // Runfeed looks for a request's receipt before it looks at the pause, so these rule the request out.
      if (isRunfeedError(error, 'pause_mismatch', 'run_finished', 'already_answered')) {
        this.inDoubt = this.inDoubt.filter((other) => other !== request);
        const [earlier] = this.inDoubt;
        if (earlier) await this.deliver(earlier);
        else if (error.code === 'already_answered') this.setFate({ state: 'already_answered' });
        else this.settle({ state: 'too_late' });
        return;
      }
      const problem = this.api.explain(error);
      const fate: Fate = { state: this.inDoubt.length > 0 ? 'unconfirmed' : 'refused', problem };
      if (isRunfeedError(error, 'run_not_found')) this.settle(fate);
      else this.setFate(fate);
    }
  }

  /** The client could repeat it too, but its last error would not tell that an earlier try may have counted. */
  private async postWithRetries(request: Request): Promise<Run> {
    const giveUpAt = Date.now() + RETRY_FOR_MS;
    for (;;) {
      try {
        return await request.post();
      } catch (error) {
        if (isRefusal(error)) throw error;
        if (!isRunfeedError(error, 'rate_limited'))
          this.inDoubt = [request, ...this.inDoubt.filter((other) => other !== request)];
        const delayMs = Math.max(RETRY_EVERY_MS, isRunfeedError(error) ? (error.retryAfterMs ?? 0) : 0);
        if (Date.now() + delayMs >= giveUpAt) throw error;
        await wait(delayMs, this.api.lifetime);
      }
    }
  }

  /** Sets a fate which shows that the pause is over, and takes the pause out of the inbox. */
  private settle(fate: Fate): void {
    this.isPastRecording = true;
    batch(() => {
      this.setFate(fate);
      this.pending.drop(this.target);
    });
  }

  private setFate(fate: Fate): void {
    batch(() => {
      this.fate.value = fate;
      this.misfit.value = 'problem' in fate ? misfitIn(fate.problem) : undefined;
      this.isSeen.value = false;
    });
  }
}

/** `crypto.randomUUID` is missing from pages served over plain HTTP. */
function randomKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join('-');
}
