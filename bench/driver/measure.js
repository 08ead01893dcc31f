const PATIENCE_MS = 60_000;
const threadOffsetMs = Number(process.hrtime.bigint()) / 1e6 - performance.now();

/** Milliseconds on a clock that all threads share. */
export const now = () => threadOffsetMs + performance.now();

export const perSecond = (count, since) => (count * 1000) / (now() - since);

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Fails when `promise` takes so long that the target must be stuck. `describe` says what was awaited. */
export function inTime(promise, describe) {
  let timer;
  const late = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`Timed out: ${describe()}`)), PATIENCE_MS);
  });
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}

/** When each event was sent, and how long each of its deliveries took. */
export class Delays {
  /** By event index. Shared, because the writer may be on another thread. */
  sentAt = new Float64Array(new SharedArrayBuffer(8 * 1_000_000));
  #samples = new Float32Array(1 << 20);
  #count = 0;

  record(index, receivedAt) {
    if (this.#count === this.#samples.length) {
      const grown = new Float32Array(this.#count * 2);
      grown.set(this.#samples);
      this.#samples = grown;
    }
    this.#samples[this.#count++] = receivedAt - this.sentAt[index];
  }

  percentiles() {
    const sorted = this.#samples.subarray(0, this.#count).sort();
    const at = (share) => sorted[Math.ceil(share * sorted.length) - 1];
    return { p50: at(0.5), p99: at(0.99) };
  }
}
