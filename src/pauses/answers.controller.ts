import { Post } from '@nestjs/common';
import {
  ApprovalRequest,
  InputRequest,
  ResumeRequest,
  ToolResultsRequest,
} from '../domain/arguments/answers.js';
import { SCOPE_TO_ANSWER } from '../domain/pauses.js';
import type { ErrorCode, PauseKind } from '../domain/wire.js';
import type { Call } from '../http/call.js';
import { EXAMPLE_ID } from '../http/document-operation.js';
import type { OperationSpec } from '../http/operation-spec.js';
import { Operation, RunfeedController } from '../http/operation.js';
import { RUN } from '../http/schemas.js';
import { RunStore } from '../store/run-store.js';

const expected_pause_id = EXAMPLE_ID;

function answering(kind: PauseKind, ...errors: ErrorCode[]): Omit<OperationSpec, 'summary'> {
  return {
    description: `Answers a pause of the kind \`${kind}\`. Set \`expected_pause_id\` to the \`pause_id\` of the pending pause.`,
    needs: SCOPE_TO_ANSWER[kind],
    idempotent: true,
    answers: { 200: ['The run, now queued for a worker.', RUN] },
    errors: ['pause_id_required', 'pause_mismatch', ...errors],
  };
}

@RunfeedController('Answers')
export class AnswersController {
  constructor(private readonly store: RunStore) {}

  @Operation({
    summary: 'Approve or reject',
    ...answering('approval', 'not_an_approver', 'args_hidden'),
    body: ApprovalRequest,
    examples: {
      approve: { expected_pause_id, approved: true },
      reject: { expected_pause_id, approved: false, reason: 'Already refunded' },
      'approve with an edit': {
        expected_pause_id,
        decisions: [{ call_id: 'call-1', approved: true, params: { order: 'A-1042', amount: 25 } }],
      },
    },
  })
  @Post('runs/:run_id/approval')
  submitApproval(call: Call<ApprovalRequest>) {
    return this.store.submitApproval(call.tenant, call.runId, call.body, call);
  }

  @Operation({
    summary: 'Answer a question',
    ...answering('input'),
    body: InputRequest,
    examples: { answer: { expected_pause_id, text: 'A-1042' } },
  })
  @Post('runs/:run_id/input')
  submitInput(call: Call<InputRequest>) {
    return this.store.submitInput(call.tenant, call.runId, call.body, call);
  }

  @Operation({
    summary: "Report client tools' results",
    ...answering('client_tool', 'args_hidden'),
    body: ToolResultsRequest,
    examples: {
      success: {
        expected_pause_id,
        results: [{ call_id: 'call-1', success: true, result: { selection: 'A-1042' } }],
      },
    },
  })
  @Post('runs/:run_id/tool-results')
  submitToolResults(call: Call<ToolResultsRequest>) {
    return this.store.submitToolResults(call.tenant, call.runId, call.body, call);
  }

  @Operation({
    summary: 'Resume',
    ...answering('paused'),
    body: ResumeRequest,
    examples: { resume: { expected_pause_id } },
  })
  @Post('runs/:run_id/resume')
  resumeRun(call: Call<ResumeRequest>) {
    return this.store.resume(call.tenant, call.runId, call.body, call);
  }
}
