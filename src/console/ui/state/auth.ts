import { signal } from '@preact/signals';
import { isRunfeedError, RunfeedClient, RunfeedError, type Token } from 'runfeed/client';
import type { ConsoleConfig } from '../../console-config.js';
import { messageOf } from '../model/format.js';
import type { Oidc } from './oidc.js';
import { Session } from './session.js';

const KEY = 'runfeed.key';
const SIGNED_OUT = 'runfeed.signed-out';

/** Who is signed in. A key is kept in session storage: it outlasts a reload, and not the tab. */
export class Auth {
  readonly session = signal<Session>();
  readonly oidc = signal<Oidc>();
  readonly restored = signal(false);
  readonly busy = signal(false);
  readonly problem = signal<string>();
  private heartbeatMs: number | undefined;

  async restore(): Promise<void> {
    await this.attempt(async () => {
      const response = await fetch('config.json');
      const { oidc, heartbeat_s } = (await response.json()) as ConsoleConfig;
      this.heartbeatMs = heartbeat_s * 1000;
      if (oidc) this.oidc.value = new (await import('./oidc.js')).Oidc(oidc);
      const token = (await this.oidc.value?.resume()) ?? sessionStorage.getItem(KEY);
      if (token) await this.open(token);
    });
    this.restored.value = true;
  }

  signInWithKey(key: string): Promise<void> {
    return this.attempt(async () => {
      await this.open(key).catch((cause: unknown) => {
        if (!isRunfeedError(cause, 'unauthenticated')) throw cause;
        throw new Error('That key was not accepted. It may be mistyped, expired or revoked.', { cause });
      });
      sessionStorage.setItem(KEY, key);
    });
  }

  signInWithOidc(): Promise<void> {
    return this.attempt(async () => {
      // The promise settles only if leaving fails, or when the person comes back with the Back button.
      await this.oidc.value?.begin(sessionStorage.getItem(SIGNED_OUT) !== null);
    });
  }

  signOut(): void {
    sessionStorage.setItem(SIGNED_OUT, '');
    this.close();
  }

  private close(problem?: string): void {
    sessionStorage.removeItem(KEY);
    void this.oidc.value?.forget();
    this.session.value?.close();
    this.session.value = undefined;
    this.problem.value = problem;
  }

  private async open(token: Token): Promise<void> {
    const client = new RunfeedClient({ url: '..', token, backoff: { minMs: 250, maxMs: 4_000 } });
    const me = await client.me({ retryForMs: 2_000 });
    if (!me.scopes.includes('runs:read'))
      throw new RunfeedError('forbidden', 'The console needs a credential with the runs:read scope.');
    sessionStorage.removeItem(SIGNED_OUT);
    this.session.value = new Session(client, me, this.heartbeatMs, () =>
      this.close('Your access has expired or was revoked. Sign in again.'),
    );
  }

  private async attempt(action: () => Promise<void>): Promise<void> {
    this.busy.value = true;
    this.problem.value = undefined;
    try {
      await action();
    } catch (error) {
      if (isRunfeedError(error, 'unauthenticated', 'forbidden')) this.close();
      this.problem.value = messageOf(error);
    } finally {
      this.busy.value = false;
    }
  }
}
