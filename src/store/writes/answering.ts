import { Injectable } from '@nestjs/common';
import { Hooks } from '../../config/options.js';
import { Database } from '../../database/database.js';
import { AlreadyAnsweredError, NotAnApproverError } from '../../domain/errors.js';
import { isApproval, KIND_RULES } from '../../domain/pause-kinds.js';
import { asGuest, isGuest, type Actor, type Reach } from '../../domain/reach.js';
import { levelFor, type Audience, type ViewLevel } from '../../pauses/rules/audience.js';
import { answerPause, catchUp, expectedPause } from '../../pauses/rules/pause-transitions.js';
import { onlookerOf, pendingPause, standingOf, type Standing } from '../../pauses/rules/pause-views.js';
import { resolveAnswer, type Answer } from '../../pauses/rules/resolve-answer.js';
import {
  hasAnswered,
  mayAnswer,
  SCOPE_TO_ANSWER,
  type StoredPause,
} from '../../pauses/rules/stored-pause.js';
import type { ApprovalRequest, Run } from '../../wire.js';
import type { Viewer } from '../call-options.js';
import { readState } from '../reads/pause-queries.js';
import type { WaitingRun } from '../rows/listed-run.js';
import { toRunAccess } from '../rows/run-row.js';
import { RunTransactions, type Target } from './run-transactions.js';

/** Someone who looks at the pauses of many runs. */
export interface PauseReader {
  viewer: Viewer;
  reach: Reach;
  audience: Audience;
}

export function seesAllUsage({ viewer, reach }: PauseReader, run: WaitingRun): boolean {
  return viewer.scopes?.includes('runs:payloads') === true && !isGuest(reach, run);
}

/** Reasons are shown only by a scope that is known to be held. */
export function viewersStanding(pause: StoredPause, level: ViewLevel, viewer?: Viewer): Standing {
  const seesAll = level !== 'guest' && !viewer?.isGuest && viewer?.scopes?.includes('runs:payloads');
  return standingOf(pause, seesAll ? 'payloads' : level, onlookerOf(viewer));
}

/** An answer lands once, on the pause that it names, from someone who may give it. */
@Injectable()
export class Answering {
  constructor(
    private readonly transactions: RunTransactions,
    private readonly database: Database,
    private readonly hooks: Hooks,
  ) {}

  async answer(target: Target, answer: Answer, actor: Actor): Promise<Run> {
    // The application's code runs before the lock is taken: it may be slow, or use the store.
    const authorised = answer.form !== 'approval' || (await this.isAuthorised(target, answer.request, actor));
    const { written } = await this.transactions.change(target, (given) => {
      const snapshot = catchUp(given);
      const pause = expectedPause(snapshot, answer.request.expected_pause_id, answer.form);
      if (!authorised || !mayAnswer(actor, pause, snapshot.run)) throw new NotAnApproverError();
      if (hasAnswered(actor, pause)) throw new AlreadyAnsweredError();
      return answerPause(snapshot, pause, resolveAnswer(pause, answer), actor);
    });
    return written.run;
  }

  /** How much the reader sees of the active pause of a run that they reach, and whether they can answer it. */
  async rightsTo(
    reader: PauseReader,
    run: WaitingRun,
    pause: StoredPause,
  ): Promise<{ level: ViewLevel; canAnswer: boolean; standing: Standing }> {
    const viewer = isGuest(reader.reach, run) ? asGuest(reader.viewer) : reader.viewer;
    const hasScope = viewer.scopes?.includes(SCOPE_TO_ANSWER[KIND_RULES[pause.kind].answeredAs]) ?? true;
    const level = levelFor(viewer.isGuest ? { guest: viewer } : reader.audience, pause);
    const standing = viewersStanding(pause, level, viewer);
    const isOwed = hasScope && !standing.hasAnswered && mayAnswer(viewer, pause, run);
    return { level, standing, canAnswer: isOwed && (await this.askAuthority(viewer, run, pause)) };
  }

  private async isAuthorised(
    { tenant, runId }: Target,
    request: ApprovalRequest,
    actor: Actor,
  ): Promise<boolean> {
    if (!this.hooks.approvalAuthority) return true;
    const { run, activePause: pause } = await readState(this.database.writing(tenant), tenant, runId);
    if (pause?.pause_id !== request.expected_pause_id || !(await this.askAuthority(actor, run, pause)))
      return false;
    // An edit must not take a call past what the actor may approve.
    const edits = new Map(
      request.decisions?.flatMap(({ call_id, params }) => (params === undefined ? [] : [[call_id, params]])),
    );
    const tool_calls = pause.tool_calls.map((call) => ({
      ...call,
      params: edits.get(call.id) ?? call.params,
    }));
    return edits.size === 0 || this.askAuthority(actor, run, { ...pause, tool_calls });
  }

  private async askAuthority(actor: Actor, run: WaitingRun, pause: StoredPause): Promise<boolean> {
    const { approvalAuthority } = this.hooks;
    return (
      !isApproval(pause) ||
      !approvalAuthority ||
      approvalAuthority(actor, toRunAccess(run), pendingPause(pause, 'reader'))
    );
  }
}
