import type { Json, JsonObject } from '../domain/json.js';
import type { ClaimedCall } from '../wire.js';
import { RunfeedError } from './errors.js';
import { errorMessage, errorText } from './recordable.js';
import type { RunWriter } from './run-writer.js';

/** Gets the arguments that were approved: the edit, or else the real values, or else the model's. */
export type Tool<Result> = (params: Json) => Result | Promise<Result>;

export const approvedParams = (call: ClaimedCall): Json =>
  call.edited_params ?? call.execution_params ?? call.params;

/** In place of a result that cannot be given back. */
export const RESULT_IN_LOG = '[truncated: the call has run, and its result is in the log]';

const inDoubt = () =>
  new RunfeedError(
    'in_doubt',
    'An earlier worker stopped in the middle of an approved call. Let the handler end, and a person is asked again.',
  );

/** The calls of one claim's pause. The log decides whether one may run, so each runs at most once across workers too. */
export class ApprovedCalls {
  /** The ids of those that an earlier worker left started. */
  readonly inDoubt: string[];
  private readonly calls: Map<string, ClaimedCall>;
  private readonly outcomes = new Map<string, Promise<unknown>>();
  private underWay = 0;
  private isClosed = false;

  constructor(
    private readonly run: RunWriter,
    calls: ClaimedCall[] = [],
  ) {
    this.calls = new Map(calls.map((call) => [call.id, call]));
    this.inDoubt = calls.flatMap(({ id, approved, progress }) =>
      approved && progress === 'started' ? id : [],
    );
  }

  once<Result>(id: string, tool: Tool<Result>): Promise<Result> {
    const outcome = this.outcomes.get(id) ?? this.settle(id, tool);
    this.outcomes.set(id, outcome);
    return outcome as Promise<Result>;
  }

  /** Begins no more tools, and waits for those under way unless the work has been told to stop. */
  async close(): Promise<void> {
    this.isClosed = true;
    const { signal } = this.run;
    if (this.underWay === 0 || signal.aborted) return;
    const stopped = new Promise((resolve) => signal.addEventListener('abort', resolve));
    await Promise.race([Promise.allSettled(this.outcomes.values()), stopped]);
  }

  /** The run must not move on, which would hide them. */
  assertNoneInDoubt(): void {
    if (this.inDoubt.length > 0) throw inDoubt();
  }

  /** A pause or a success would also hide what comes of a tool that is still running. */
  assertSettled(): void {
    this.assertNoneInDoubt();
    if (this.underWay > 0)
      throw new RunfeedError('invalid_argument', 'An approved call is still running. Await callOnce first.');
  }

  private async settle(id: string, tool: Tool<unknown>): Promise<unknown> {
    const call = this.calls.get(id);
    if (!call?.approved)
      throw new RunfeedError('not_approved', "The run's last pause did not approve this call.");
    switch (call.progress) {
      case 'not_started':
        if (this.isClosed)
          throw new RunfeedError('run_not_running', 'The handler has ended, so no call can begin.');
        this.underWay++;
        return this.execute(call, tool).finally(() => this.underWay--);
      case 'completed':
        return recordedResult(call.recorded);
      case 'started':
        throw inDoubt();
    }
  }

  private async execute(call: ClaimedCall, tool: Tool<unknown>): Promise<unknown> {
    const { run } = this;
    const record = (type: string, data?: object) =>
      run
        .append(type, { tool_name: call.name, target: call.target, ...data }, call.id)
        .then(() => run.flush());
    run.signal.throwIfAborted();
    await record('tool.started');
    const began = performance.now();
    const complete = (outcome: object) =>
      record('tool.completed', { duration_ms: Math.round(performance.now() - began), ...outcome });
    let result: unknown;
    try {
      // Storing that event may have brought news of a cancel.
      run.signal.throwIfAborted();
      result = await tool(approvedParams(call));
    } catch (error) {
      await complete({ success: false, error: errorText(error) });
      throw error;
    }
    await complete({ success: true, result });
    return result;
  }
}

function recordedResult(recorded: JsonObject | undefined): Json | undefined {
  if (!recorded) return RESULT_IN_LOG;
  if (recorded.success === false) throw new Error(errorMessage(recorded.error ?? 'The call failed.'));
  return recorded.result;
}
