import type { ActiveRun } from '../../client/active-run.js';
import { approvedParams } from '../../client/approved-calls.js';
import { isRunfeedError } from '../../client/errors.js';
import { isJsonObject, type Json, stringifyJson } from '../../domain/json.js';
import type { ClaimedCall } from '../../wire.js';
import { type ToolOutcome, unwrap } from './outcomes.js';

/** Records what came of a call that was begun. Only the first outcome counts. */
export type End = (outcome: ToolOutcome) => Promise<ToolOutcome>;

/** An approved call, and the only ways to run it. Each records it, gives an earlier run's outcome instead, or throws `in_doubt`. */
export class Approved {
  readonly type = 'approved';
  readonly progress: ClaimedCall['progress'];
  readonly hasRealValues: boolean;
  /** The arguments to run in place of the model's, after an edit or with real values. */
  readonly changedParams: Json | undefined;
  /** The approver's edit, if any, with no real value in it. */
  readonly shownEdit: Json | undefined;
  /** Resolves once the call, if it has begun, is in the log as ended. It never rejects. */
  ending: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly run: ActiveRun,
    private readonly call: ClaimedCall,
  ) {
    const { params, execution_params: real, edited_params: edited } = call;
    this.progress = call.progress;
    this.hasRealValues = real !== undefined && !isSame(params, real);
    this.changedParams = this.hasRealValues || edited !== undefined ? approvedParams(call) : undefined;
    this.shownEdit = this.hasRealValues && edited !== undefined ? asTyped(params, real, edited) : edited;
  }

  async once(tool: () => unknown): Promise<ToolOutcome> {
    const { run, call } = this;
    try {
      const running = run.callOnce(call, tool);
      this.ending = running.catch(() => undefined);
      const result = await running;
      if (call.progress !== 'completed' || (call.recorded && !call.recorded.truncated)) return { result };
      // As text, or a framework would take what is left of an image or a file for a whole one.
      return { result: typeof result === 'string' ? result : stringifyJson(result), isCut: true };
    } catch (error) {
      // A tool's own failure is for the model to hear of. These end the step.
      if (run.signal.aborted || isRunfeedError(error, 'in_doubt')) throw error;
      return { error };
    }
  }

  /** For a call whose outcome is known without running it. */
  settle(outcome: ToolOutcome): Promise<ToolOutcome> {
    return this.once(() => unwrap(outcome));
  }

  /** For a call that runs out of the adapter's reach. It may start once this gives `end`, which must then be called. */
  begin(): Promise<{ end: End } | ToolOutcome> {
    return new Promise((resolve, reject) => {
      const recorded: Promise<ToolOutcome> = this.once(() =>
        new Promise<ToolOutcome>((ended) => resolve({ end: (outcome) => (ended(outcome), recorded) })).then(
          unwrap,
        ),
      );
      recorded.then(resolve, reject);
    });
  }
}

type Value = Json | undefined;

const isSame = (one: Value, other: Value) =>
  stringifyJson({ value: one }) === stringifyJson({ value: other });

/** Takes the real values out of an edit again. It cannot have changed a place where they differ from those shown. */
function asTyped(shown: Value, real: Value, edited: Value): Value {
  if (isSame(shown, real)) return edited;
  if (Array.isArray(shown) && Array.isArray(real) && Array.isArray(edited))
    return shown.map((item, at) => asTyped(item, real[at], edited[at]) ?? null);
  if (!isJsonObject(shown) || !isJsonObject(real) || !isJsonObject(edited)) return shown;
  const parts = Object.keys({ ...edited, ...shown }).map((key) => {
    const [before, its, after] = [shown, real, edited].map((each) =>
      Object.hasOwn(each, key) ? each[key] : undefined,
    );
    return [key, asTyped(before, its, after)] as const;
  });
  return Object.fromEntries(parts.filter(([, part]) => part !== undefined));
}
