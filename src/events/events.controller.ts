import { Body, Get, Headers, Param, Post, Query, Res } from '@nestjs/common';
import type { Response } from 'express';
import { Caller, CurrentCaller } from '../access/caller.js';
import { CarriesHeartbeats } from '../access/tenant.guard.js';
import { EXAMPLE_ID } from '../http/document-operation.js';
import { Operation, RunfeedController, RunOperation } from '../http/operation.js';
import { toProblem } from '../http/problem.js';
import { sendJson } from '../http/respond.js';
import { RunStore } from '../store/run-store.js';
import {
  Appended,
  AppendManyRequest,
  AppendRequest,
  AppendResults,
  EventsQuery,
  EventViewPage,
} from './events.dto.js';

@RunfeedController('Events')
export class EventsController {
  constructor(private readonly store: RunStore) {}

  @Post('runs/:run_id/events')
  @RunOperation({
    summary: 'Append events',
    description: 'All are stored, or none. The answer comes once they are on disk.',
    scope: 'runs:write',
    examples: {
      'text and a tool call': {
        events: [
          { event_type: 'message.delta', data: { message_id: 'm1', text: 'Let me look at that order.' } },
          {
            event_type: 'tool.started',
            correlation_id: 'call-0',
            data: { tool_name: 'find_order', target: 'server', params: { order: 'A-1042' } },
          },
        ],
      },
    },
    responses: { 201: ['Where the events stand in the log.', Appended] },
    errors: ['run_not_running', 'run_finished'],
  })
  async appendEvents(
    @CurrentCaller() caller: Caller,
    @Param('run_id') runId: string,
    @Body() body: AppendRequest,
    @Res() response: Response,
    @Headers('Idempotency-Key') idempotencyKey?: string,
    @Headers('Runfeed-Claim') claimId?: string,
  ) {
    const options = { actor: caller.principal, idempotencyKey, claimId };
    // Returning it would go through an interceptor, which this route is too busy for.
    sendJson(response, 201, await this.store.append(caller.tenant, runId, body, options));
  }

  @Post('appends')
  @CarriesHeartbeats()
  @Operation({
    summary: 'Append to many runs',
    description:
      'For a worker that holds many runs. Each entry is checked, stored and answered by itself, and its `batch` number makes a retry safe.',
    scope: 'runs:write',
    examples: {
      'a token and a heartbeat': {
        appends: [
          {
            run_id: EXAMPLE_ID,
            claim_id: EXAMPLE_ID,
            batch: 1,
            events: [{ event_type: 'message.delta', data: { text: 'Hi' } }],
          },
          { run_id: EXAMPLE_ID, claim_id: EXAMPLE_ID },
        ],
      },
    },
    responses: { 200: ['A result for each entry, once those that succeeded are on disk.', AppendResults] },
  })
  async appendMany(
    @CurrentCaller() caller: Caller,
    @Body() body: AppendManyRequest,
    @Res() response: Response,
  ) {
    const settled = await this.store.appendMany(caller.tenant, body, {
      actor: caller.principal,
      reach: caller.reach,
    });
    const results = settled.map((each) =>
      each.status === 'fulfilled' ? each.value : { problem: toProblem(each.reason, response) },
    );
    sendJson(response, 200, { results } satisfies AppendResults);
  }

  @Get('runs/:run_id/events')
  @RunOperation({
    summary: 'Read history',
    description:
      'Each event shows only the fields that the allowlist names. Read on while `has_more` is true: with `event_type`, a page can be empty before the end.',
    scope: 'runs:read',
    responses: {
      200: ['Views in order. Pass `next_cursor` as `after_sequence_index`.', EventViewPage],
    },
    errors: ['cursor_ahead'],
  })
  listEvents(@CurrentCaller() caller: Caller, @Param('run_id') runId: string, @Query() query: EventsQuery) {
    return this.store.getEventViews(caller.tenant, runId, query, { audience: caller.audience, asText: true });
  }
}
