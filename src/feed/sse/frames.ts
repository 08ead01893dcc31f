/** Every byte of a feed. JSON holds no raw line break, so each event is one `data` line. */
import type { FeedEnd } from '../../wire.js';
import type { Batch, Cursor } from '../batch.js';
import type { FeedMessage } from '../follower.js';

/** A batch's frames, wrapped as one HTTP chunk. It is encoded once for all who share it. */
export function chunkOf(batch: Batch): Buffer {
  if (batch.encoded) return batch.encoded;
  let frames = '';
  for (const { id, json, name } of batch.entries) {
    if (name) frames += `event: ${name}\n`;
    frames += `id: ${id}\ndata: ${json}\n\n`;
  }
  const size = Buffer.byteLength(frames);
  const header = `${size.toString(16)}\r\n`;
  const chunk = Buffer.allocUnsafe(header.length + size + 2);
  chunk.write(header);
  chunk.write(frames, header.length);
  chunk.write('\r\n', header.length + size);
  return (batch.encoded = chunk);
}

export function framesOf(message: FeedMessage): Buffer | string {
  switch (message.type) {
    case 'batch':
      return chunkOf(message).subarray(chunkOf(message).indexOf('\n') + 1, -2);
    case 'ready':
      return `event: ready\nid: ${message.cursor}\ndata: {}\n\n`;
    case 'heartbeat':
      return ': keepalive\n\n';
    case 'end': {
      const { reason, cursor } = message;
      return `event: end\ndata: ${JSON.stringify({ reason, cursor } satisfies FeedEnd<Cursor>)}\n\n`;
    }
  }
}
