import { Get, Post } from '@nestjs/common';
import { InboxQuery, PauseRequest, PausesQuery } from '../domain/arguments/pauses.js';
import type { Call } from '../http/call.js';
import { Operation, RunfeedController } from '../http/operation.js';
import { AUDITED_PAUSE, INBOX_ITEM, orNull, pageOf, PENDING_PAUSE } from '../http/schemas.js';
import { RunStore } from '../store/run-store.js';

@RunfeedController('Pauses')
export class PausesController {
  constructor(private readonly store: RunStore) {}

  @Operation({
    summary: 'Pause a run',
    description: 'The worker may then exit. Whoever claims the run after the answer gets the checkpoint.',
    needs: 'runs:write',
    idempotent: true,
    fenced: true,
    body: PauseRequest,
    examples: {
      approval: {
        kind: 'approval',
        tool_calls: [
          { id: 'call-1', name: 'refund', params: { order: 'A-1042', amount: 40 }, editable: true },
        ],
        checkpoint: { step: 2 },
      },
      input: { kind: 'input', question: 'Which order do you mean?', options: ['A-1042', 'A-1043'] },
      client_tool: {
        kind: 'client_tool',
        tool_calls: [{ id: 'call-1', name: 'read_selection', params: {} }],
      },
      paused: { kind: 'paused', reason: 'Over the daily budget' },
    },
    answers: { 201: ['The pending pause.', PENDING_PAUSE] },
    errors: ['run_not_running', 'run_finished', 'cancel_requested'],
  })
  @Post('runs/:run_id/pauses')
  pauseRun(call: Call<PauseRequest>) {
    return this.store.pause(call.tenant, call.runId, call.body, call);
  }

  @Operation({
    summary: 'Read the pending pause',
    needs: 'runs:read',
    answers: { 200: ['What the run is waiting for, or `null`.', orNull(PENDING_PAUSE)] },
  })
  @Get('runs/:run_id/pending')
  getPending(call: Call) {
    return this.store.getPending(call.tenant, call.runId, call);
  }

  @Operation({
    summary: 'Read the inbox',
    needs: 'runs:read',
    query: InboxQuery,
    answers: { 200: ['The active pauses that you reach, oldest first.', pageOf(INBOX_ITEM)] },
  })
  @Get('pending')
  listPending(call: Call<never, InboxQuery>) {
    return this.store.listPending(call.tenant, call.query, call);
  }

  @Operation({
    summary: 'Read the audit trail',
    description:
      'With `runs:approve` it includes the arguments and decisions of past approvals that named you, or nobody. Other past arguments and answers need `include_payloads`.',
    needs: 'runs:read',
    query: PausesQuery,
    answers: { 200: ["The run's pauses, oldest first.", pageOf(AUDITED_PAUSE)] },
  })
  @Get('runs/:run_id/pauses')
  listPauses({ tenant, runId, query, audience, actor }: Call<never, PausesQuery>) {
    return this.store.listPauses(tenant, runId, query, {
      audience,
      actor,
      asApprover: actor.scopes.includes('runs:approve'),
    });
  }
}
