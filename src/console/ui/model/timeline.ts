/** Folds a run's events into what a person reads. With payloads on, `data` is whatever the worker wrote. */
import { isJsonObject, PAUSE_KINDS, PAUSE_OUTCOMES, USAGE_FIGURES } from 'runfeed/client';
import type { EventView, Json, PauseKind, PauseOutcome, Usage } from 'runfeed/client';
import { msBetween } from './format.js';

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
  waitedMs?: number;
}

export type Entry = MessageEntry | ReasoningEntry | ToolEntry | PauseEntry | (Base & { type: 'event' });

export const textOf = (value?: Json) => (typeof value === 'string' ? value : undefined);
export const numberOf = (value?: Json) => (typeof value === 'number' ? value : undefined);

export const outcomeIn = ({ outcome }: EventView['data']) => PAUSE_OUTCOMES.find((each) => each === outcome);

/** Entries change in place, so an event costs the same however long the run is. */
export class Timeline {
  readonly entries: Entry[] = [];
  readonly totals = { modelCalls: 0, toolCalls: 0 };
  /** A figure is absent until an event has shown it. */
  readonly usage: Usage = {};
  longestToolMs = 0;
  lastIndex = -1;
  private readonly openMessages = new Map<string | undefined, MessageEntry>();
  /** The latest with each id, since a finished one can be discarded too. */
  private readonly namedMessages = new Map<string, MessageEntry>();
  private readonly openTools = new Map<string, ToolEntry[]>();
  private openPause: PauseEntry | undefined;

  add(event: EventView): void {
    this.lastIndex = event.sequence_index;
    switch (event.event_type) {
      case 'message.delta':
      case 'message.completed':
        this.addText(event);
        return;
      case 'message.discarded':
        if (this.discard(event)) return;
        break;
      case 'reasoning.delta':
        this.addReasoning(event);
        return;
      case 'tool.started':
        this.startTool(event);
        return;
      case 'tool.completed':
        this.completeTool(event);
        return;
      case 'run.paused':
        this.pause(event);
        return;
      case 'run.approval_recorded':
        if (this.openPause) this.openPause.hasEarlierAnswers = true;
        break;
      case 'run.resumed': {
        const isLastOfSeveral = this.openPause?.hasEarlierAnswers && textOf(event.data.answered_by);
        this.openPause?.events.push(event);
        this.closePause(event, outcomeIn(event.data));
        if (isLastOfSeveral) break;
        return;
      }
      case 'llm.completed':
        this.count(event);
        break;
      case 'run.released':
      case 'run.requeued':
        this.closeUnfinished(true);
        break;
      case 'run.completed':
      case 'run.error':
      case 'run.cancelled':
        this.closePause(event, 'cancelled');
        this.closeUnfinished(false);
    }
    this.push({ type: 'event', events: [event] });
  }

  private push<Added extends Entry>(entry: Added): Added {
    this.entries.push(entry);
    return entry;
  }

  private addText(event: EventView): void {
    const id = textOf(event.data.message_id);
    const text = textOf(event.data.text);
    // Text with no id continues a message only if nothing came between.
    if (id === undefined) this.closeUnnamedMessage();
    const message =
      this.openMessages.get(id) ??
      this.push<MessageEntry>({ type: 'message', events: [event], text: '', open: true });
    if (id !== undefined) this.namedMessages.set(id, message);
    if (event.event_type === 'message.delta') {
      message.text += text ?? '';
      this.openMessages.set(id, message);
    } else {
      Object.assign(message, { text: text ?? message.text, open: false, events: withEvent(message, event) });
      this.openMessages.delete(id);
    }
  }

  /** Whether there was such a message. Its entry stays, so that the rows below keep their places. */
  private discard(event: EventView): boolean {
    const id = textOf(event.data.message_id);
    const message = id === undefined ? this.openMessages.get(id) : this.namedMessages.get(id);
    if (!message) return false;
    Object.assign(message, { text: '', open: false, discarded: true, events: withEvent(message, event) });
    this.openMessages.delete(id);
    return true;
  }

  private addReasoning(event: EventView): void {
    const [last, text] = [this.entries.at(-1), textOf(event.data.text) ?? ''];
    if (last?.type === 'reasoning') last.text += text;
    else this.push({ type: 'reasoning', events: [event], text });
  }

  private closeUnnamedMessage(): void {
    const message = this.openMessages.get(undefined);
    if (!message || message === this.entries.at(-1)) return;
    message.open = false;
    this.openMessages.delete(undefined);
  }

  private addTool(event: EventView): ToolEntry {
    this.totals.toolCalls++;
    return this.push({
      type: 'tool',
      events: [event],
      name: textOf(event.data.tool_name) ?? 'tool',
      open: true,
    });
  }

  private startTool(event: EventView): void {
    const waiting = this.openTools.get(toolKey(event)) ?? [];
    waiting.push(this.addTool(event));
    this.openTools.set(toolKey(event), waiting);
  }

  private completeTool(event: EventView): void {
    const waiting = this.openTools.get(toolKey(event));
    const started = waiting?.shift();
    if (waiting?.length === 0) this.openTools.delete(toolKey(event));
    const tool = started ?? this.addTool(event);
    tool.events = withEvent(tool, event);
    tool.open = false;
    tool.failed = event.data.success === false;
    tool.durationMs = numberOf(event.data.duration_ms) ?? (started && elapsedMs(started, event));
    this.longestToolMs = Math.max(this.longestToolMs, tool.durationMs ?? 0);
  }

  private pause(event: EventView): void {
    const { pause_id, kind, pending_tool_calls } = event.data;
    const calls = Array.isArray(pending_tool_calls) ? pending_tool_calls.filter(isJsonObject) : [];
    this.openPause = this.push<PauseEntry>({
      type: 'pause',
      events: [event],
      pauseId: textOf(pause_id) ?? '',
      kind: PAUSE_KINDS.find((each) => each === kind),
      tools: calls.flatMap((call) => textOf(call.name) ?? []),
    });
  }

  private closePause(event: EventView, outcome: PauseOutcome | undefined): void {
    if (!this.openPause) return;
    this.openPause.outcome = outcome;
    if (!this.openPause.hasEarlierAnswers) this.openPause.answeredBy = textOf(event.data.answered_by);
    this.openPause.waitedMs = elapsedMs(this.openPause, event);
    this.openPause = undefined;
  }

  private count({ data }: EventView): void {
    this.totals.modelCalls++;
    for (const figure of USAGE_FIGURES) {
      const amount = numberOf(data[figure]);
      if (amount !== undefined) this.usage[figure] = (this.usage[figure] ?? 0) + amount;
    }
  }

  /** They are forgotten too, since the next worker may use the same ids. */
  private closeUnfinished(interrupted: boolean): void {
    this.closeUnnamedMessage();
    for (const entry of [...this.openMessages.values(), ...[...this.openTools.values()].flat()])
      Object.assign(entry, { open: false, interrupted });
    this.openMessages.clear();
    this.openTools.clear();
  }
}

/** A call with no correlation id is paired by its tool's name, oldest first. */
function toolKey({ correlation_id, data }: EventView): string {
  return correlation_id === null ? `name ${textOf(data.tool_name) ?? ''}` : `id ${correlation_id}`;
}

function withEvent({ events }: Base, event: EventView): Base['events'] {
  return events.includes(event) ? events : [...events, event];
}

function elapsedMs({ events: [first] }: Base, event: EventView): number {
  return msBetween(first.created_at, event.created_at);
}
