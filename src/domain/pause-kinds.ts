/** All that the server does differently for each kind of pause. This file also runs in browsers. */

/** The ways to answer a pause. Each has a route, a request and a resolution, and receipts hash its name. */
export type AnswerForm = 'approval' | 'input' | 'client_tool' | 'paused';

export interface KindRules {
  /** The run's status meanwhile. A status that no other kind has needs a migration of the inbox's indexes. */
  status: string;
  answeredAs: AnswerForm;
  /** The field of the request that may not be empty. */
  needs: 'tool_calls' | 'question' | null;
  /** Where its calls run, unless they say otherwise. */
  target: 'server' | 'client';
  /** What its pending calls show: the model's arguments to any reader, or the real ones to responders alone. */
  shows: 'params' | 'execution_params';
}

export const KIND_RULES = {
  approval: {
    status: 'waiting_approval',
    answeredAs: 'approval',
    needs: 'tool_calls',
    target: 'server',
    shows: 'params',
  },
  input: {
    status: 'waiting_human_input',
    answeredAs: 'input',
    needs: 'question',
    target: 'server',
    shows: 'params',
  },
  client_tool: {
    status: 'waiting_client_tool',
    answeredAs: 'client_tool',
    needs: 'tool_calls',
    target: 'client',
    shows: 'execution_params',
  },
  paused: { status: 'paused', answeredAs: 'paused', needs: null, target: 'server', shows: 'params' },
} as const satisfies Record<string, KindRules>;

export type PauseKind = keyof typeof KIND_RULES;

/** Whether approvers decide it. Only then does it have `approvers`, `exclude_owner` and guests. */
export function isApproval({ kind }: { kind: PauseKind }): boolean {
  return KIND_RULES[kind].answeredAs === 'approval';
}
