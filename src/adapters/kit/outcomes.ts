/** What came of a tool. `isCut` marks a result from the log that is not whole there. */
export type ToolOutcome = { result: unknown; isCut?: boolean } | { error: unknown };

export function unwrap(outcome: ToolOutcome): unknown {
  if ('error' in outcome) throw outcome.error;
  return outcome.result;
}
