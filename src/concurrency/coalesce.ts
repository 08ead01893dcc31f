/**
 * Wraps a task so that it never overlaps itself. Calls made while it runs share one further run, so every
 * caller's result comes from a run that began after its call.
 */
export function coalesce<Result>(task: () => Promise<Result>): () => Promise<Result> {
  let running: Promise<Result> | undefined;
  let next: Promise<Result> | undefined;
  const start = (): Promise<Result> => {
    next = undefined;
    running = task().finally(() => (running = undefined));
    return running;
  };
  return () => next ?? (running ? (next = running.then(start, start)) : start());
}
