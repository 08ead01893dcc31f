import { isRunfeedError, type Me, type RunfeedClient } from 'runfeed/client';
import { messageOf } from '../model/format.js';
import { hasSameAccess } from '../model/person.js';
import type { Credential } from './credential.js';

const LAPSED = 'Your access has expired or was revoked. Sign in again.';

/** Why a session cannot go on: its credential is dead, or was renewed as another person or with other rights. */
export type Ending = { refusal: string } | 'changed';

/** Runfeed, called as one person with one set of rights. */
export class Api {
  readonly client: RunfeedClient;
  readonly lifetime: AbortSignal;
  private tokenInUse: string | undefined;

  constructor(
    private readonly credential: Credential,
    readonly me: Me,
    private readonly onEnd: (ending: Ending) => void,
  ) {
    const { token, renewal } = credential.saved;
    this.lifetime = credential.lifetime;
    this.client = credential.client(renewal ? () => this.nextToken() : token);
  }

  /** The words for a failed call. One that shows the credential to be dead also ends the session. */
  explain(error: unknown): string {
    if (isRunfeedError(error, 'unauthenticated'))
      this.end({ refusal: this.hasLapsed() ? LAPSED : this.credential.explainRefusal(error) });
    return messageOf(error);
  }

  /** Whether the credential has expired or was revoked, so that the server's reason would add nothing. */
  private hasLapsed(): boolean {
    const { isKey, saved } = this.credential;
    return isKey || (!saved.renewal && Date.parse(this.me.expires_at ?? '') <= Date.now());
  }

  /** The client asks once, and again after a 401. No request gets a renewed token before it is known whose it is. */
  private async nextToken(): Promise<string> {
    if (this.tokenInUse !== undefined) {
      const renewed = await this.credential.identify(this.tokenInUse);
      if (!hasSameAccess(this.me, renewed)) this.end('changed');
      this.lifetime.throwIfAborted();
    }
    return (this.tokenInUse = this.credential.saved.token);
  }

  /** A session that is over has no say over the next one. */
  private end(ending: Ending): void {
    if (!this.lifetime.aborted) this.onEnd(ending);
  }
}
