import type { Json, JsonObject } from '../domain/json.js';
import type { Claim, ClaimedPause, FinishRequest, PauseRequest, PendingPause, Run } from '../wire.js';
import type { RunfeedClient } from './client.js';
import { isRunfeedError, isTransient, RunfeedError } from './errors.js';
import { AppendQueue } from './append-queue.js';
import { waitForClaim } from './wait-for-claim.js';

export interface RunTiming {
  /** How often a run asks whether it has been cancelled. A short lease makes it more often. Default 5,000. */
  heartbeatMs?: number;
  /** How long a run's writes wait for Runfeed to come back. Default 600,000. */
  retryForMs?: number;
}

/** A run that this process is executing, from its start or claim to its pause or finish. */
export class ActiveRun {
  readonly id: string;
  /** The run as it stood at the start or claim. */
  readonly run: Run;
  private readonly controller = new AbortController();
  /** Aborts when the work should stop: the run was cancelled or has ended, or an event could not be stored. */
  readonly signal: AbortSignal = this.controller.signal;
  private readonly queue: AppendQueue;
  private readonly writeOptions: { retryForMs: number; runId: string; claimId: string };
  /** How many batches of events have been stored under the current claim. */
  private batches = 0;
  /** Why the run is no longer this worker's, if it did not let go itself. */
  private loss: RunfeedError | undefined;
  /** `leaving` lasts from the call of `pause` or `finish` to its answer. */
  private state: 'held' | 'leaving' | 'released' = 'released';
  private heartbeats: ReturnType<typeof setInterval> | undefined;

  constructor(
    private readonly client: RunfeedClient,
    claim: Omit<Claim, 'pause'>,
    private readonly timing: RunTiming,
  ) {
    this.run = claim.run;
    this.id = claim.run.run_id;
    this.writeOptions = { retryForMs: timing.retryForMs ?? 600_000, runId: this.id, claimId: claim.claim_id };
    this.queue = new AppendQueue(
      (events) => this.send(events),
      (error) => this.stop(error),
    );
    this.hold(claim);
  }

  /**
   * Queues an event; `flush` waits until it is stored. Awaiting this costs nothing until the queue is full, and then holds
   * the agent back. A correlation id matches `[A-Za-z0-9_.:-]{1,128}`.
   */
  append(eventType: string, data?: JsonObject, correlationId?: string): Promise<void> {
    const event = { event_type: eventType, data, correlation_id: correlationId };
    const room = this.state === 'held' ? this.queue.push(event) : Promise.reject(this.notHeld());
    // Callbacks cannot always await. A failure still reaches them through `signal`, `pause` and `finish`.
    room.catch(() => undefined);
    return room;
  }

  /** Resolves when every appended event is stored. */
  flush(): Promise<void> {
    return this.queue.flush();
  }

  /** Flushes, pauses and lets go of the run. The process may then exit: whoever claims the run gets the `checkpoint`. */
  pause(request: PauseRequest): Promise<PendingPause> {
    return this.leave(async () => {
      await this.flush();
      return this.client.pause(this.id, request, this.writeOptions);
    });
  }

  /** Pauses, waits here for the answer, and takes the run back. Throws `run_finished` if it is cancelled meanwhile. */
  async ask(request: PauseRequest): Promise<ClaimedPause> {
    const { pause_id } = await this.pause(request);
    const claim = await waitForClaim((wait_s, options) =>
      this.client.claim(this.id, { wait_s }, options),
    ).catch((error: unknown) => {
      this.stop(error);
      throw error;
    });
    if (claim) this.hold(claim);
    // Another worker may have continued the run to a later pause, whose answer must not pass for this one's.
    if (claim?.pause.pause_id !== pause_id) {
      throw new RunfeedError(
        'pause_mismatch',
        'Another worker took the answer. Use pause, not ask, with claimNext.',
      );
    }
    return claim.pause;
  }

  /** Flushes and ends the run. A run that lost an event can still end, but not as a success. */
  finish(request: FinishRequest = { status: 'success' }): Promise<Run> {
    return this.leave(async () => {
      await this.flush().catch((error: unknown) => {
        if (request.status === 'success') throw error;
      });
      return this.client.finish(this.id, request, this.writeOptions);
    });
  }

  /**
   * Does `work`, then ends the run unless `work` paused or ended it: as `success` with what it returned, `cancelled` if that
   * was asked for, or `error` with what it threw. It rejects with that error, or with the news that the run was lost or
   * ended from outside. After a cancel it resolves.
   */
  async execute(work: (run: this) => Promise<Json | undefined> | Promise<void>): Promise<void> {
    try {
      const output = (await work(this)) as Json | undefined;
      if (this.loss) throw this.loss;
      if (this.state !== 'held') return;
      this.signal.throwIfAborted();
      await this.finish({ status: 'success', output });
    } catch (thrown) {
      const error: unknown = this.signal.aborted ? this.signal.reason : thrown;
      const cancelled = isRunfeedError(error, 'cancel_requested');
      if (this.state === 'held') {
        const ending = this.finish(
          cancelled ? { status: 'cancelled' } : { status: 'error', error: String(error) },
        );
        // The first error is the one to report. If this fails too, the lease ends the run.
        await ending.catch(() => this.release());
      }
      if (this.loss ? this.loss.runStatus === 'cancelled' : cancelled) return;
      throw (cancelled && this.loss) || error;
    }
  }

  private hold({ run, claim_id, lease_s: leaseS }: Omit<Claim, 'pause'>): void {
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

  private async leave<Answer>(write: () => Promise<Answer>): Promise<Answer> {
    if (this.state !== 'held') throw this.notHeld();
    this.state = 'leaving';
    try {
      const answer = await write();
      this.release();
      return answer;
    } catch (error) {
      if (!this.loss) this.state = 'held';
      if (isLost(error) || isRunfeedError(error, 'cancel_requested')) this.stop(error);
      throw error;
    }
  }

  private release(): void {
    this.state = 'released';
    clearInterval(this.heartbeats);
  }

  private noteCancel({ cancel_requested }: { cancel_requested: boolean }): void {
    if (cancel_requested) this.stop(new RunfeedError('cancel_requested', 'The run was asked to stop.'));
  }

  private stop(reason: unknown): void {
    if (isLost(reason)) {
      this.loss ??= asCancel(reason) ?? reason;
      this.release();
    }
    this.controller.abort(this.loss ?? reason);
  }

  private notHeld(): RunfeedError {
    return (
      this.loss ??
      new RunfeedError('run_not_running', 'This worker has paused or finished the run. Claim it first.')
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
