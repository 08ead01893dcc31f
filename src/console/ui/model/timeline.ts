/** Folds a run's events into what a person reads. With payloads on, `data` is whatever the worker wrote. */
import { isJsonObject, PAUSE_KINDS, PAUSE_OUTCOMES } from 'runfeed/client';
import type { EventView, Json, PauseKind, PauseOutcome } from 'runfeed/client';
import { msBetween } from './format.js';

interface Base {
  /** The events behind the entry, apart from a message's later deltas. */
  events: [EventView, ...EventView[]];
}

export interface MessageEntry extends Base {
  type: 'message';
  text: string;
  open: boolean;
}

export interface ToolEntry extends Base {
  type: 'tool';
  name: string;
  open: boolean;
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
  answeredBy?: string;
  waitedMs?: number;
}

export type Entry = MessageEntry | ToolEntry | PauseEntry | (Base & { type: 'event' });

export const textOf = (value?: Json) => (typeof value === 'string' ? value : undefined);
export const numberOf = (value?: Json) => (typeof value === 'number' ? value : undefined);

/** Entries change in place, so an event costs the same however long the run is. */
export class Timeline {
  readonly entries: Entry[] = [];
  readonly totals = { inputTokens: 0, outputTokens: 0, costUsd: 0, modelCalls: 0, toolCalls: 0 };
  longestToolMs = 0;
  lastIndex = -1;
  private readonly openMessages = new Map<string | undefined, MessageEntry>();
  private readonly openTools = new Map<string, ToolEntry[]>();
  private openPause: PauseEntry | undefined;

  add(event: EventView): void {
    this.lastIndex = event.sequence_index;
    switch (event.event_type) {
      case 'message.delta':
      case 'message.completed':
        this.addText(event);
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
      case 'run.resumed':
        this.openPause?.events.push(event);
        this.closePause(
          event,
          PAUSE_OUTCOMES.find((each) => each === event.data.outcome),
        );
        return;
      case 'llm.completed':
        this.count(event);
        break;
      case 'run.completed':
      case 'run.error':
      case 'run.cancelled':
        this.end(event);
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
    if (event.event_type === 'message.delta') {
      message.text += text ?? '';
      this.openMessages.set(id, message);
    } else {
      Object.assign(message, { text: text ?? message.text, open: false, events: withEvent(message, event) });
      this.openMessages.delete(id);
    }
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
    this.openPause.answeredBy = textOf(event.data.answered_by);
    this.openPause.waitedMs = elapsedMs(this.openPause, event);
    this.openPause = undefined;
  }

  private count({ data }: EventView): void {
    this.totals.modelCalls++;
    this.totals.inputTokens += numberOf(data.input_tokens) ?? 0;
    this.totals.outputTokens += numberOf(data.output_tokens) ?? 0;
    this.totals.costUsd += numberOf(data.cost_usd) ?? 0;
  }

  private end(event: EventView): void {
    this.closePause(event, 'cancelled');
    for (const entry of [...this.openMessages.values(), ...[...this.openTools.values()].flat()])
      entry.open = false;
  }
}

/** A call with no correlation id is paired by its tool's name, oldest first. */
function toolKey({ correlation_id, data }: EventView): string {
  return correlation_id ?? `name ${textOf(data.tool_name) ?? ''}`;
}

function withEvent({ events }: Base, event: EventView): Base['events'] {
  return events.includes(event) ? events : [...events, event];
}

function elapsedMs({ events: [first] }: Base, event: EventView): number {
  return msBetween(first.created_at, event.created_at);
}
