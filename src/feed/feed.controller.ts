import { Req, Sse } from '@nestjs/common';
import type { Request } from 'express';
import { Operation, RunfeedController, RunOperation } from '../http/operation.js';
import { ActivityFeedGuard, RunFeedGuard } from './admission.guards.js';
import { ActivityQuery, LiveQuery } from './feed.dto.js';
import { LAST_ACTIVITY, LAST_RUN_EVENT } from './sse/last-event-id.js';
import { liveStream } from './sse/live-response.js';

const ENDING =
  'The last frame is `event: end` with `{reason, cursor}`. After any reason but `terminal`, connect again with `Last-Event-ID`.';

/** The guards admit the follower, resume it from `Last-Event-ID` and arm its deadline, all before any header is sent. */
@RunfeedController('Live feeds')
export class FeedController {
  @Sse('runs/:run_id/live')
  @RunOperation({
    summary: 'Follow a run',
    description: `Its history after the cursor, then each event as it happens. ${ENDING}`,
    scope: 'runs:read',
    guards: [RunFeedGuard],
    takes: { query: LiveQuery, headers: [LAST_RUN_EVENT] },
    produces: 'text/event-stream',
    responses: {
      200: ['Frames of `id: <sequence_index>` and `data: <EventView>`.'],
      204: ['The run has finished, and nothing follows the cursor.'],
    },
    errors: ['cursor_ahead', 'feed_full'],
  })
  followRun(@Req() request: Request) {
    return liveStream(request);
  }

  @Sse('live')
  @Operation({
    summary: 'Follow every run that you reach',
    description: `Lifecycle events, changes of access or labels, and removals. It opens with \`event: ready\`; list runs after that, and you miss nothing. ${ENDING}`,
    scope: 'runs:read',
    guards: [ActivityFeedGuard],
    takes: { query: ActivityQuery, headers: [LAST_ACTIVITY] },
    produces: 'text/event-stream',
    responses: {
      200: [
        'Frames of `id: <cursor>` and `data: {event_type, sequence_index, run, pause, can_answer}`. ' +
          "`event: changed` has the same data, after a run's access or labels change. " +
          '`event: removed` has `{run: {run_id}}`, for a run that you reached and that was erased or taken from you.',
      ],
    },
    errors: ['cursor_ahead', 'feed_full'],
  })
  followAll(@Req() request: Request) {
    return liveStream(request);
  }
}
