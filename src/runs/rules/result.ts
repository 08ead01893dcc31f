import { memberOf } from '../../domain/json.js';
import type { LoggedEvent } from '../../events/rules/stored-events.js';
import type { FailureReason, RunResult, TerminalStatus } from '../../wire.js';

/** What a run came to, from its last event. The output and the error stay JSON text. */
export function resultOf({ json }: LoggedEvent): RunResult {
  const word = (name: string): unknown => JSON.parse(memberOf(json, name)?.text ?? 'null');
  const payload = (name: string) => memberOf(json, name) ?? null;
  return {
    status: word('status') as TerminalStatus,
    output: payload('output'),
    failure_reason: word('failure_reason') as FailureReason | null,
    error: payload('error'),
  };
}
