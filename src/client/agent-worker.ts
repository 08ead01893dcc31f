import type { Claim, ClaimedPause, ClaimRequest, CreateRunRequest } from '../wire.js';
import { ActiveRun, type Handler, type Work, workOf } from './active-run.js';
import type { RunfeedClient } from './client.js';
import { RunfeedError } from './errors.js';
import type { WriteOptions } from './routes.js';
import type { RunTiming } from './run-writer.js';
import { type Claimer, type ServeOptions, Serving } from './serve.js';
import { randomId } from './transport.js';
import { waitForClaim } from './wait-for-claim.js';

export interface WorkerOptions extends RunTiming {
  agent_name: string;
  /** The agent's tools. Readers see any other tool's name as `<unknown_tool>`. */
  tools?: string[];
  /** A run is taken from a worker that is silent for this long. Without it, claims inherit the run's lease. */
  lease_s?: number;
}

export interface TakeOptions {
  /** Ends the wait, with null. */
  signal?: AbortSignal;
  /** Also takes a run that was started queued or has left another worker. Then use `callOnce`, and expect a null `pause`. */
  resumable?: boolean;
}

/** A run to continue, and where it stands. */
export interface ClaimedRun<Options = object> extends Work {
  run: ActiveRun;
  pause: ClaimedPause | ('resumable' extends keyof Options ? null : never);
}

/** What `serve` gives a run that has no lease, so that none stays with a worker that has died. */
const SERVED_LEASE_S = 60;

/** Starts and continues the runs of one agent. */
export class AgentWorker {
  constructor(
    private readonly client: RunfeedClient,
    private readonly options: WorkerOptions,
  ) {}

  /**
   * Claims the agent's runs and executes the handler on each, until the signal. Then it stops claiming, lets work finish for
   * a grace period, releases the rest and resolves. It rejects, after the same drain, if its claims are refused.
   */
  async serve(handler: Handler, options: ServeOptions = {}): Promise<void> {
    const { agent_name, lease_s, tools = [] } = this.options;
    const declared = [...tools, ...(handler.tools ?? [])];
    const attempt = this.client.sharedClaims({
      agent_name,
      lease_s,
      default_lease_s: SERVED_LEASE_S,
      resumable: true,
      tools: declared,
    });
    let quietUntil = 0;
    const onOutage = ({ message }: Error) => {
      if (Date.now() < quietUntil) return;
      quietUntil = Date.now() + 60_000;
      console.error(`Still trying to claim runs. ${message}`);
    };
    const claimRun: Claimer = async (signal, goesOn) => {
      const claim = await waitForClaim(attempt, signal, goesOn, onOutage);
      return claim && new ActiveRun(this.client, claim, { ...this.options, isServed: true });
    };
    await new Serving(claimRun, handler, options).serve();
  }

  /** Creates a run to execute here. A `request_id` that has a run already throws `already_started`, so its work is not done twice. */
  async start(
    request: Partial<Omit<CreateRunRequest, 'queued' | 'start_by_s'>> = {},
    options?: WriteOptions,
  ): Promise<ActiveRun> {
    const { agent_name, tools, lease_s } = this.options;
    const body = { agent_name, tools, lease_s, ...request, request_id: request.request_id ?? randomId() };
    if ((request as CreateRunRequest).queued)
      throw new RunfeedError(
        'invalid_argument',
        'worker.start executes the run here. Queue one with client.createRun.',
      );
    const { claim_id, ...run } = await this.client.createRun(body, options);
    if (claim_id === undefined) {
      const { run_id: runId, status: runStatus } = run;
      const message = `This request_id has a run already: ${runId}, now ${runStatus}. Leave it to its worker.`;
      throw new RunfeedError('already_started', message, { runId, runStatus });
    }
    const work = { input: body.input ?? null, checkpoint: null, pause: null, attempt: 1 };
    return new ActiveRun(
      this.client,
      { run, claim_id, lease_s: body.lease_s ?? null, ...work },
      this.options,
    );
  }

  /** Waits until the run's pause is answered, and takes the run. Null if `signal` aborts first. */
  claim<Options extends TakeOptions = object>(
    runId: string,
    options?: Options,
  ): Promise<ClaimedRun<Options> | null> {
    return this.take((request, write) => this.client.claim(runId, request, write), options);
  }

  /** Waits until any run of this agent is queued, and takes it. Null if `signal` aborts first. */
  claimNext<Options extends TakeOptions = object>(options?: Options): Promise<ClaimedRun<Options> | null> {
    const { agent_name } = this.options;
    return this.take((request, write) => this.client.claimNext({ agent_name, ...request }, write), options);
  }

  private async take<Options>(
    attempt: (request: ClaimRequest, write: WriteOptions) => Promise<Claim | null>,
    { signal, resumable }: TakeOptions = {},
  ): Promise<ClaimedRun<Options> | null> {
    const { lease_s, tools } = this.options;
    const request = { lease_s, resumable, tools: resumable ? tools : undefined };
    const claim = await waitForClaim((wait_s, write) => attempt({ ...request, wait_s }, write), signal);
    if (!claim) return null;
    return {
      ...workOf(claim),
      run: new ActiveRun(this.client, claim, { ...this.options, resumable }),
    } as ClaimedRun<Options>;
  }
}
