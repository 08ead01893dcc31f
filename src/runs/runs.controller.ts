import { Body, Delete, Get, Headers, Param, Patch, Post, Put, Query, Req, Res } from '@nestjs/common';
import type { Request, Response } from 'express';
import { AccessRecheck } from '../access/access-recheck.js';
import { Caller, CurrentCaller, holds, sightOf } from '../access/caller.js';
import { CarriesHeartbeats } from '../access/tenant.guard.js';
import { ForbiddenError } from '../domain/errors.js';
import { NoArguments } from '../http/arguments.guard.js';
import { Operation, RunfeedController, RunOperation } from '../http/operation.js';
import { sendJson } from '../http/respond.js';
import { RunStore } from '../store/run-store.js';
import { pageOf } from '../validation/page-of.js';
import { assertRequesterOr, RESULT_SCOPES, waitForResult } from './requester.js';
import {
  AccessRequest,
  CancelRequest,
  CreateRunRequest,
  FinishRequest,
  Heartbeat,
  LabelsRequest,
  ResultQuery,
  Run,
  RunResult,
  RunsQuery,
  StartedRun,
} from './runs.dto.js';

const asHolder = (caller: Caller) => ({
  onlyIfHeldBy: holds(caller, 'runs:all') ? undefined : caller.principal.subject,
});

@RunfeedController('Runs')
export class RunsController {
  constructor(
    private readonly store: RunStore,
    private readonly recheck: AccessRecheck,
  ) {}

  @Post('runs')
  @Operation({
    summary: 'Start a run',
    description: 'With `queued: true` a worker will claim it. `runs:start` allows only that.',
    scope: ['runs:write', 'runs:start'],
    examples: {
      'in a tenant': {
        agent_name: 'billing',
        tenant_id: 'acme',
        tools: ['find_order', 'refund'],
        labels: { channel: 'chat' },
        input: { prompt: 'Refund order A-1042' },
      },
      'shared, and safe to repeat': {
        agent_name: 'billing',
        tenant_id: 'acme',
        request_id: 'ticket-880',
        shared_with: ['group:support'],
      },
      'for a worker to claim': {
        agent_name: 'billing',
        tenant_id: 'acme',
        queued: true,
        start_by_s: 300,
        max_attempts: 3,
        input: 'Refund order A-1042',
      },
    },
    responses: {
      200: [
        'The run that the same `request_id` and body started before. It has `claim_id` only for a retry with the first `Idempotency-Key`.',
        StartedRun,
      ],
      201: ['The new run. Unless it is queued, you write it under its `claim_id`.', StartedRun],
    },
    errors: ['run_not_found', 'cancel_requested'],
  })
  async createRun(
    @CurrentCaller() caller: Caller,
    @Body() body: CreateRunRequest,
    @Res() response: Response,
    @Headers('Idempotency-Key') idempotencyKey?: string,
  ) {
    if (!body.queued && !holds(caller, 'runs:write'))
      throw new ForbiddenError(
        'The scope runs:start only starts a run with queued: true. Send that, or use runs:write.',
      );
    const options = { actor: caller.principal, reach: caller.reach, idempotencyKey };
    const { run, created, claim_id } = await this.store.createRun(caller.tenant, body, options);
    sendJson(response, created ? 201 : 200, { ...run, claim_id });
  }

  @Get('runs')
  @Operation({
    summary: 'List runs',
    scope: 'runs:read',
    responses: { 200: ['The runs that you reach, newest first.', pageOf(Run)] },
  })
  listRuns(@CurrentCaller() caller: Caller, @Query() query: RunsQuery) {
    return this.store.listRuns(caller.tenant, query, { reach: caller.reach, ...sightOf(caller) });
  }

  @Get('runs/:run_id')
  @RunOperation({ summary: 'Read a run', scope: 'runs:read', responses: { 200: ['The run.', Run] } })
  getRun(@CurrentCaller() caller: Caller, @Param('run_id') runId: string) {
    return this.store.getRun(caller.tenant, runId, sightOf(caller));
  }

  @Get('runs/:run_id/result')
  @RunOperation({
    summary: "Wait for a run's result",
    description:
      'For whoever started the run with `queued: true`, and for `runs:payloads`, which also gets `error`.',
    scope: RESULT_SCOPES,
    responses: { 200: ['How the run ended.', RunResult], 204: ['It has not ended yet.'] },
  })
  getResult(@CurrentCaller() caller: Caller, @Query() query: ResultQuery, @Req() request: Request) {
    return this.recheck.whilePresent(caller, request, (signal) =>
      waitForResult(this.store, () => caller, query, signal),
    );
  }

  @Post('runs/:run_id/heartbeat')
  @CarriesHeartbeats()
  @RunOperation({
    summary: 'Renew the lease',
    scope: 'runs:write',
    takes: { body: NoArguments },
    responses: { 200: ['Whether someone has asked the run to cancel.', Heartbeat] },
    errors: ['run_not_running', 'run_finished'],
  })
  heartbeat(
    @CurrentCaller() caller: Caller,
    @Param('run_id') runId: string,
    @Headers('Runfeed-Claim') claimId?: string,
  ) {
    return this.store.heartbeat(caller.tenant, runId, { claimId });
  }

  @Post('runs/:run_id/finish')
  @RunOperation({
    summary: 'Finish a run',
    scope: 'runs:write',
    examples: {
      success: { status: 'success', output: { refunded: true } },
      error: { status: 'error', error: 'The payment provider refused.' },
    },
    responses: { 200: ['The finished run.', Run] },
    errors: ['run_not_running', 'run_finished'],
  })
  finishRun(
    @CurrentCaller() caller: Caller,
    @Param('run_id') runId: string,
    @Body() body: FinishRequest,
    @Headers('Idempotency-Key') idempotencyKey?: string,
    @Headers('Runfeed-Claim') claimId?: string,
  ) {
    return this.store.finish(caller.tenant, runId, body, {
      actor: caller.principal,
      idempotencyKey,
      claimId,
    });
  }

  @Post('runs/:run_id/cancel')
  @RunOperation({
    summary: 'Cancel a run',
    description:
      'A paused or queued run ends at once. A running one is asked to stop, unless you force it. A finished one stays as it is. The same goes for its descendants. `runs:start` cancels only what you started queued.',
    scope: ['runs:respond', 'runs:start'],
    examples: { ask: {}, force: { force: true } },
    responses: { 200: ['The run.', Run] },
  })
  cancelRun(
    @CurrentCaller() caller: Caller,
    @Param('run_id') runId: string,
    @Body() body: CancelRequest,
    @Headers('Idempotency-Key') idempotencyKey?: string,
  ) {
    assertRequesterOr(caller, 'runs:respond');
    return this.store.cancel(caller.tenant, runId, body, { actor: caller.principal, idempotencyKey });
  }

  @Put('runs/:run_id/access')
  @RunOperation({
    summary: 'Change who reaches a run',
    description:
      'For its owner, its creator, or a holder of `runs:all`. It also drops the guests of closed pauses.',
    scope: 'runs:write',
    examples: { share: { owner_id: 'customer-17', shared_with: ['group:support'] } },
    responses: { 200: ['The run.', Run] },
  })
  setAccess(@CurrentCaller() caller: Caller, @Param('run_id') runId: string, @Body() body: AccessRequest) {
    return this.store.setAccess(caller.tenant, runId, body, asHolder(caller));
  }

  @Patch('runs/:run_id/labels')
  @RunOperation({
    summary: "Change a run's labels",
    description: 'For its owner, its creator, or a holder of `runs:all`.',
    scope: 'runs:write',
    examples: { 'set one and remove one': { labels: { ticket: 'T-12', channel: null } } },
    responses: { 200: ['The run.', Run] },
  })
  setLabels(@CurrentCaller() caller: Caller, @Param('run_id') runId: string, @Body() body: LabelsRequest) {
    return this.store.setLabels(caller.tenant, runId, body, asHolder(caller));
  }

  @Delete('runs/:run_id')
  @RunOperation({
    summary: 'Erase a run',
    description: 'Its events and pauses go too, and its feeds end.',
    scope: 'runs:erase',
    responses: { 204: ['Erased.'] },
  })
  eraseRun(@CurrentCaller() caller: Caller, @Param('run_id') runId: string) {
    return this.store.eraseRun(caller.tenant, runId);
  }
}
