import { Body, Headers, Param, Post, Req } from '@nestjs/common';
import type { Request } from 'express';
import { AccessRecheck, type Rechecked } from '../access/access-recheck.js';
import { Caller, CurrentCaller } from '../access/caller.js';
import { reaches, type Reach } from '../domain/reach.js';
import { Operation, RunfeedController, RunOperation } from '../http/operation.js';
import { RunStore } from '../store/run-store.js';
import { Claim, ClaimNextRequest, ClaimRequest } from './claims.dto.js';

const CLAIMED = 'The run is yours. Here is the answer, with your checkpoint.';

@RunfeedController('Claims')
export class ClaimsController {
  constructor(
    private readonly store: RunStore,
    private readonly recheck: AccessRecheck,
  ) {}

  @Post('runs/:run_id/claim')
  @RunOperation({
    summary: 'Claim a run',
    description: 'Exactly one claimer wins, so an approved action has one executor.',
    scope: 'runs:write',
    examples: { wait: { wait_s: 1 } },
    responses: { 200: [CLAIMED, Claim], 204: ['The run is still paused.'] },
    errors: ['already_claimed', 'run_finished', 'claim_lost'],
  })
  claimRun(
    @CurrentCaller() caller: Caller,
    @Param('run_id') runId: string,
    @Body() body: ClaimRequest,
    @Req() request: Request,
    @Headers('Idempotency-Key') idempotencyKey?: string,
  ) {
    return this.abortIfGone(caller, request, (signal) =>
      this.store.claim(caller.tenant, runId, body, {
        actor: caller.principal,
        idempotencyKey,
        signal,
        asText: true,
      }),
    );
  }

  @Post('claims')
  @Operation({
    summary: "Claim any of an agent's runs",
    description: 'Takes the longest-queued run that you reach.',
    scope: 'runs:write',
    examples: { wait: { agent_name: 'billing', wait_s: 1 } },
    responses: { 200: [CLAIMED, Claim], 204: ['No run is queued.'] },
    errors: ['run_not_found', 'claim_lost'],
  })
  claimNext(
    @CurrentCaller() caller: Caller,
    @Body() body: ClaimNextRequest,
    @Req() request: Request,
    @Headers('Idempotency-Key') idempotencyKey?: string,
  ) {
    // The re-check cannot tell that a rule written as code has changed, so the current one is asked each time.
    const reach: Reach = {
      ...caller.reach,
      allows: caller.reach.allows && ((run) => reaches(caller.reach, run)),
    };
    return this.abortIfGone(caller, request, (signal) =>
      this.store.claimNext(caller.tenant, body, {
        actor: caller.principal,
        idempotencyKey,
        reach,
        signal,
        asText: true,
      }),
    );
  }

  /** Lets a claim wait only while its client is there and still has access. */
  private async abortIfGone(
    caller: Caller,
    { socket }: Request,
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
