import { LIMITS } from '../domain/limits.js';
import type { EndReason } from '../domain/vocabulary.js';
import type { PendingPause } from '../pauses/pauses.dto.js';
import type { Run } from '../runs/runs.dto.js';
import { IsCursorIndex, IsNumberBetween, IsPayloadsFlag, Optional } from '../validation/decorators.js';

export class ActivityQuery {
  @Optional({
    description:
      'End the feed after this long, up to the configured limit. Swagger UI shows nothing until a feed ends.',
    example: 3,
  })
  @IsNumberBetween(0.1, LIMITS.feedDurationS)
  max_duration_s?: number;
}

export class LiveQuery extends ActivityQuery {
  @IsCursorIndex() after_sequence_index?: number;
  @IsPayloadsFlag() include_payloads?: boolean;
}

/**
 * One lifecycle event on `GET /live`. `run` and `pause` are as they stand at delivery. In a `changed` frame, the type is
 * `run.changed` and the index is the run's last.
 */
export interface Activity {
  event_type: string;
  sequence_index: number;
  run: Run;
  pause: PendingPause | null;
  /** Whether the caller may answer `pause`. */
  can_answer: boolean;
}

/** The data of a `removed` frame on `GET /live`: the run was erased, or taken from the caller. */
export interface Removal {
  run: Pick<Run, 'run_id'>;
}

/** The data of the `end` frame. The cursor is a sequence index on a run's feed, and opaque text on `GET /live`. */
export interface FeedEnd<Cursor = number> {
  reason: EndReason;
  cursor: Cursor | null;
}
