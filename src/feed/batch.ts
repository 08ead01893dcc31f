export type Cursor = number | string;

/** One event as a follower gets it. */
export interface Entry {
  id: Cursor;
  json: string;
}

/** What a follower gets in one write. Followers at the same place share one, so it is encoded once. */
export class Batch {
  private encoded: Buffer | undefined;

  constructor(
    readonly entries: Entry[],
    /** Where a follower stands after it. */
    readonly position: number,
    /** What it would resume from, if that has moved. */
    readonly cursor: Cursor | undefined = entries.at(-1)?.id,
  ) {}

  /** The entries as SSE frames, wrapped as one HTTP chunk. JSON holds no raw line break, so each is one `data` line. */
  get chunk(): Buffer {
    if (this.encoded) return this.encoded;
    let frames = '';
    for (const { id, json } of this.entries) frames += `id: ${id}\ndata: ${json}\n\n`;
    const size = Buffer.byteLength(frames);
    const header = `${size.toString(16)}\r\n`;
    const chunk = Buffer.allocUnsafe(header.length + size + 2);
    chunk.write(header);
    chunk.write(frames, header.length);
    chunk.write('\r\n', header.length + size);
    return (this.encoded = chunk);
  }

  /** The same frames for a response that is not chunked. */
  get frames(): Buffer {
    return this.chunk.subarray(this.chunk.indexOf('\n') + 1, -2);
  }
}
