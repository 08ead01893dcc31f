/** The lines of a timeline. With payloads on, an event's `data` is whatever the worker wrote. */
import { PAUSE_OUTCOMES, type EventView, type Json, type PauseKind, type PauseOutcome } from 'runfeed/client';

interface Base {
  /** The events behind the entry, apart from the later deltas of its text. */
  events: [EventView, ...EventView[]];
}

interface Ongoing extends Base {
  open: boolean;
  /** Its worker left the run before it was finished. */
  interrupted?: boolean;
}

export interface MessageEntry extends Ongoing {
  type: 'message';
  text: string;
  discarded?: boolean;
}

export interface ReasoningEntry extends Base {
  type: 'reasoning';
  /** Empty where the view leaves it out, as it does by default. */
  text: string;
}

export interface ToolEntry extends Ongoing {
  type: 'tool';
  name: string;
  failed?: boolean;
  /** Nothing told it from another call under way, so the two may have each other's results. */
  isPairedByOrder?: boolean;
  durationMs?: number;
}

export interface PauseEntry extends Base {
  type: 'pause';
  pauseId: string;
  /** Undefined where the event's view leaves it out. */
  kind: PauseKind | undefined;
  tools: string[];
  outcome?: PauseOutcome;
  /** Undefined where several people answered, each of whom then has a line of their own. */
  answeredBy?: string;
  hasEarlierAnswers?: boolean;
  endedAt?: string;
  waitedMs?: number;
}

export type Entry = MessageEntry | ReasoningEntry | ToolEntry | PauseEntry | (Base & { type: 'event' });

export const textOf = (value?: Json) => (typeof value === 'string' ? value : undefined);
export const numberOf = (value?: Json) => (typeof value === 'number' ? value : undefined);

export const outcomeIn = ({ outcome }: EventView['data']) => PAUSE_OUTCOMES.find((each) => each === outcome);

export function withEvent({ events }: Entry, event: EventView): Entry['events'] {
  return events.includes(event) ? events : [...events, event];
}
