import { setTimeout as sleep } from 'node:timers/promises';

/** Waits for a truthy result, and returns it. */
export async function until(condition, timeoutMs = 20_000) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const result = await condition();
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`Timed out waiting for ${condition}`);
    await sleep(10);
  }
}

export const range = (count, from = 0) => Array.from({ length: count }, (_, at) => from + at);
