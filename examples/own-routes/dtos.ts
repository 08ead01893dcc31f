import { IsBoolean, IsUUID } from 'class-validator';
import type { EventView, PendingPause } from 'runfeed';

export class DecisionDto {
  @IsUUID() reviewId!: string;
  @IsBoolean() approve!: boolean;
}

export const toStep = (view: EventView) => ({
  step: view.sequence_index,
  what: view.event_type,
  details: view.data,
});

export const toReview = (pause: PendingPause) => ({
  reviewId: pause.pause_id,
  actions: pause.pending_tool_calls.map(({ name, params }) => ({ name, params })),
});
