import { Body, Headers, Param, Post, Put, Req } from '@nestjs/common';
import type { Request } from 'express';
import { AccessRecheck } from '../access/access-recheck.js';
import { Caller, CurrentCaller } from '../access/caller.js';
import { reaches, type Reach } from '../domain/reach.js';
import { resultsOf } from '../http/bulk.dto.js';
import { answerFirst } from '../http/bulk.js';
import { Operation, RunfeedController, RunOperation } from '../http/operation.js';
import { PendingPause } from '../pauses/pauses.dto.js';
import { Run } from '../runs/runs.dto.js';
import { RunStore } from '../store/run-store.js';
import { checked } from '../validation/check.js';
import {
  AskAgainRequest,
  BulkClaimsRequest,
  CheckpointRequest,
  Claim,
  ClaimNextRequest,
  ClaimRequest,
  ReleaseRequest,
} from './claims.dto.js';

const CLAIMED = 'The run is yours. Here are its input, its checkpoint and the answer to its last pause.';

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
    errors: ['already_claimed', 'run_finished', 'claim_lost', 'resumable_required'],
  })
  claimRun(
    @CurrentCaller() caller: Caller,
    @Param('run_id') runId: string,
    @Body() body: ClaimRequest,
    @Req() request: Request,
    @Headers('Idempotency-Key') idempotencyKey?: string,
  ) {
    return this.recheck.whilePresent(caller, request, (signal) =>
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
    examples: { wait: { agent_name: 'billing', resumable: true, tools: ['refund'], lease_s: 60, wait_s: 1 } },
    responses: { 200: [CLAIMED, Claim], 204: ['No run is queued.'] },
    errors: ['run_not_found', 'claim_lost'],
  })
  claimNext(
    @CurrentCaller() caller: Caller,
    @Body() body: ClaimNextRequest,
    @Req() request: Request,
    @Headers('Idempotency-Key') idempotencyKey?: string,
  ) {
    return this.recheck.whilePresent(caller, request, (signal) =>
      this.claimFor(caller, body, idempotencyKey, signal),
    );
  }

  @Post('bulk/claims')
  @Operation({
    summary: "Claim many of an agent's runs",
    description:
      'It answers as soon as any key has won a run. If the answer is lost, send the same keys again.',
    scope: 'runs:write',
    examples: {
      two: {
        agent_name: 'billing',
        resumable: true,
        lease_s: 60,
        wait_s: 1,
        idempotency_keys: ['slot-1-try-1', 'slot-2-try-1'],
      },
    },
    responses: {
      200: ['For each key: a claim, a problem, or neither.', resultsOf(Claim)],
      204: ['No run is queued.'],
    },
  })
  claimMany(@CurrentCaller() caller: Caller, @Body() body: BulkClaimsRequest, @Req() request: Request) {
    const { idempotency_keys: keys, ...rest } = body;
    const terms = checked(ClaimNextRequest, rest);
    return this.recheck.whilePresent(caller, request, (present) =>
      answerFirst(request, keys, (key, signal) => this.claimFor(caller, terms, key, signal), present),
    );
  }

  @Put('runs/:run_id/checkpoint')
  @RunOperation({
    summary: 'Save a checkpoint',
    description:
      'It replaces the last one and renews the lease. The next claim gets it, and the end of the run deletes it.',
    scope: 'runs:write',
    examples: { step: { checkpoint: { step: 3 } } },
    responses: { 200: ['The run.', Run] },
    errors: ['run_not_running', 'run_finished'],
  })
  saveCheckpoint(
    @CurrentCaller() { tenant, principal: actor }: Caller,
    @Param('run_id') runId: string,
    @Body() body: CheckpointRequest,
    @Headers('Idempotency-Key') idempotencyKey?: string,
    @Headers('Runfeed-Claim') claimId?: string,
  ) {
    return this.store.checkpoint(tenant, runId, body, { actor, idempotencyKey, claimId });
  }

  @Post('runs/:run_id/release')
  @RunOperation({
    summary: 'Give a run back',
    description:
      'It is queued for another worker, at no cost in attempts. One that was asked to cancel ends as `cancelled`.',
    scope: 'runs:write',
    examples: { 'with a checkpoint': { checkpoint: { step: 3 } } },
    responses: { 200: ['The run.', Run] },
    errors: ['run_not_running', 'run_finished'],
  })
  releaseRun(
    @CurrentCaller() { tenant, principal: actor }: Caller,
    @Param('run_id') runId: string,
    @Body() body: ReleaseRequest,
    @Headers('Idempotency-Key') idempotencyKey?: string,
    @Headers('Runfeed-Claim') claimId?: string,
  ) {
    return this.store.release(tenant, runId, body, { actor, idempotencyKey, claimId });
  }

  @Post('runs/:run_id/ask-again')
  @RunOperation({
    summary: 'Ask again about calls in doubt',
    description:
      "Pauses the run on a new approval of these calls, under the last one's terms. The next claim has all the calls of both, with their progress.",
    scope: 'runs:write',
    examples: { 'one call': { call_ids: ['call-1'] } },
    responses: { 201: ['The pending pause.', PendingPause] },
    errors: ['run_not_running', 'run_finished', 'cancel_requested'],
  })
  askAgain(
    @CurrentCaller() { tenant, principal: actor, audience }: Caller,
    @Param('run_id') runId: string,
    @Body() body: AskAgainRequest,
    @Headers('Idempotency-Key') idempotencyKey?: string,
    @Headers('Runfeed-Claim') claimId?: string,
  ) {
    return this.store.askAgain(tenant, runId, body, { actor, audience, idempotencyKey, claimId });
  }

  private claimFor(
    caller: Caller,
    terms: ClaimNextRequest,
    idempotencyKey: string | undefined,
    signal: AbortSignal,
  ) {
    // The re-check cannot tell that a rule written as code has changed, so the current one is asked each time.
    const reach: Reach = {
      ...caller.reach,
      allows: caller.reach.allows && ((run) => reaches(caller.reach, run)),
    };
    return this.store.claimNext(caller.tenant, terms, {
      actor: caller.principal,
      idempotencyKey,
      reach,
      signal,
      asText: true,
    });
  }
}
