import { Req, Sse } from '@nestjs/common';
import type { Request } from 'express';
import { ActivityQuery, LiveQuery } from '../domain/arguments/events.js';
import { sequenceIndex } from '../domain/arguments/rules.js';
import { Guarded, RunfeedController } from '../http/operation.js';
import { TEXT } from '../http/schemas.js';
import { activityCursor } from './activity-cursor.js';
import { ActivityFeedGuard, RunFeedGuard } from './admission.guards.js';
import { liveStream } from './live-response.js';

const ENDING =
  'The last frame is `event: end` with `{reason, cursor}`. After any reason but `terminal`, connect again with `Last-Event-ID`.';

/** The guards admit the follower, resume it from `Last-Event-ID` and arm its deadline, all before any header is sent. */
@RunfeedController('Live feeds')
export class FeedController {
  @Guarded(
    {
      summary: 'Follow a run',
      description: `Its history after the cursor, then each event as it happens. ${ENDING}`,
      needs: 'runs:read',
      query: LiveQuery,
      lastEventId: sequenceIndex,
      answers: {
        200: ['Frames of `id: <sequence_index>` and `data: <EventView>`.', TEXT, 'text/event-stream'],
        204: ['The run has finished, and nothing follows the cursor.'],
      },
      errors: ['cursor_ahead', 'feed_full'],
    },
    RunFeedGuard,
  )
  @Sse('runs/:run_id/live')
  followRun(@Req() request: Request) {
    return liveStream(request);
  }

  @Guarded(
    {
      summary: 'Follow every run that you reach',
      description: `Lifecycle events only. It opens with \`event: ready\`; list runs after that, and you miss nothing. ${ENDING}`,
      needs: 'runs:read',
      query: ActivityQuery,
      lastEventId: activityCursor,
      answers: {
        200: [
          'Frames of `id: <cursor>` and `data: {event_type, sequence_index, run, pause, can_answer}`.',
          TEXT,
          'text/event-stream',
        ],
      },
      errors: ['cursor_ahead', 'feed_full'],
    },
    ActivityFeedGuard,
  )
  @Sse('live')
  followAll(@Req() request: Request) {
    return liveStream(request);
  }
}
