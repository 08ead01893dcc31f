/** All that the adapters share: from a claim to a framework's step, with its checkpoints, and from there to a pause. */
import type { ActiveRun, Handler } from '../../client/active-run.js';
import { isRunfeedError } from '../../client/errors.js';
import type { Json } from '../../domain/json.js';
import type { ClaimedPause, PauseRequest } from '../../wire.js';
import { Approved } from './approved.js';
import type { AgentOptions } from './options.js';
import type { ToolOutcome } from './outcomes.js';
import { Recorder } from './recorder.js';
import { withoutRefusedSchema } from './schemas.js';
import { type Asked, nextAsked, toAsked, toPause, type Wait, whyRejected, withAnswers } from './waiting.js';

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
  /**
   * Checkpoints within a step. The replies are not given again after this, so the state must hold all that came of them. One
   * that cannot be made or stored is skipped, and the last one stands: only a pause needs its own.
   */
  save: (state: () => State) => Promise<void>;
}

export type StepEnd<State> = { output: unknown } | { state: State; waits: Wait[] };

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
    const state = saved ? saved.state : await translation.begin(input, run.id);
    let replies: Reply[] = [];
    if (saved && saved.asked.length > 0 && pause) {
      const asked = withAnswers(saved.asked, pause);
      if (pause.kind !== 'approval' && nextAsked(asked).length > 0)
        return ask(run, { state, asked }, options);
      replies = asked.map((each) => toReply(run, each, pause));
    }

    const record = new Recorder(run);
    const { id: runId, signal } = run;
    signal.throwIfAborted();
    const end = await translation.step({
      runId,
      state,
      replies,
      record,
      signal,
      save: (made) => save(run, made),
    });
    await record.endText();
    if ('output' in end) return end.output;
    // A framework does not always wait for the record of a call's end, and a pause must.
    for (const reply of replies) if (reply.type === 'approved') await reply.ending;
    return ask(run, { state: end.state, asked: await toAsked(end.waits) }, options);
  };
  return Object.assign(handler, { tools: translation.tools });
}

async function save(run: ActiveRun, state: () => unknown): Promise<void> {
  try {
    await run.checkpoint({ state: state(), asked: [] } satisfies Checkpoint<unknown>);
  } catch (error) {
    if (isRunfeedError(error, 'in_doubt')) throw error;
  }
  run.signal.throwIfAborted();
}

async function ask<State>(
  run: ActiveRun,
  checkpoint: Checkpoint<State>,
  options: AgentOptions,
): Promise<void> {
  const open = (pause: PauseRequest): Promise<unknown> =>
    run.pause({ ...pause, checkpoint }).catch((error: unknown) => {
      const plainer = withoutRefusedSchema(pause, error);
      if (!plainer) throw error;
      return open(plainer);
    });
  await open(await toPause(nextAsked(checkpoint.asked), options));
}

function toReply(run: ActiveRun, { id, answer }: Asked, pause: ClaimedPause): Reply {
  if (answer) return { type: 'answered', outcome: answer };
  const call = pause.tool_calls.find((each) => each.id === id);
  if (!call) throw new Error("The run's checkpoint is not that of its last pause.");
  if (!call.approved)
    return { type: 'rejected', reason: whyRejected(call, pause), askedAgain: call.asked_again };
  return new Approved(run, call);
}
