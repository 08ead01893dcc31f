import { signal } from '@preact/signals';
import type { ExportQuery } from 'runfeed/client';
import type { Api } from './api.js';

/** Long enough for the browser to have begun saving. */
const KEEP_FILE_MS = 60_000;

/** The export under way. It belongs to the session, so it goes on while the person looks at other screens. */
export class AuditDownload {
  /** How much has arrived. Undefined while there is no download. */
  readonly bytes = signal<number>();
  private stop: AbortController | undefined;

  constructor(
    private readonly api: Api,
    private readonly report: (text: string) => void,
  ) {}

  /** The file is saved only once all of it has arrived. */
  async start(query: ExportQuery): Promise<void> {
    if (this.bytes.value !== undefined) return;
    this.stop = new AbortController();
    const signal = AbortSignal.any([this.api.lifetime, this.stop.signal]);
    this.bytes.value = 0;
    try {
      save(await this.gather(await this.api.client.exportPauses(query, { signal, retryForMs: 0 })));
    } catch (error) {
      if (!signal.aborted)
        this.report(`The download failed, and nothing was saved. ${this.api.explain(error)}`);
    } finally {
      this.bytes.value = undefined;
    }
  }

  cancel(): void {
    this.stop?.abort();
  }

  /** In blobs, which the browser can keep on disk. */
  private async gather(stream: ReadableStream<Uint8Array>): Promise<Blob> {
    const [reader, parts] = [stream.getReader(), [] as Blob[]];
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      parts.push(new Blob([next.value as Uint8Array<ArrayBuffer>]));
      this.bytes.value = (this.bytes.value ?? 0) + next.value.length;
    }
    return new Blob(parts, { type: 'text/csv' });
  }
}

function save(file: Blob): void {
  const href = URL.createObjectURL(file);
  const download = `runfeed-audit-${new Date().toISOString().slice(0, 10)}.csv`;
  Object.assign(document.createElement('a'), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_FILE_MS);
}
