import { inTime, median, now } from '../driver/measure.js';

/** The median milliseconds of a call, over at least one call and `durationMs`. */
async function timeCalls({ before, operation }, door, durationMs) {
  const samples = [];
  for (const end = now() + durationMs; samples.length === 0 || now() < end;) {
    const prepared = await before?.(door);
    const start = now();
    await operation(door, prepared);
    samples.push(now() - start);
  }
  return median(samples);
}

/** Times each `[job, door]` in turn, round after round, and gives each one's median. The first round warms up. */
export async function timeInTurn(name, entrants, { rounds, durationMs }) {
  const results = entrants.map(() => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [index, [job, door]] of entrants.entries()) {
      const calls = timeCalls(job.operation ? job : { operation: job }, door, durationMs);
      results[index].push(await inTime(calls, () => name));
    }
  }
  return results.map((figures) => median(figures.slice(1)));
}
