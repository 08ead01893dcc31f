import { JsonText, type JsonObject } from '../../domain/json.js';
import { MIB } from '../../domain/limits.js';
import type { LoggedEvent } from '../../events/rules/stored-events.js';
import type { AnsweredCall } from '../../pauses/rules/stored-pause.js';
import type { ClaimedCall } from '../../wire.js';

export const TOOL_EVENTS = ['tool.started', 'tool.completed'];

/** How much of their recorded results the calls of one claim bring with them. */
const RECORDED_CHARS = 4 * MIB;

/** How far each answered call has got, from the tool events after its pause, in their order. */
export class Progress {
  /** In the order of the pause. */
  readonly calls: ClaimedCall[] = [];
  private readonly open = new Map<string | null, { call: ClaimedCall; since: number }>();
  private room = RECORDED_CHARS;

  constructor(answered: AnsweredCall[]) {
    for (const { since, ...rest } of answered) {
      const call = { ...rest, progress: 'not_started' as const };
      delete call.typed_params;
      this.calls.push(call);
      this.open.set(call.id, { call, since });
    }
  }

  get isComplete(): boolean {
    return this.open.size === 0;
  }

  /** The first completion counts, because a model may use the id again for another call. */
  note({ event_type, correlation_id, sequence_index, json }: LoggedEvent): void {
    const { call, since = Infinity } = this.open.get(correlation_id) ?? {};
    if (!call || sequence_index < since) return;
    call.progress = event_type === 'tool.completed' ? 'completed' : 'started';
    if (call.progress === 'started') return;
    this.open.delete(correlation_id);
    if (json.length > this.room) return;
    this.room -= json.length;
    call.recorded = new JsonText(json) as unknown as JsonObject;
  }
}
