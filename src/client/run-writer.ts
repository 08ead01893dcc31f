import { isJsonObject, type JsonObject } from '../domain/json.js';
import type { Claim, Run } from '../wire.js';
import { AppendQueue } from './append-queue.js';
import type { RunfeedClient } from './client.js';
import { isRunfeedError, isTransient, RunfeedError } from './errors.js';
import { recordable } from './recordable.js';

export interface RunTiming {
  /** How often a run asks whether it has been cancelled. A short lease makes it more often. Default 5,000. */
  heartbeatMs?: number;
  /** How long a run's writes wait for Runfeed to come back. Default 600,000. */
  retryForMs?: number;
}

const MAX_ID_CHARS = 4_096;

/** The part of `ActiveRun` that keeps its claim: events in order, heartbeats, and the news that the claim is over. */
export class RunWriter {
  readonly id: string;
  /** The run as it stood at the start or claim. */
  readonly run: Run;
  protected readonly controller = new AbortController();
  /** Aborts when the work should stop: the run was cancelled or lost, the worker is draining, or an event could not be stored. */
  readonly signal: AbortSignal = this.controller.signal;
  private readonly queue: AppendQueue;
  /** Ends the retries of its writes. */
  private readonly abandoning = new AbortController();
  protected readonly writeOptions: {
    retryForMs: number;
    runId: string;
    claimId: string;
    signal: AbortSignal;
  };
  /** How many batches of events have been stored under the current claim. */
  private batches = 0;
  /** Why the run is no longer this worker's, if it did not let go itself. */
  protected loss: RunfeedError | undefined;
  /** `leaving` lasts from the call of `pause`, `release` or `finish` to its answer. */
  protected state: 'held' | 'leaving' | 'left' = 'left';
  /** The write that is leaving. It never rejects. */
  protected leaving: Promise<unknown> | undefined;
  private heartbeats: ReturnType<typeof setInterval> | undefined;

  constructor(
    protected readonly client: RunfeedClient,
    claim: Claim,
    private readonly timing: RunTiming,
  ) {
    this.run = claim.run;
    this.id = claim.run.run_id;
    this.writeOptions = {
      retryForMs: timing.retryForMs ?? 600_000,
      runId: this.id,
      claimId: claim.claim_id,
      signal: this.abandoning.signal,
    };
    this.queue = new AppendQueue(
      (events) => this.send(events),
      (error) => this.stop(error),
    );
    this.hold(claim);
  }

  /**
   * Queues an event; `flush` waits until it is stored. Awaiting this costs nothing until the queue is full, and then holds
   * the agent back. Data that cannot be stored as it is gets cut, and `truncated: true`.
   */
  append(eventType: string, data?: object, correlationId?: string): Promise<void> {
    const { json, isCut } = recordable(data);
    const stored = isCut
      ? { ...(isJsonObject(json) && json), truncated: true }
      : (json as JsonObject | undefined);
    const event = {
      event_type: eventType,
      data: stored,
      correlation_id: correlationId?.slice(0, MAX_ID_CHARS) || undefined,
    };
    const room = this.state === 'held' ? this.queue.push(event) : Promise.reject(this.notHeld());
    // Callbacks cannot always await. A failure still reaches them through `signal`, `pause` and `finish`.
    room.catch(() => undefined);
    return room;
  }

  /** Resolves when every appended event is stored. */
  flush(): Promise<void> {
    return this.queue.flush();
  }

  /** Stops every write and heartbeat at once. The run is left to its lease. */
  abandon(): void {
    const reason = new RunfeedError('run_not_running', 'This worker has left the run.');
    this.letGo();
    this.controller.abort(reason);
    this.abandoning.abort(reason);
  }

  protected hold({ run, claim_id, lease_s: leaseS }: Claim): void {
    const everyMs = Math.min(this.timing.heartbeatMs ?? 5_000, ((leaseS ?? Infinity) * 1000) / 3);
    this.state = 'held';
    this.writeOptions.claimId = claim_id;
    this.batches = 0;
    this.noteCancel(run);
    this.heartbeats = setInterval(() => void this.beat(everyMs), everyMs);
    // A process with nothing else to do has abandoned the run, and must not keep its lease alive.
    (this.heartbeats as unknown as { unref?(): void }).unref?.();
  }

  private async send(events: string): Promise<void> {
    const { writeOptions: options } = this;
    this.noteCancel(await this.client.sharedAppends.append(options, this.batches + 1, events, options));
    this.batches++;
  }

  private async beat(everyMs: number): Promise<void> {
    const { heartbeats } = this;
    try {
      this.noteCancel(await this.client.sharedAppends.heartbeat(this.writeOptions, everyMs));
    } catch (error) {
      // A beat that crossed this worker's own pause or finish is refused too, and means nothing.
      const current = this.state === 'held' && heartbeats === this.heartbeats;
      if (current && isRunfeedError(error) && !isTransient(error)) this.stop(error);
    }
  }

  /** A write under the claim. Its refusal may be the news that the work should stop. */
  protected async write<Answer>(send: () => Promise<Answer>): Promise<Answer> {
    if (this.state !== 'held') throw this.notHeld();
    try {
      return await send();
    } catch (error) {
      if (isLost(error) || isRunfeedError(error, 'cancel_requested')) this.stop(error);
      throw error;
    }
  }

  /** A write that ends the claim. */
  protected leave<Answer>(send: () => Promise<Answer>): Promise<Answer> {
    return this.write(async () => {
      this.state = 'leaving';
      const sent = send();
      this.leaving = sent.then(
        () => this.letGo(),
        () => this.state === 'leaving' && (this.state = 'held'),
      );
      await this.leaving;
      return sent;
    });
  }

  protected letGo(): void {
    this.state = 'left';
    clearInterval(this.heartbeats);
  }

  protected noteCancel({ cancel_requested }: { cancel_requested: boolean }): void {
    if (cancel_requested) this.stop(new RunfeedError('cancel_requested', 'The run was asked to stop.'));
  }

  protected stop(reason: unknown): void {
    if (isLost(reason)) {
      this.loss ??= asCancel(reason) ?? reason;
      this.letGo();
    }
    this.controller.abort(this.loss ?? reason);
  }

  private notHeld(): RunfeedError {
    return (
      this.loss ??
      new RunfeedError(
        'run_not_running',
        'This worker has paused, released or finished the run. Claim it first.',
      )
    );
  }
}

/** Whether the error says that the run is no longer this worker's to write. */
function isLost(error: unknown): error is RunfeedError {
  return isRunfeedError(
    error,
    'claim_lost',
    'already_claimed',
    'run_finished',
    'run_not_running',
    'run_not_found',
  );
}

/** A forced cancel ends the claim too. To the worker, the run has finished rather than been lost. */
function asCancel(cause: RunfeedError): RunfeedError | undefined {
  const { status, runStatus } = cause;
  if (runStatus !== 'cancelled') return undefined;
  return new RunfeedError('run_finished', 'The run was cancelled.', { status, runStatus, cause });
}
