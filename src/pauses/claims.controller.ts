import { Post } from '@nestjs/common';
import { AccessRecheck, type Rechecked } from '../access/access-recheck.js';
import { ClaimNextRequest, ClaimRequest } from '../domain/arguments/pauses.js';
import { reaches, type Reach } from '../domain/reach.js';
import type { Claim } from '../domain/wire.js';
import type { Call } from '../http/call.js';
import { Operation, RunfeedController } from '../http/operation.js';
import { CLAIM } from '../http/schemas.js';
import { RunStore } from '../store/run-store.js';

const CLAIMED = 'The run is yours. Here is the answer, with your checkpoint.';

@RunfeedController('Claims')
export class ClaimsController {
  constructor(
    private readonly store: RunStore,
    private readonly recheck: AccessRecheck,
  ) {}

  @Operation({
    summary: 'Claim a run',
    description: 'Exactly one claimer wins, so an approved action has one executor.',
    needs: 'runs:write',
    idempotent: true,
    body: ClaimRequest,
    examples: { wait: { wait_s: 1 } },
    answers: { 200: [CLAIMED, CLAIM], 204: ['The run is still paused.'] },
    errors: ['already_claimed', 'run_finished', 'claim_lost'],
  })
  @Post('runs/:run_id/claim')
  claimRun(call: Call<ClaimRequest>) {
    return this.whileWelcome(call, (signal) =>
      this.store.claim(call.tenant, call.runId, call.body, { ...call, signal }),
    );
  }

  @Operation({
    summary: "Claim any of an agent's runs",
    description: 'Takes the longest-queued run that you reach.',
    needs: 'runs:write',
    idempotent: true,
    body: ClaimNextRequest,
    examples: { wait: { agent_name: 'billing', wait_s: 1 } },
    answers: { 200: [CLAIMED, CLAIM], 204: ['No run is queued.'] },
    errors: ['run_not_found', 'claim_lost'],
  })
  @Post('claims')
  claimNext(call: Call<ClaimNextRequest>) {
    // The re-check cannot tell that a rule written as code has changed, so the current one is asked each time.
    const reach: Reach = {
      ...call.reach,
      allows: call.reach.allows && ((run) => reaches(call.caller.reach, run)),
    };
    return this.whileWelcome(call, (signal) =>
      this.store.claimNext(call.tenant, call.body, { ...call, reach, signal }),
    );
  }

  /** Lets a claim wait only while its client is there and still has access. */
  private async whileWelcome(
    { caller, request: { socket } }: Call<unknown>,
    claim: (signal: AbortSignal) => Promise<Claim | null>,
  ): Promise<Claim | undefined> {
    const waiting = new AbortController();
    const leave = () => waiting.abort(null);
    const access: Rechecked = {
      confirm: () => caller.confirm({ sameReach: true }),
      lost: (refusal) => waiting.abort(refusal),
    };
    if (socket.destroyed) return undefined;
    socket.once('close', leave);
    this.recheck.add(access);
    try {
      const won = await claim(waiting.signal);
      if (!won && waiting.signal.reason instanceof Error) throw waiting.signal.reason;
      return won ?? undefined;
    } finally {
      this.recheck.remove(access);
      socket.off('close', leave);
    }
  }
}
