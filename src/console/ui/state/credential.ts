import { isRunfeedError, RunfeedClient, RunfeedError, type Me, type Token } from 'runfeed/client';
import type { Oidc } from './oidc.js';
import { saveCredential, type SavedCredential } from './sign-in-storage.js';

/** One session's key or tokens. Once `lifetime` has aborted, it sends nothing and saves nothing. */
export class Credential {
  constructor(
    private current: SavedCredential,
    private readonly oidc: Oidc | undefined,
    readonly lifetime: AbortSignal,
  ) {}

  get saved(): SavedCredential {
    return this.current;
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
    if (this.current.token !== refused) {
      try {
        return await this.askWho();
      } catch (error) {
        if (!isRunfeedError(error, 'unauthenticated') || !this.current.renewal) throw error;
      }
    }
    await this.renew();
    return this.askWho();
  }

  private askWho(): Promise<Me> {
    return this.client(this.current.token).me({ retryForMs: 2_000, signal: this.lifetime });
  }

  private async renew(): Promise<void> {
    this.lifetime.throwIfAborted();
    const { renewal } = this.current;
    const renewed = renewal && (await this.oidc?.renew(renewal).catch(() => undefined));
    if (!renewed) {
      throw new RunfeedError(
        'unauthenticated',
        "Your provider's token has expired, or is not meant for this Runfeed.",
      );
    }
    this.current = renewed;
    // At once, since a provider that rotates refresh tokens has spent the saved one.
    this.save();
  }
}
