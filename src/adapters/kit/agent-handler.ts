/** All that the adapters share: the loop of steps, checkpoints and pauses, and the rule that an approved call runs once. */
import type { ActiveRun, Handler } from '../../client/active-run.js';
import { approvedParams } from '../../client/approved-calls.js';
import { isRunfeedError } from '../../client/errors.js';
import type { Json } from '../../domain/json.js';
import type { ClaimedCall, ClaimedPause } from '../../wire.js';
import type { AgentOptions } from './options.js';
import { Recorder, type ToolOutcome } from './recorder.js';
import { type Asked, nextAsked, toAsked, toPause, type Wait, whyRejected, withAnswers } from './waiting.js';

export interface Approved {
  type: 'approved';
  /** The arguments to run in place of the model's, after an edit or with real values. */
  changedParams: Json | undefined;
  /** The approver's edit, with no real value in it. Undefined if there was none, or it holds real values. */
  shownEdit: Json | undefined;
  progress: ClaimedCall['progress'];
  /** The only way to run it, which also records it. It gives an earlier run's outcome instead, or throws `in_doubt`. */
  once: (tool: () => unknown) => Promise<ToolOutcome>;
}

/** What came of one wait. A question and a client tool are `answered`. */
export type Reply =
  | Approved
  | { type: 'rejected'; reason: string; askedAgain?: boolean }
  | { type: 'answered'; outcome: ToolOutcome };

export interface Step<State> {
  runId: string;
  state: State;
  /** One for each wait of the step before, in their order. Empty if it had none. */
  replies: Reply[];
  record: Recorder;
  signal: AbortSignal;
  /** Checkpoints within a step. The replies are not given again after this, so the state must hold all that came of them. */
  save: (state: State) => Promise<void>;
}

/** With no waits, the next step follows a checkpoint. */
export type StepEnd<State> = { output: unknown } | { state: State; waits?: Wait[] };

/** One framework, in Runfeed's terms. A state is anything that a checkpoint can hold. */
export interface Translation<State> {
  tools: string[];
  /** Throws for input that would decide something: an approval, an unanswered tool call or a resume command. */
  begin(input: Json, runId: string): State | Promise<State>;
  step(step: Step<State>): Promise<StepEnd<State>>;
}

interface Checkpoint<State> {
  state: State;
  asked: Asked[];
}

export function agentHandler<State>(translation: Translation<State>, options: AgentOptions): Handler {
  const handler: Handler = async (run, { input, checkpoint, pause }) => {
    const saved = checkpoint as Checkpoint<State> | null;
    let state = saved ? saved.state : await translation.begin(input, run.id);
    let replies: Reply[] = [];
    if (saved && saved.asked.length > 0 && pause) {
      const asked = withAnswers(saved.asked, pause);
      if (pause.kind !== 'approval' && nextAsked(asked).length > 0)
        return ask(run, { state, asked }, options);
      replies = asked.map((each) => toReply(run, each, pause));
    }

    const record = new Recorder(run);
    const save = (state: State) => run.checkpoint({ state, asked: [] } satisfies Checkpoint<State>);
    for (;;) {
      run.signal.throwIfAborted();
      const end = await translation.step({ runId: run.id, state, replies, record, signal: run.signal, save });
      await record.endText();
      if ('output' in end) return end.output;
      [state, replies] = [end.state, []];
      if (end.waits?.length) return ask(run, { state, asked: toAsked(end.waits) }, options);
      await save(state);
    }
  };
  return Object.assign(handler, { tools: translation.tools });
}

async function ask<State>(
  run: ActiveRun,
  checkpoint: Checkpoint<State>,
  options: AgentOptions,
): Promise<void> {
  await run.pause({ ...(await toPause(nextAsked(checkpoint.asked), options)), checkpoint });
}

function toReply(run: ActiveRun, { id, answer }: Asked, pause: ClaimedPause): Reply {
  if (answer) return { type: 'answered', outcome: answer };
  const call = pause.tool_calls.find((each) => each.id === id);
  if (!call) throw new Error("The run's checkpoint is not that of its last pause.");
  if (!call.approved)
    return { type: 'rejected', reason: whyRejected(call, pause), askedAgain: call.asked_again };
  const hasRealValues = call.execution_params !== undefined;
  return {
    type: 'approved',
    changedParams: hasRealValues || call.edited_params !== undefined ? approvedParams(call) : undefined,
    shownEdit: hasRealValues ? undefined : call.edited_params,
    progress: call.progress,
    once: (tool) =>
      run.callOnce(call, tool).then(
        (result) => ({ result }),
        (error: unknown) => {
          // A tool's own failure is for the model to hear of. These end the step.
          if (run.signal.aborted || isRunfeedError(error, 'in_doubt')) throw error;
          return { error };
        },
      ),
  };
}
