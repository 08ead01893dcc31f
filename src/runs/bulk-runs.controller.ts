import { Body, Post, Req } from '@nestjs/common';
import type { Request } from 'express';
import { AccessRecheck } from '../access/access-recheck.js';
import { Caller, CurrentCaller } from '../access/caller.js';
import { isJsonObject } from '../domain/json.js';
import { resultsOf } from '../http/bulk.dto.js';
import { answerEach, answerFirst } from '../http/bulk.js';
import { EXAMPLE_ID } from '../http/document-operation.js';
import { Operation, RunfeedController } from '../http/operation.js';
import { RunStore } from '../store/run-store.js';
import { checked, checkedId, checkedName, refusal } from '../validation/check.js';
import {
  BulkFinishesRequest,
  BulkResultsRequest,
  BulkStartsRequest,
  type RunFinish,
} from './bulk-runs.dto.js';
import { RESULT_SCOPES, waitForResult } from './requester.js';
import { CreateRunRequest, FinishRequest, ResultQuery, Run, RunResult } from './runs.dto.js';

/** For services and workers that have many runs under way. Each entry is judged as its own route would judge it. */
@RunfeedController('Bulk')
export class BulkRunsController {
  constructor(
    private readonly store: RunStore,
    private readonly recheck: AccessRecheck,
  ) {}

  @Post('bulk/starts')
  @Operation({
    summary: 'Queue many runs',
    description: 'Give each a `request_id`, and the request is safe to repeat.',
    scope: ['runs:write', 'runs:start'],
    examples: {
      two: {
        starts: [
          {
            agent_name: 'billing',
            tenant_id: 'acme',
            queued: true,
            request_id: 'ticket-881',
            input: 'Refund order A-1042',
          },
          {
            agent_name: 'billing',
            tenant_id: 'acme',
            queued: true,
            request_id: 'ticket-882',
            input: 'Refund order A-1043',
          },
        ],
      },
    },
    responses: { 200: ['The run or a problem, for each entry.', resultsOf(Run)] },
  })
  startMany(@CurrentCaller() caller: Caller, @Body() body: BulkStartsRequest, @Req() request: Request) {
    const options = { actor: caller.principal, reach: caller.reach };
    const start = async (entry: unknown) => {
      const run = checked(CreateRunRequest, entry);
      if (!run.queued) throw refusal('queued', 'true here. Start a run of your own with POST /runs');
      return (await this.store.createRun(caller.tenant, run, options)).run;
    };
    return answerEach(request, body.starts, start);
  }

  @Post('bulk/finishes')
  @Operation({
    summary: 'Finish many runs',
    description: 'Give each an `idempotency_key`, and the request is safe to repeat.',
    scope: 'runs:write',
    examples: {
      one: {
        finishes: [{ run_id: EXAMPLE_ID, claim_id: EXAMPLE_ID, status: 'success', output: 'Refunded' }],
      },
    },
    responses: { 200: ['The finished run or a problem, for each entry.', resultsOf(Run)] },
  })
  finishMany(@CurrentCaller() caller: Caller, @Body() body: BulkFinishesRequest, @Req() request: Request) {
    const finish = async (entry: RunFinish) => {
      if (!isJsonObject(entry)) throw refusal('Each of finishes', 'a JSON object');
      const { run_id, claim_id, idempotency_key, ...rest } = entry;
      const [claimId, ending] = [checkedId(claim_id, 'claim_id'), checked(FinishRequest, rest)];
      const idempotencyKey =
        idempotency_key == null ? undefined : checkedName(idempotency_key, 'idempotency_key');
      const { principal: actor } = await caller.onRun(run_id);
      return this.store.finish(caller.tenant, run_id, ending, { actor, claimId, idempotencyKey });
    };
    return answerEach(request, body.finishes, finish);
  }

  @Post('bulk/results')
  @Operation({
    summary: 'Wait for the results of many runs',
    description: 'It answers as soon as any of them has ended. Ask again for the others.',
    scope: RESULT_SCOPES,
    examples: { one: { run_ids: [EXAMPLE_ID], wait_s: 1 } },
    responses: {
      200: ['For each run: how it ended, a problem, or neither.', resultsOf(RunResult)],
      204: ['None has ended yet.'],
    },
  })
  awaitMany(@CurrentCaller() caller: Caller, @Body() body: BulkResultsRequest, @Req() request: Request) {
    const query = checked(ResultQuery, { wait_s: body.wait_s });
    const wait = (runId: string, signal: AbortSignal) =>
      waitForResult(this.store, () => caller.onRun(runId), query, signal);
    return this.recheck.whilePresent(caller, request, (signal) =>
      answerFirst(request, body.run_ids, wait, signal),
    );
  }
}
