import { isRunfeedError, RunfeedClient, RunfeedError, type Me, type Token } from 'runfeed/client';
import type { Oidc } from './oidc.js';
import { wait } from './pacing.js';
import { saveCredential, type SavedCredential } from './sign-in-storage.js';

/** A sign-in has no request to repeat, so a renewal has a second try of its own. */
const RETRY_AFTER_MS = 500;
/** A refusal that lacks CORS headers looks like an outage, and would never end. */
const LONGEST_OUTAGE_MS = 300_000;

/** One session's key or tokens. Once `lifetime` has aborted, it sends nothing and saves nothing. */
export class Credential {
  private outageSince: number | undefined;

  constructor(
    private current: SavedCredential,
    private readonly oidc: Oidc | undefined,
    readonly lifetime: AbortSignal,
  ) {}

  get saved(): SavedCredential {
    return this.current;
  }

  /** A JWT can be pasted in place of a key. */
  get isKey(): boolean {
    return !this.current.isFromProvider && this.current.token.split('.').length !== 3;
  }

  save(): void {
    this.lifetime.throwIfAborted();
    saveCredential(this.current);
  }

  /** A client whose requests end with the session, whatever signal their caller gave. */
  client(token: Token): RunfeedClient {
    return new RunfeedClient({
      url: '..',
      token,
      backoff: { minMs: 250, maxMs: 4_000 },
      fetch: (url, init) =>
        fetch(url, { ...init, signal: AbortSignal.any([this.lifetime, init.signal ?? this.lifetime]) }),
    });
  }

  /** Who the token stands for. It is renewed if Runfeed refuses it, or is known to have `refused` it. */
  async identify(refused?: string): Promise<Me> {
    let refusal = '';
    if (this.current.token !== refused) {
      try {
        return await this.askWho();
      } catch (error) {
        if (!isRunfeedError(error, 'unauthenticated') || !this.current.renewal) throw error;
        refusal = `${error.message} `;
      }
    }
    await this.renew().catch((cause: unknown) => {
      if (!isRunfeedError(cause, 'unauthenticated')) throw cause;
      throw new RunfeedError('unauthenticated', refusal + cause.message, { cause });
    });
    return this.askWho();
  }

  /** Runfeed says what is wrong with a token, but not why it does not know a key. */
  explainRefusal({ message }: RunfeedError): string {
    return this.isKey
      ? 'That key was not accepted. It may be mistyped, expired or revoked.'
      : `Your sign-in was not accepted. ${message}`;
  }

  private askWho(): Promise<Me> {
    return this.client(this.current.token).me({ retryForMs: 2_000, signal: this.lifetime });
  }

  /** An outage at the provider is `unavailable`, so the client repeats the request that needs the token. */
  private async renew(): Promise<void> {
    const ask = () => {
      this.lifetime.throwIfAborted();
      const { renewal } = this.current;
      if (!renewal || !this.oidc) throw new RunfeedError('unauthenticated', 'The token cannot be renewed.');
      return this.oidc.renew(renewal);
    };
    this.current = await ask().catch(async (error: unknown) => {
      if (!isRunfeedError(error, 'unavailable')) throw error;
      this.outageSince ??= Date.now();
      if (Date.now() - this.outageSince > LONGEST_OUTAGE_MS)
        throw new RunfeedError('unauthenticated', error.message);
      await wait(RETRY_AFTER_MS, this.lifetime);
      return ask();
    });
    this.outageSince = undefined;
    // At once, since a provider that rotates refresh tokens has spent the saved one.
    this.save();
  }
}
