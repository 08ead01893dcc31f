import type { Json } from '../../domain/json.js';
import type { PauseKind, PauseRequest } from '../../wire.js';

/** A tool call as the model made it. */
export interface AgentCall {
  id: string;
  name: string;
  params: Json;
}

export type Terms = Pick<
  PauseRequest,
  'approvers' | 'exclude_owner' | 'required_approvals' | 'escalate' | 'expires_in_s' | 'reason' | 'message'
>;

/** What every adapter takes after its agent. */
export interface AgentOptions {
  /** Who may decide, and until when. A pause that is no approval takes only `expires_in_s`, `reason` and `message`. */
  terms?: Terms | ((pause: { kind: PauseKind; calls: AgentCall[] }) => Terms | Promise<Terms>);
  /** The real arguments of a call that waits, where the model knows only placeholders. Approvers never see them. */
  executionParams?: (call: AgentCall) => Json | undefined | Promise<Json | undefined>;
  /** Tools that the caller's own software runs. Each call is a `client_tool` pause. */
  clientTools?: string[];
  /** Tools that ask a person: the argument `question` is asked, with any `options`, and the answer is the result. */
  questionTools?: string[];
}

export const OPTION_NAMES = ['terms', 'executionParams', 'clientTools', 'questionTools'];

/** An option that went unnoticed could be a rule about who approves. */
export function assertKnownOptions(options: object, own: string[] = []): void {
  const known = [...OPTION_NAMES, ...own];
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new TypeError(
      `${unknown} is not an option. Known: ${known.join(', ')}. Who approves goes in terms.`,
    );
}
