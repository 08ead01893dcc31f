import type { Json } from '../domain/json.js';
import type {
  Claim,
  ClaimedCall,
  ClaimedPause,
  FinishRequest,
  PauseRequest,
  PendingPause,
  Run,
} from '../wire.js';
import { ApprovedCalls, type Tool } from './approved-calls.js';
import { decodeCheckpoint, encodeCheckpoint } from './checkpoints.js';
import type { RunfeedClient } from './client.js';
import { isRunfeedError, RunfeedError } from './errors.js';
import { errorText, recordable } from './recordable.js';
import { type RunTiming, RunWriter } from './run-writer.js';
import { waitForClaim } from './wait-for-claim.js';

/** Where a run stands when a worker gets it. */
export interface Work {
  input: Json;
  /** The latest one, as it was given, or null. */
  checkpoint: unknown;
  /** The last pause with its answer, or null if there has been none. */
  pause: ClaimedPause | null;
  attempt: number;
}

/** Does a run's work, or the next stretch of it. What it returns is the run's output. */
export type Handler = ((run: ActiveRun, work: Work) => unknown) & {
  /** The tools that `serve` declares for it. */
  tools?: string[];
};

export interface RunOptions extends RunTiming {
  /** Whether the worker's claims say `resumable`. */
  resumable?: boolean;
  /** Under `serve`, whose own claims would take the answer that `ask` waits for. */
  isServed?: boolean;
}

type Pause = Omit<PauseRequest, 'checkpoint'> & { checkpoint?: unknown };
type Ending = Pick<FinishRequest, 'status'> & { output?: unknown; error?: unknown };

/** What an output leaves of the last event for an error beside it. */
const ENDING_BYTES = { output: 950_000, error: 90_000 };

/** A run that this process is executing, from its start or claim to its pause, release or finish. */
export class ActiveRun extends RunWriter {
  private calls: ApprovedCalls;
  /** Checkpoints go one at a time, or an earlier one could land last. It never rejects. */
  private saving: Promise<unknown> = Promise.resolve();
  private isGivenUp = false;

  constructor(
    client: RunfeedClient,
    private readonly claim: Claim,
    private readonly options: RunOptions,
  ) {
    super(client, claim, options);
    this.calls = new ApprovedCalls(this, claim.pause?.tool_calls);
  }

  /**
   * Runs an approved call of the last pause, unless it has run: then it gives the recorded result, or throws the recorded
   * error. If a worker stopped in the middle of it, this throws `in_doubt`. `execute` asks a person again about any such call.
   */
  callOnce<Result>(call: Pick<ClaimedCall, 'id'>, tool: Tool<Result>): Promise<Result> {
    return this.calls.once(call.id, tool);
  }

  /** Flushes, and saves the state from which another worker would go on. */
  checkpoint(state: unknown): Promise<void> {
    return this.write(async () => {
      this.calls.assertNoneInDoubt();
      const body = { checkpoint: encodeCheckpoint(state) ?? null };
      const saved = this.caughtUp().then(() => this.client.checkpoint(this.id, body, this.writeOptions));
      this.saving = saved.catch(() => undefined);
      this.noteCancel(await saved);
    });
  }

  /** Flushes, pauses and lets go of the run. The process may then exit: whoever claims the run gets the `checkpoint`. */
  async pause(request: Pause): Promise<PendingPause> {
    this.calls.assertSettled();
    const body = { ...request, checkpoint: encodeCheckpoint(request.checkpoint) };
    return this.leave(() => this.caughtUp().then(() => this.client.pause(this.id, body, this.writeOptions)));
  }

  /** Pauses, waits here for the answer, and takes the run back. Throws `run_finished` if it is cancelled meanwhile. */
  async ask(request: Pause): Promise<ClaimedPause> {
    const { isServed, resumable } = this.options;
    if (isServed) {
      const advice =
        'Call run.pause with a checkpoint and return. The handler is called again with the answer.';
      throw new RunfeedError('invalid_argument', `run.ask does not work under serve. ${advice}`);
    }
    const { pause_id } = await this.pause(request);
    const claim = await waitForClaim((wait_s, options) =>
      this.client.claim(this.id, { wait_s, resumable }, options),
    ).catch((error: unknown) => {
      this.stop(error);
      throw error;
    });
    if (claim) this.hold(claim);
    // Another worker may have continued the run to a later pause, whose answer must not pass for this one's.
    if (claim?.pause?.pause_id !== pause_id) {
      throw new RunfeedError(
        'pause_mismatch',
        'Another worker took the answer. Use pause, not ask, with claimNext.',
      );
    }
    this.calls = new ApprovedCalls(this, claim.pause.tool_calls);
    return workOf(claim).pause as ClaimedPause;
  }

  /** Flushes, and queues the run for another worker, at no cost in attempts. */
  async release(checkpoint?: unknown): Promise<Run> {
    const body = { checkpoint: encodeCheckpoint(checkpoint) };
    return this.leave(() =>
      this.caughtUp().then(() => this.client.release(this.id, body, this.writeOptions)),
    );
  }

  /** Releases the run from outside its work, unless that is about to leave it anyway. It never rejects. */
  async handOver(): Promise<void> {
    this.isGivenUp = true;
    await this.leaving;
    const released = this.release();
    // Only now, when no event is taken any more: a tool that is cut off must stay in doubt, not count as failed.
    this.controller.abort(new RunfeedError('run_not_running', 'This worker is releasing the run.'));
    await released.catch(() => undefined);
  }

  /** Flushes and ends the run. A run that lost an event can still end, but not as a success. */
  async finish(request: Ending = { status: 'success' }): Promise<Run> {
    const isSuccess = request.status === 'success';
    if (isSuccess) this.calls.assertSettled();
    const error = recordable(request.error, ENDING_BYTES.error).json;
    const output = recordable(request.output, error === undefined ? undefined : ENDING_BYTES.output).json;
    return this.leave(async () => {
      await this.caughtUp().catch((failure: unknown) => {
        if (isSuccess) throw failure;
      });
      return this.client.finish(this.id, { ...request, output, error }, this.writeOptions);
    });
  }

  /**
   * Calls the handler, then ends the run unless the handler let go of it: as `success` with what it returned, `cancelled` if
   * that was asked for, or `error` with what it threw. It rejects with that error, or with the news that the run was lost or
   * ended from outside. After a cancel it resolves, and so it does once it has asked again about a call in doubt.
   */
  async execute(handler: Handler): Promise<void> {
    try {
      const output = await this.work(handler);
      if (this.loss) throw this.loss;
      if (this.state !== 'held' || this.isGivenUp) return;
      this.signal.throwIfAborted();
      await (this.calls.inDoubt.length > 0 ? this.askAgain() : this.finish({ status: 'success', output }));
    } catch (thrown) {
      if (this.isGivenUp) return;
      const error: unknown = this.signal.aborted ? this.signal.reason : thrown;
      const cancelled = isRunfeedError(error, 'cancel_requested');
      if (this.state === 'held') {
        const ending = this.finish(
          cancelled ? { status: 'cancelled' } : { status: 'error', error: errorText(error) },
        );
        // The first error is the one to report. If this fails too, the lease ends the run.
        await ending.catch(() => this.letGo());
      }
      if (this.loss ? this.loss.runStatus === 'cancelled' : cancelled) return;
      throw (cancelled && this.loss) || error;
    }
  }

  /** With a call in doubt, however the handler ends is no reason to end the run. */
  private async work(handler: Handler): Promise<unknown> {
    try {
      return await handler(this, workOf(this.claim));
    } catch (error) {
      if (this.calls.inDoubt.length === 0) throw error;
      return undefined;
    } finally {
      await this.calls.close();
    }
  }

  private askAgain(): Promise<PendingPause> {
    const body = { call_ids: this.calls.inDoubt };
    return this.leave(() =>
      this.caughtUp().then(() => this.client.askAgain(this.id, body, this.writeOptions)),
    );
  }

  private caughtUp(): Promise<unknown> {
    return this.saving.then(() => this.flush());
  }
}

export function workOf({ input, checkpoint: stored, pause, attempt }: Claim): Work {
  const checkpoint = decodeCheckpoint(stored);
  const own = pause?.checkpoint === null ? null : (checkpoint as Json);
  return { input, checkpoint, pause: pause && { ...pause, checkpoint: own }, attempt };
}
