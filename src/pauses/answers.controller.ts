import { Body, Headers, Param, Post } from '@nestjs/common';
import { Caller, CurrentCaller } from '../access/caller.js';
import { KIND_RULES, type AnswerForm } from '../domain/pause-kinds.js';
import { EXAMPLE_ID } from '../http/document-operation.js';
import { RunfeedController, RunOperation, type OperationSpec } from '../http/operation.js';
import { Run } from '../runs/runs.dto.js';
import { RunStore } from '../store/run-store.js';
import { PAUSE_KINDS, type ErrorCode } from '../wire.js';
import { ApprovalRequest, InputRequest, ResumeRequest, ToolResultsRequest } from './answers.dto.js';
import { SCOPE_TO_ANSWER } from './rules/stored-pause.js';

const expected_pause_id = EXAMPLE_ID;

function answering(form: AnswerForm, ...errors: ErrorCode[]): Omit<OperationSpec, 'summary'> {
  const kinds = PAUSE_KINDS.filter((kind) => KIND_RULES[kind].answeredAs === form);
  return {
    description: `Answers a pause of the kind \`${kinds.join('` or `')}\`. Set \`expected_pause_id\` to the \`pause_id\` of the pending pause.`,
    scope: SCOPE_TO_ANSWER[form],
    responses: { 200: ['The run, now queued for a worker.', Run] },
    errors: ['pause_id_required', 'pause_mismatch', ...errors],
  };
}

@RunfeedController('Answers')
export class AnswersController {
  constructor(private readonly store: RunStore) {}

  @Post('runs/:run_id/approval')
  @RunOperation({
    summary: 'Approve or reject',
    ...answering('approval', 'not_an_approver', 'already_answered', 'args_hidden'),
    responses: { 200: ['The run: queued for a worker, or still waiting if more people must answer.', Run] },
    examples: {
      approve: { expected_pause_id, approved: true },
      reject: { expected_pause_id, approved: false, reason: 'Already refunded' },
      'approve with an edit': {
        expected_pause_id,
        decisions: [{ call_id: 'call-1', approved: true, params: { order: 'A-1042', amount: 25 } }],
      },
    },
  })
  submitApproval(
    @CurrentCaller() caller: Caller,
    @Param('run_id') runId: string,
    @Body() body: ApprovalRequest,
    @Headers('Idempotency-Key') idempotencyKey?: string,
  ) {
    return this.store.submitApproval(caller.tenant, runId, body, { actor: caller.principal, idempotencyKey });
  }

  @Post('runs/:run_id/input')
  @RunOperation({
    summary: 'Answer a question',
    ...answering('input'),
    examples: {
      answer: { expected_pause_id, text: 'A-1042' },
      'to a schema': { expected_pause_id, value: { amount: 25 } },
    },
  })
  submitInput(
    @CurrentCaller() caller: Caller,
    @Param('run_id') runId: string,
    @Body() body: InputRequest,
    @Headers('Idempotency-Key') idempotencyKey?: string,
  ) {
    return this.store.submitInput(caller.tenant, runId, body, { actor: caller.principal, idempotencyKey });
  }

  @Post('runs/:run_id/tool-results')
  @RunOperation({
    summary: "Report client tools' results",
    ...answering('client_tool', 'args_hidden'),
    examples: {
      success: {
        expected_pause_id,
        results: [{ call_id: 'call-1', success: true, result: { selection: 'A-1042' } }],
      },
    },
  })
  submitToolResults(
    @CurrentCaller() caller: Caller,
    @Param('run_id') runId: string,
    @Body() body: ToolResultsRequest,
    @Headers('Idempotency-Key') idempotencyKey?: string,
  ) {
    return this.store.submitToolResults(caller.tenant, runId, body, {
      actor: caller.principal,
      idempotencyKey,
    });
  }

  @Post('runs/:run_id/resume')
  @RunOperation({
    summary: 'Resume',
    ...answering('paused'),
    examples: { resume: { expected_pause_id } },
  })
  resumeRun(
    @CurrentCaller() caller: Caller,
    @Param('run_id') runId: string,
    @Body() body: ResumeRequest,
    @Headers('Idempotency-Key') idempotencyKey?: string,
  ) {
    return this.store.resume(caller.tenant, runId, body, { actor: caller.principal, idempotencyKey });
  }
}
