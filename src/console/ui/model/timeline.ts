/** Folds a run's events into what a person reads. */
import { isJsonObject, PAUSE_KINDS, USAGE_FIGURES } from 'runfeed/client';
import type { EventView, PauseOutcome, Usage } from 'runfeed/client';
import { numberOf, outcomeIn, textOf, withEvent } from './entries.js';
import type { Entry, PauseEntry, ToolEntry } from './entries.js';
import { msBetween } from './format.js';
import { Messages } from './messages.js';

/** How many calls under one id are looked through for a result's own. */
const RIVAL_CALLS = 100;

/** Entries change in place, so an event costs the same however long the run is. */
export class Timeline {
  readonly entries: Entry[] = [];
  readonly totals = { modelCalls: 0, toolCalls: 0 };
  /** A figure is absent until an event has shown it. */
  readonly usage: Usage = {};
  longestToolMs = 0;
  lastIndex = -1;
  private readonly messages = new Messages(this.entries);
  private readonly openTools = new Map<string, ToolEntry[]>();
  private openPause: PauseEntry | undefined;

  add(event: EventView): void {
    this.lastIndex = event.sequence_index;
    switch (event.event_type) {
      case 'message.delta':
        this.messages.addDelta(event);
        return;
      case 'message.completed':
        this.messages.complete(event);
        return;
      case 'message.discarded':
        if (this.messages.discard(event)) return;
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

  private addReasoning(event: EventView): void {
    const [last, text] = [this.entries.at(-1), textOf(event.data.text) ?? ''];
    if (last?.type === 'reasoning') last.text += text;
    else this.push({ type: 'reasoning', events: [event], text });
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
    const started = this.takeStarted(event);
    const tool = started ?? this.addTool(event);
    tool.events = withEvent(tool, event);
    tool.open = false;
    tool.failed = event.data.success === false;
    tool.durationMs = numberOf(event.data.duration_ms) ?? (started && elapsedMs(started, event));
    this.longestToolMs = Math.max(this.longestToolMs, tool.durationMs ?? 0);
  }

  /** Calls may share an id, as some providers number them afresh in each turn. Then the tool's name tells them apart. */
  private takeStarted(event: EventView): ToolEntry | undefined {
    const waiting = this.openTools.get(toolKey(event)) ?? [];
    const [name, oldest] = [textOf(event.data.tool_name), waiting.slice(0, RIVAL_CALLS)];
    const namesakes = oldest.filter((tool) => tool.name === name);
    const rivals = namesakes.length > 0 ? namesakes : oldest;
    if (rivals.length > 1) for (const tool of rivals) tool.isPairedByOrder = true;
    const [started] = rivals;
    if (started) waiting.splice(waiting.indexOf(started), 1);
    if (waiting.length === 0) this.openTools.delete(toolKey(event));
    return started;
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
    this.openPause.endedAt = event.created_at;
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
    for (const entry of [...this.messages.abandon(), ...[...this.openTools.values()].flat()])
      Object.assign(entry, { open: false, interrupted });
    this.openTools.clear();
  }
}

/** A call with no correlation id is paired by its tool's name, oldest first. */
function toolKey({ correlation_id, data }: EventView): string {
  return correlation_id === null ? `name ${textOf(data.tool_name) ?? ''}` : `id ${correlation_id}`;
}

function elapsedMs({ events: [first] }: Entry, event: EventView): number {
  return msBetween(first.created_at, event.created_at);
}
