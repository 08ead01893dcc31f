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
  const bands = new Uint16Array(times.length);
  let filled = 0;
  const each = groups.map((packed) => {
    const start = filled;
    filled += (packed?.length ?? 0) / ANSWER_TIME_BYTES;
    const own = [times.subarray(start, filled), bands.subarray(start, filled)] as const;
    if (packed) unpack(packed, ...own);
    return percentiles(...own);
  });
  return { each, all: percentiles(times, bands) };
}

function unpack({ buffer, byteOffset, length }: Uint8Array, times: Float64Array, bands: Uint16Array): void {
  const view = new DataView(buffer, byteOffset, length);
  for (let index = 0, at = 0; at < length; index++, at += ANSWER_TIME_BYTES) {
    const ms = view.getUint8(at) * 2 ** 32 + view.getUint32(at + 1);
    times[index] = ms;
    bands[index] = bandOf(ms);
  }
}

/** Each doubling of time has 2 ** `FINE_BITS` bands. */
const FINE_BITS = 4;
const BANDS = (8 * ANSWER_TIME_BYTES + 1) << FINE_BITS;

const scratch = new Float32Array(1);
const scratchBits = new Uint32Array(scratch.buffer);

/** A float's highest bits are about its logarithm, so a longer time is never in a lower band. */
function bandOf(ms: number): number {
  scratch[0] = ms + 1;
  return ((scratchBits[0] as number) >>> (23 - FINE_BITS)) - (127 << FINE_BITS);
}

/** By nearest rank, so each is a time that some answer took. Only the band that holds it is sorted. */
function percentiles(times: Float64Array, bands: Uint16Array): Percentiles {
  if (times.length === 0) return { answer_p50_s: null, answer_p95_s: null };
  const sizes = new Uint32Array(BANDS);
  for (let at = 0; at < bands.length; at++) (sizes[bands[at] as number] as number) += 1;

  const percentile = (percent: number) => {
    let [band, rank] = [0, Math.ceil((times.length * percent) / 100) - 1];
    while (rank >= (sizes[band] as number)) rank -= sizes[band++] as number;
    const near = new Float64Array(sizes[band] as number);
    for (let found = 0, at = -1; found < near.length; found++)
      near[found] = times[(at = bands.indexOf(band, at + 1))] as number;
    return (near.sort()[rank] as number) / 1000;
  };
  return { answer_p50_s: percentile(50), answer_p95_s: percentile(95) };
}
