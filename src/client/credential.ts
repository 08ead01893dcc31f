import { RunfeedError } from './errors.js';

/** An API key or a JWT, or a function that gets one. The function is asked once, and again after each 401. */
export type Token = string | (() => string | Promise<string>);

/** Remembers the token, so that requests refused together cause one renewal between them. */
export class Credential {
  private current: Promise<string> | undefined;

  constructor(private readonly token: Token) {}

  get renewable(): boolean {
    return typeof this.token === 'function';
  }

  get(): Promise<string> {
    return (this.current ??= this.ask().catch((error: unknown) => {
      this.current = undefined;
      throw error;
    }));
  }

  /** Takes what `get` returned. */
  forget(refused: Promise<string>): void {
    if (this.current === refused) this.current = undefined;
  }

  private async ask(): Promise<string> {
    const token = typeof this.token === 'function' ? await this.token() : this.token;
    // `fetch` would report this as it does a network failure, and quote the secret.
    if (typeof token !== 'string' || !/^\s*[!-~]+\s*$/.test(token)) {
      throw new RunfeedError('unauthenticated', 'The token is missing, or is not an API key or a JWT.');
    }
    return token.trim();
  }
}
