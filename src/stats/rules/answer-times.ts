import type { Figures } from '../stats.dto.js';

/** A time to answer is stored as milliseconds in this many bytes, highest first. They hold 34 years. */
export const ANSWER_TIME_BYTES = 5;

type Percentiles = Pick<Figures, 'answer_p50_s' | 'answer_p95_s'>;

/** The percentiles of each group's packed times, and of them all. */
export function percentilesOf(groups: readonly (Uint8Array | null)[]): {
  each: Percentiles[];
  all: Percentiles;
} {
  const bytes = groups.reduce((sum, packed) => sum + (packed?.length ?? 0), 0);
  const times = new Float64Array(bytes / ANSWER_TIME_BYTES);
  let filled = 0;
  const each = groups.map((packed) => {
    const own = times.subarray(filled, (filled += (packed?.length ?? 0) / ANSWER_TIME_BYTES));
    if (packed) unpack(packed, own);
    return percentiles(own);
  });
  return { each, all: percentiles(times) };
}

function unpack({ buffer, byteOffset, length }: Uint8Array, times: Float64Array): void {
  const view = new DataView(buffer, byteOffset, length);
  for (let index = 0, at = 0; at < length; at += ANSWER_TIME_BYTES)
    times[index++] = view.getUint8(at) * 2 ** 32 + view.getUint32(at + 1);
}

/** By nearest rank, so each is a time that some answer took. It reorders `times`. */
function percentiles(times: Float64Array): Percentiles {
  if (times.length === 0) return { answer_p50_s: null, answer_p95_s: null };
  const rankOf = (percent: number) => Math.ceil((times.length * percent) / 100) - 1;
  const [middle, high] = [rankOf(50), rankOf(95)];
  return {
    answer_p50_s: select(times, middle, 0) / 1000,
    answer_p95_s: select(times, high, middle) / 1000,
  };
}

/**
 * Moves the value of that rank to its place, with none greater before it, as is already so of `low`. A sort takes five
 * times as long. The pivot is random, so that no order of answers is slow.
 */
function select(values: Float64Array, rank: number, low: number): number {
  for (let high = values.length - 1; low < high;) {
    const pivot = values[low + Math.floor(Math.random() * (high - low + 1))] as number;
    let [left, right] = [low, high];
    while (left <= right) {
      while ((values[left] as number) < pivot) left++;
      while ((values[right] as number) > pivot) right--;
      if (left > right) break;
      const value = values[left] as number;
      values[left++] = values[right] as number;
      values[right--] = value;
    }
    if (right < rank) low = left;
    if (rank < left) high = right;
  }
  return values[rank] as number;
}
