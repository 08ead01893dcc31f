import { PLAIN_ID } from '../../domain/values.js';
import type { EncodedEvent, LoggedEvent } from '../../events/rules/stored-events.js';

/** Small enough that reading a few events never means fetching many. A larger event is a chunk by itself. */
const CHUNK_CHARS = 64 * 1024;
/** The function `read_events` relies on this. */
const MAX_CHUNK_EVENTS = 1_000;

export interface Chunk {
  /** Where its first event stands among those that were encoded together. */
  offset: number;
  types: string[];
  lines: string[];
}

export interface ChunkRow {
  first_index: number;
  created_at: Date;
  lines: string;
}

/** Types, plain ids and serialised JSON hold no raw control character, so the separators are safe. Any other id is kept as JSON. */
export function encodeLine({ event_type, correlation_id: id, json }: EncodedEvent): string {
  return `${event_type}\t${id === null ? '' : PLAIN_ID.test(id) ? id : JSON.stringify(id)}\t${json}`;
}

/** Most rows hold one token, and most of such a line would be the same in all. It is kept as no type, the message id and the text. */
const TOKEN = {
  spelled: /^message\.delta\t\t\{"message_id":"([^"\n]*)","text":"([^\n]*)"\}$/,
  short: /^\t([^\t]*)\t(.*)$/s,
};

/** A chunk's lines as its row holds them. */
export function packLines(lines: string[]): string {
  return lines.length > 1 ? lines.join('\n') : (lines[0] as string).replace(TOKEN.spelled, '\t$1\t$2');
}

export function unpackLines(packed: string): string {
  return packed.replace(TOKEN.short, 'message.delta\t\t{"message_id":"$1","text":"$2"}');
}

export function toChunks(events: EncodedEvent[]): Chunk[] {
  const chunks: Chunk[] = [];
  let chunk: Chunk | undefined;
  let chars = 0;
  events.forEach((event, offset) => {
    const line = encodeLine(event);
    if (!chunk || chars + line.length > CHUNK_CHARS || chunk.lines.length === MAX_CHUNK_EVENTS) {
      chunks.push((chunk = { offset, types: [], lines: [] }));
      chars = 0;
    }
    chunk.types.push(event.event_type);
    chunk.lines.push(line);
    chars += line.length;
  });
  return chunks;
}

export function decodeChunk({ first_index, created_at, lines }: ChunkRow): LoggedEvent[] {
  const createdAt = created_at.toISOString();
  return unpackLines(lines)
    .split('\n')
    .map((line, offset) => {
      const afterType = line.indexOf('\t');
      const afterCorrelation = line.indexOf('\t', afterType + 1);
      const id = line.slice(afterType + 1, afterCorrelation);
      return {
        event_type: line.slice(0, afterType),
        correlation_id: id.startsWith('"') ? (JSON.parse(id) as string) : id || null,
        json: line.slice(afterCorrelation + 1),
        sequence_index: first_index + offset,
        created_at: createdAt,
      };
    });
}
