/**
 * Joins a run's text into messages. A view drops a `message_id` that is not a plain id, and a worker may send none, so
 * text without one is matched by what it says. Where that fails both texts are shown, and neither is lost.
 */
import { stringifyJson, type EventView } from 'runfeed/client';
import { textOf, withEvent, type Entry, type MessageEntry } from './entries.js';

/** How many stretches of text with no id wait for a `message.completed`, so that matching one stays cheap. */
const UNNAMED_KEPT = 20;

/** Text with no id that came with nothing between. */
interface Stretch {
  message: MessageEntry;
  deltas: string[];
}

export class Messages {
  private readonly open = new Map<string, MessageEntry>();
  /** The latest with each id, since a finished one can be discarded too. */
  private readonly named = new Map<string, MessageEntry>();
  private unnamed: Stretch[] = [];

  constructor(private readonly entries: Entry[]) {}

  addDelta(event: EventView): void {
    const [id, text] = [idOf(event), textOf(event.data.text) ?? ''];
    if (id === undefined) {
      const last = this.unnamed.at(-1);
      const stretch = last && last.message === this.entries.at(-1) ? last : this.beginStretch(event);
      stretch.deltas.push(text);
      stretch.message.text += text;
      return;
    }
    const message = this.open.get(id) ?? this.begin(event);
    message.text += text;
    this.open.set(id, message);
    this.named.set(id, message);
  }

  complete(event: EventView): void {
    const [id, text] = [idOf(event), textOf(event.data.text)];
    const openId = id ?? (this.unnamed.length === 0 ? this.openIdFor(text) : undefined);
    let message = openId === undefined ? undefined : this.open.get(openId);
    if (message) message.text = text ?? message.text;
    else message = this.completeUnnamed(event, text) ?? this.begin(event, text);
    Object.assign(message, { open: false, events: withEvent(message, event) });
    if (openId !== undefined) this.open.delete(openId);
    if (id !== undefined) this.named.set(id, message);
  }

  /** Whether there was such a message. Its entry stays, so that the rows below keep their places. */
  discard(event: EventView): boolean {
    const id = idOf(event);
    const message = id === undefined ? this.unnamed.pop()?.message : this.named.get(id);
    if (!message) return false;
    Object.assign(message, { text: '', open: false, discarded: true, events: withEvent(message, event) });
    if (id !== undefined) this.open.delete(id);
    return true;
  }

  /** Gives those that their worker was still writing. They are forgotten, since the next may use the same ids. */
  abandon(): MessageEntry[] {
    const unfinished = [...this.open.values()];
    const last = this.unnamed.at(-1)?.message;
    if (last) last.open = false;
    if (last && last === this.entries.at(-1)) unfinished.push(last);
    this.open.clear();
    this.unnamed = [];
    return unfinished;
  }

  private begin(event: EventView, text = ''): MessageEntry {
    const message: MessageEntry = { type: 'message', events: [event], text, open: true };
    this.entries.push(message);
    return message;
  }

  private beginStretch(event: EventView): Stretch {
    const last = this.unnamed.at(-1);
    if (last) last.message.open = false;
    const stretch = { message: this.begin(event), deltas: [] };
    this.unnamed = [...this.unnamed.slice(1 - UNNAMED_KEPT), stretch];
    return stretch;
  }

  private openIdFor(text: string | undefined): string | undefined {
    return this.open
      .entries()
      .take(UNNAMED_KEPT)
      .find(([, message]) => text === undefined || restOf(text, message.text) !== undefined)?.[0];
  }

  /** Finds the text among those with no id, and gives the entry in which it ends. */
  private completeUnnamed(event: EventView, text: string | undefined): MessageEntry | undefined {
    if (text === undefined) return idOf(event) === undefined ? this.unnamed.pop()?.message : undefined;
    return this.completeLatest(event, text) ?? this.completeStretches(text) ?? this.takeOut(event, text);
  }

  /** The usual case: it is what was streamed last. What came before it in its stretch was another message. */
  private completeLatest(event: EventView, text: string): MessageEntry | undefined {
    const last = this.unnamed.at(-1)?.message;
    if (!last || text === '') return undefined;
    let unmatched = text;
    const first = this.unnamed.findLastIndex(({ message }) => {
      const isCovered = message.text.length < unmatched.length && unmatched.endsWith(message.text);
      if (isCovered) unmatched = unmatched.slice(0, unmatched.length - message.text.length);
      return !isCovered;
    });
    if (!this.unnamed[first]?.message.text.endsWith(unmatched)) return undefined;
    const [{ deltas }] = this.unnamed.splice(first) as [Stretch];
    if (last.text.length <= text.length || last !== this.entries.at(-1)) return last;
    Object.assign(last, { text: last.text.slice(0, -text.length), open: false });
    let chars = 0;
    this.unnamed.push({
      message: last,
      deltas: deltas.filter((delta) => (chars += delta.length) <= last.text.length),
    });
    return this.begin(event, text);
  }

  /** Finds the stretches with which the text begins. Each keeps its place and its part, and the last gets the rest. */
  private completeStretches(text: string): MessageEntry | undefined {
    let best: { first: number; last: number; rest: string; message: MessageEntry } | undefined;
    for (const first of this.unnamed.keys()) {
      let streamed = '';
      for (const [offset, { message }] of this.unnamed.slice(first).entries()) {
        const rest = restOf(text, (streamed += message.text));
        if (rest === undefined) break;
        if (!best || rest.length <= best.rest.length) best = { first, last: first + offset, rest, message };
      }
    }
    if (!best) return undefined;
    this.unnamed.splice(best.first, best.last - best.first + 1);
    best.message.text += best.rest;
    return best.message;
  }

  /** Messages that were streamed together share a stretch. The others' deltas move to an entry of their own. */
  private takeOut(event: EventView, text: string): MessageEntry | undefined {
    const stretch = this.unnamed.at(-1);
    if (!stretch || !this.entries.slice(-UNNAMED_KEPT).includes(stretch.message)) return undefined;
    let spelled = 0;
    const others = stretch.deltas.filter((delta) => {
      const isOwn = text.startsWith(delta, spelled);
      if (isOwn) spelled += delta.length;
      return !isOwn;
    });
    const isSpelled = spelled > 0 && spelled === text.length;
    if (!isSpelled && !isShuffled(text, stretch.message.text)) return undefined;
    this.unnamed.pop();
    stretch.message.text = text;
    if (isSpelled) this.unnamed.push({ message: this.begin(event, others.join('')), deltas: others });
    return stretch.message;
  }
}

/** With payloads on, an id is any JSON that the worker wrote. */
function idOf({ data: { message_id = null } }: EventView): string | undefined {
  if (message_id === null) return undefined;
  return textOf(message_id) ?? stringifyJson(message_id);
}

/** Where two messages share words, taking one out can leave the other's in the wrong order. */
function isShuffled(text: string, streamed: string): boolean {
  const sorted = (each: string) => Array.from(each).sort().join('');
  return text.length === streamed.length && sorted(text) === sorted(streamed);
}

/** What `text` adds to `streamed`, or undefined if it begins otherwise. A final text is often trimmed. */
function restOf(text: string, streamed: string): string | undefined {
  const [whole, part] = [text.trimStart(), streamed.trimStart()];
  if (whole.startsWith(part)) return whole.slice(part.length);
  return whole.trimEnd() === part.trimEnd() ? '' : undefined;
}
