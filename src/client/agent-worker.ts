import type { Claim, ClaimedPause, CreateRunRequest } from '../wire.js';
import type { RunfeedClient, WriteOptions } from './client.js';
import { RunfeedError } from './errors.js';
import { randomId } from './transport.js';
import { ActiveRun, type RunTiming } from './active-run.js';
import { waitForClaim } from './wait-for-claim.js';

export interface WorkerOptions extends RunTiming {
  agent_name: string;
  /** The agent's tools. Readers see any other tool's name as `<unknown_tool>`. */
  tools?: string[];
  /** A run whose worker is silent for this long ends as `worker_lost`. Without it, claims inherit the run's lease. */
  lease_s?: number;
}

/** A run to continue, and the answer to its pause. */
export interface ClaimedRun {
  run: ActiveRun;
  pause: ClaimedPause;
}

/** Starts and continues the runs of one agent. */
export class AgentWorker {
  constructor(
    private readonly client: RunfeedClient,
    private readonly options: WorkerOptions,
  ) {}

  /** Creates a run. A `request_id` that has a run already throws `already_started`, so its work is not done twice. */
  async start(request: Partial<CreateRunRequest> = {}, options?: WriteOptions): Promise<ActiveRun> {
    const { agent_name, tools, lease_s } = this.options;
    const body = { agent_name, tools, lease_s, ...request, request_id: request.request_id ?? randomId() };
    const { claim_id, ...run } = await this.client.createRun(body, options);
    if (claim_id === undefined) {
      const { run_id: runId, status: runStatus } = run;
      const message = `This request_id has a run already: ${runId}, now ${runStatus}. Leave it to its worker.`;
      throw new RunfeedError('already_started', message, { runId, runStatus });
    }
    return new ActiveRun(this.client, { run, claim_id, lease_s: body.lease_s ?? null }, this.options);
  }

  /** Waits until the run's pause is answered, and takes the run. Null if `signal` aborts first. */
  async claim(runId: string, { signal }: { signal?: AbortSignal } = {}): Promise<ClaimedRun | null> {
    const { lease_s } = this.options;
    return this.take(
      await waitForClaim((wait_s, options) => this.client.claim(runId, { wait_s, lease_s }, options), signal),
    );
  }

  /** Waits until any run of this agent is answered, and takes it. Null if `signal` aborts first. */
  async claimNext({ signal }: { signal?: AbortSignal } = {}): Promise<ClaimedRun | null> {
    const { agent_name, lease_s } = this.options;
    return this.take(
      await waitForClaim(
        (wait_s, options) => this.client.claimNext({ agent_name, wait_s, lease_s }, options),
        signal,
      ),
    );
  }

  private take(claim: Claim | null): ClaimedRun | null {
    return claim && { run: new ActiveRun(this.client, claim, this.options), pause: claim.pause };
  }
}
