import { effect, untracked, type ReadonlySignal } from '@preact/signals';

/** Calls that come within `ms` of the first become one, at the end of that time. */
export function throttled(ms: number, action: () => void): () => void {
  let timer: number | undefined;
  return () => {
    timer ??= setTimeout(() => {
      timer = undefined;
      action();
    }, ms);
  };
}

/** Rejects as soon as `signal` aborts. */
export function wait(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const stop = () => reject(signal.reason as Error);
    signal.addEventListener('abort', stop);
    setTimeout(() => {
      signal.removeEventListener('abort', stop);
      resolve();
    }, ms);
  });
}

const SLICE_MS = 12;

/** Handles each item, and lets the page draw between slices: a backlog would otherwise be one long task. */
export async function consume<Item>(items: AsyncIterable<Item>, handle: (item: Item) => void): Promise<void> {
  let sliceStart = performance.now();
  for await (const item of items) {
    handle(item);
    if (performance.now() - sliceStart < SLICE_MS) continue;
    // Timers crawl in a hidden tab, where there is nothing to draw.
    if (!document.hidden) await new Promise((resolve) => setTimeout(resolve));
    sliceStart = performance.now();
  }
}

/** An effect that lasts until `lifetime` aborts. */
export function effectUntil(lifetime: AbortSignal, action: Parameters<typeof effect>[0]): void {
  if (!lifetime.aborted) lifetime.addEventListener('abort', effect(action));
}

/** Starts the task whenever the condition turns true, and aborts it when the condition turns false. */
export function runWhile(
  condition: ReadonlySignal<boolean>,
  lifetime: AbortSignal,
  task: (signal: AbortSignal) => Promise<void>,
): void {
  effectUntil(lifetime, () => {
    const controller = new AbortController();
    if (condition.value) void untracked(() => task(controller.signal));
    return () => controller.abort();
  });
}

/** Gives each attempt a signal that aborts when the next one starts, so that a late answer cannot undo a newer one. */
export function latestOnly(lifetime: AbortSignal): () => AbortSignal {
  let current: AbortController | undefined;
  return () => {
    current?.abort();
    current = new AbortController();
    return AbortSignal.any([lifetime, current.signal]);
  };
}
