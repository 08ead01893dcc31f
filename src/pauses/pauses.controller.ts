import { Body, Get, Headers, Param, Post, Put, Query } from '@nestjs/common';
import { Caller, CurrentCaller } from '../access/caller.js';
import { EXAMPLE_ID } from '../http/document-operation.js';
import { Operation, RunfeedController, RunOperation } from '../http/operation.js';
import { Run } from '../runs/runs.dto.js';
import { RunStore } from '../store/run-store.js';
import { pageOf } from '../validation/page-of.js';
import { ApproversRequest } from './approvals.dto.js';
import {
  AuditedPause,
  InboxItem,
  InboxQuery,
  PauseRequest,
  PausesQuery,
  PendingPause,
} from './pauses.dto.js';
import { onlookerOf } from './rules/pause-views.js';

@RunfeedController('Pauses')
export class PausesController {
  constructor(private readonly store: RunStore) {}

  @Post('runs/:run_id/pauses')
  @RunOperation({
    summary: 'Pause a run',
    description: 'The worker may then exit. Whoever claims the run after the answer gets the checkpoint.',
    scope: 'runs:write',
    examples: {
      approval: {
        kind: 'approval',
        tool_calls: [
          { id: 'call-1', name: 'refund', params: { order: 'A-1042', amount: 40 }, editable: true },
        ],
        checkpoint: { step: 2 },
      },
      'approval by two people': {
        kind: 'approval',
        tool_calls: [{ id: 'call-1', name: 'refund', params: { order: 'A-1042', amount: 4000 } }],
        approvers: ['group:finance'],
        required_approvals: 2,
        escalate: [{ after_s: 3600, approvers: ['user:cfo@example.com'] }],
      },
      input: { kind: 'input', question: 'Which order do you mean?', options: ['A-1042', 'A-1043'] },
      'input with a schema': {
        kind: 'input',
        question: 'How much should go back?',
        schema: {
          type: 'object',
          properties: { amount: { type: 'number', minimum: 0 } },
          required: ['amount'],
        },
      },
      client_tool: {
        kind: 'client_tool',
        tool_calls: [{ id: 'call-1', name: 'read_selection', params: {} }],
      },
      paused: { kind: 'paused', reason: 'Over the daily budget' },
    },
    responses: { 201: ['The pending pause.', PendingPause] },
    errors: ['run_not_running', 'run_finished', 'cancel_requested'],
  })
  pauseRun(
    @CurrentCaller() caller: Caller,
    @Param('run_id') runId: string,
    @Body() body: PauseRequest,
    @Headers('Idempotency-Key') idempotencyKey?: string,
    @Headers('Runfeed-Claim') claimId?: string,
  ) {
    const { tenant, principal: actor, audience } = caller;
    return this.store.pause(tenant, runId, body, { actor, audience, idempotencyKey, claimId });
  }

  @Get('runs/:run_id/pending')
  @RunOperation({
    summary: 'Read the pending pause',
    scope: 'runs:read',
    responses: { 200: ['What the run is waiting for, or `null`.', PendingPause, 'or null'] },
  })
  getPending(@CurrentCaller() caller: Caller, @Param('run_id') runId: string) {
    const { tenant, principal: actor, audience } = caller;
    return this.store.getPending(tenant, runId, { actor, audience });
  }

  @Put('runs/:run_id/approvers')
  @RunOperation({
    summary: 'Reassign an approval',
    description:
      'Replaces the approvers of the pending approval. Those removed lose their answers, and you can no longer decide it.',
    scope: 'runs:write',
    alsoNeeds: 'runs:all',
    examples: { reassign: { expected_pause_id: EXAMPLE_ID, approvers: ['user:dana', 'group:finance'] } },
    responses: { 200: ['The run, still waiting.', Run] },
    errors: ['pause_id_required', 'pause_mismatch'],
  })
  setApprovers(
    @CurrentCaller() caller: Caller,
    @Param('run_id') runId: string,
    @Body() body: ApproversRequest,
    @Headers('Idempotency-Key') idempotencyKey?: string,
  ) {
    return this.store.setApprovers(caller.tenant, runId, body, { actor: caller.principal, idempotencyKey });
  }

  @Get('pending')
  @Operation({
    summary: 'Read the inbox',
    scope: 'runs:read',
    responses: { 200: ['The active pauses that you reach, oldest first.', pageOf(InboxItem)] },
  })
  listPending(@CurrentCaller() caller: Caller, @Query() query: InboxQuery) {
    const { tenant, principal: actor, reach, audience } = caller;
    return this.store.listPending(tenant, query, { actor, reach, audience });
  }

  @Get('runs/:run_id/pauses')
  @RunOperation({
    summary: 'Read the audit trail',
    description:
      'With `runs:approve` it includes the arguments and decisions of past approvals that named you, or nobody; with `runs:audit`, of all past approvals. Other past arguments and answers need `include_payloads`.',
    scope: 'runs:read',
    responses: { 200: ["The run's pauses, oldest first.", pageOf(AuditedPause)] },
  })
  listPauses(@CurrentCaller() caller: Caller, @Param('run_id') runId: string, @Query() query: PausesQuery) {
    const { tenant, principal, audience } = caller;
    return this.store.listPauses(tenant, runId, query, { ...onlookerOf(principal), audience });
  }
}
