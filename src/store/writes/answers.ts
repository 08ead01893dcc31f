import { Inject, Injectable } from '@nestjs/common';
import { resolve, type Answer } from '../../domain/answers.js';
import { NotAnApproverError, PauseMismatchError } from '../../domain/errors.js';
import { mayAnswer, SCOPE_TO_ANSWER, type ApprovalAuthority, type StoredPause } from '../../domain/pauses.js';
import { asGuest, isGuest, type Actor, type Principal, type Reach } from '../../domain/reach.js';
import type { ApprovalRequest, Run } from '../../domain/wire.js';
import { levelFor, type Audience, type ViewLevel } from '../../views/audience.js';
import { pendingPause } from '../../views/pause-views.js';
import { PauseQueries } from '../reads/pause-queries.js';
import { toRunAccess, type RunRow } from '../rows/run-row.js';
import { RunTransactions, type Target } from './run-transactions.js';
import { activePause } from './snapshot.js';
import { answerPause, expireIfDue } from './transitions.js';

export const APPROVAL_AUTHORITY = Symbol('APPROVAL_AUTHORITY');

/** Who is looking at a pause. Without `scopes`, the application has checked those itself. */
export type Viewer = Actor & Partial<Pick<Principal, 'scopes'>>;

/** Someone who looks at the pauses of many runs. */
export interface InboxReader {
  viewer: Viewer;
  reach: Reach;
  audience: Audience;
}

/** An answer lands once, on the pause that it names, from someone who may give it. */
@Injectable()
export class Answers {
  constructor(
    private readonly transactions: RunTransactions,
    private readonly pauses: PauseQueries,
    @Inject(APPROVAL_AUTHORITY) private readonly authority: ApprovalAuthority | null,
  ) {}

  async answer(target: Target, answer: Answer, actor: Actor): Promise<Run> {
    // The application's code runs before the lock is taken: it may be slow, or use the store.
    const authorised = answer.kind !== 'approval' || (await this.isAuthorised(target, answer.request, actor));
    const { written } = await this.transactions.change(target, (snapshot) => {
      const pause = activePause(expireIfDue(snapshot));
      if (pause?.pause_id !== answer.request.expected_pause_id || pause.kind !== answer.kind)
        throw new PauseMismatchError();
      if (!authorised || !mayAnswer(actor, pause, snapshot.run)) throw new NotAnApproverError();
      return answerPause(snapshot, pause, resolve(pause, answer), actor);
    });
    return written.run;
  }

  /** How much the reader sees of the active pause of a run that they reach, and whether they can answer it. */
  async rightsTo(
    reader: InboxReader,
    run: RunRow,
    pause: StoredPause,
  ): Promise<{ level: ViewLevel; canAnswer: boolean }> {
    const viewer = isGuest(reader.reach, run) ? asGuest(reader.viewer) : reader.viewer;
    const hasScope = viewer.scopes?.includes(SCOPE_TO_ANSWER[pause.kind]) ?? true;
    return {
      level: levelFor(viewer.isGuest ? { guest: viewer } : reader.audience, pause),
      canAnswer: hasScope && mayAnswer(viewer, pause, run) && (await this.askAuthority(viewer, run, pause)),
    };
  }

  private async isAuthorised(
    { tenant, runId }: Target,
    request: ApprovalRequest,
    actor: Actor,
  ): Promise<boolean> {
    if (!this.authority) return true;
    const { run, activePause: pause } = await this.pauses.state(tenant, runId);
    if (pause?.pause_id !== request.expected_pause_id || !(await this.askAuthority(actor, run, pause)))
      return false;
    // An edit must not take a call past what the actor may approve.
    const edits = new Map(
      request.decisions?.flatMap(({ call_id, params }) => (params ? [[call_id, params]] : [])),
    );
    const tool_calls = pause.tool_calls.map((call) => ({
      ...call,
      params: edits.get(call.id) ?? call.params,
    }));
    return edits.size === 0 || this.askAuthority(actor, run, { ...pause, tool_calls });
  }

  private async askAuthority(actor: Actor, run: RunRow, pause: StoredPause): Promise<boolean> {
    return (
      pause.kind !== 'approval' ||
      !this.authority ||
      this.authority(actor, toRunAccess(run), pendingPause(pause, 'reader'))
    );
  }
}
