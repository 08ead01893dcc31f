import { Get, Post } from '@nestjs/common';
import { AppendRequest, EventsQuery } from '../domain/arguments/events.js';
import type { Call } from '../http/call.js';
import { Operation, RunfeedController } from '../http/operation.js';
import { APPENDED, EVENT_PAGE } from '../http/schemas.js';
import { RunStore } from '../store/run-store.js';

@RunfeedController('Events')
export class EventsController {
  constructor(private readonly store: RunStore) {}

  @Operation({
    summary: 'Append events',
    description: 'All are stored, or none. The answer comes once they are on disk.',
    needs: 'runs:write',
    idempotent: true,
    fenced: true,
    body: AppendRequest,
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
    answers: { 201: ['Where the events stand in the log.', APPENDED] },
    errors: ['run_not_running', 'run_finished'],
  })
  @Post('runs/:run_id/events')
  appendEvents(call: Call<AppendRequest>) {
    return this.store.append(call.tenant, call.runId, call.body, call);
  }

  @Operation({
    summary: 'Read history',
    description: 'Each event shows only the fields that the allowlist names. Read on until a page is empty.',
    needs: 'runs:read',
    query: EventsQuery,
    answers: { 200: ['Views in order. Pass `next_cursor` as `after_sequence_index`.', EVENT_PAGE] },
    errors: ['cursor_ahead'],
  })
  @Get('runs/:run_id/events')
  listEvents(call: Call<never, EventsQuery>) {
    return this.store.getEventViews(call.tenant, call.runId, call.query, call);
  }
}
