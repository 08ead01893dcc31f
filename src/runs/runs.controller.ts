import { Delete, Get, Post, Put } from '@nestjs/common';
import {
  AccessRequest,
  CancelRequest,
  CreateRunRequest,
  FinishRequest,
  RunsQuery,
} from '../domain/arguments/runs.js';
import { NoArguments } from '../domain/arguments/shape.js';
import type { Call } from '../http/call.js';
import { Operation, Reply, RunfeedController } from '../http/operation.js';
import { HEARTBEAT, pageOf, RUN, STARTED_RUN } from '../http/schemas.js';
import { RunStore } from '../store/run-store.js';

@RunfeedController('Runs')
export class RunsController {
  constructor(private readonly store: RunStore) {}

  @Operation({
    summary: 'Start a run',
    needs: 'runs:write',
    idempotent: true,
    body: CreateRunRequest,
    examples: {
      'in a tenant': {
        agent_name: 'billing',
        tenant_id: 'acme',
        tools: ['find_order', 'refund'],
        labels: { channel: 'chat' },
        input: { prompt: 'Refund order A-1042' },
      },
      'in your own tenant': {
        agent_name: 'billing',
        request_id: 'ticket-881',
        shared_with: ['group:support'],
      },
    },
    answers: {
      200: [
        'The run that the same `request_id` and body started before. It has `claim_id` only for a retry with the first `Idempotency-Key`.',
        STARTED_RUN,
      ],
      201: ['The new run, with the `claim_id` under which you write it.', STARTED_RUN],
    },
    errors: ['run_not_found', 'cancel_requested'],
  })
  @Post('runs')
  async createRun(call: Call<CreateRunRequest>) {
    const { run, created, claim_id } = await this.store.createRun(call.tenant, call.body, call);
    return new Reply(created ? 201 : 200, { ...run, claim_id });
  }

  @Operation({
    summary: 'List runs',
    needs: 'runs:read',
    query: RunsQuery,
    answers: { 200: ['The runs that you reach, newest first.', pageOf(RUN)] },
  })
  @Get('runs')
  listRuns(call: Call<never, RunsQuery>) {
    return this.store.listRuns(call.tenant, call.query, call);
  }

  @Operation({ summary: 'Read a run', needs: 'runs:read', answers: { 200: ['The run.', RUN] } })
  @Get('runs/:run_id')
  getRun({ tenant, runId }: Call) {
    return this.store.getRun(tenant, runId);
  }

  @Operation({
    summary: 'Renew the lease',
    needs: 'runs:write',
    fenced: true,
    body: NoArguments,
    answers: { 200: ['Whether someone has asked the run to cancel.', HEARTBEAT] },
    errors: ['run_not_running', 'run_finished'],
  })
  @Post('runs/:run_id/heartbeat')
  heartbeat(call: Call) {
    return this.store.heartbeat(call.tenant, call.runId, call);
  }

  @Operation({
    summary: 'Finish a run',
    needs: 'runs:write',
    idempotent: true,
    fenced: true,
    body: FinishRequest,
    examples: {
      success: { status: 'success', output: { refunded: true } },
      error: { status: 'error', error: 'The payment provider refused.' },
    },
    answers: { 200: ['The finished run.', RUN] },
    errors: ['run_not_running', 'run_finished'],
  })
  @Post('runs/:run_id/finish')
  finishRun(call: Call<FinishRequest>) {
    return this.store.finish(call.tenant, call.runId, call.body, call);
  }

  @Operation({
    summary: 'Cancel a run',
    description:
      'A paused or queued run ends at once. A running one is asked to stop, unless you force it. A finished one stays as it is. The same goes for its descendants.',
    needs: 'runs:respond',
    idempotent: true,
    body: CancelRequest,
    examples: { ask: {}, force: { force: true } },
    answers: { 200: ['The run.', RUN] },
  })
  @Post('runs/:run_id/cancel')
  cancelRun(call: Call<CancelRequest>) {
    return this.store.cancel(call.tenant, call.runId, call.body, call);
  }

  @Operation({
    summary: 'Change who reaches a run',
    description:
      'For its owner, its creator, or a holder of `runs:all`. It also drops the guests of closed pauses.',
    needs: 'runs:write',
    body: AccessRequest,
    examples: { share: { owner_id: 'customer-17', shared_with: ['group:support'] } },
    answers: { 200: ['The run.', RUN] },
  })
  @Put('runs/:run_id/access')
  setAccess({ tenant, runId, body, actor }: Call<AccessRequest>) {
    return this.store.setAccess(tenant, runId, body, {
      onlyIfHeldBy: actor.scopes.includes('runs:all') ? undefined : actor.subject,
    });
  }

  @Operation({
    summary: 'Erase a run',
    description: 'Its events and pauses go too, and its feeds end.',
    needs: 'runs:erase',
    answers: { 204: ['Erased.'] },
  })
  @Delete('runs/:run_id')
  eraseRun({ tenant, runId }: Call) {
    return this.store.eraseRun(tenant, runId);
  }
}
