import { batch, signal } from '@preact/signals';
import { isRunfeedError } from 'runfeed/client';
import type { ConsoleConfig } from '../../console-config.js';
import { messageOf } from '../model/format.js';
import { forgetAddress, hideAddress } from './address.js';
import { Credential } from './credential.js';
import type { Oidc } from './oidc.js';
import {
  forgetCredential,
  hasSomebodyLeft,
  loadCredential,
  noteProviderSignIn,
  saveCredential,
  type SavedCredential,
} from './sign-in-storage.js';
import { Session } from './session.js';

const CHANGED = 'Your provider changed your account or your rights, so the console started afresh.';
/** It names no run, since the next person may be the one who reads it. */
const UNCONFIRMED = 'An answer sent from this tab was not confirmed, and may not have been recorded.';

type Way = 'key' | 'provider' | 'saved';

/**
 * Starts and ends sessions, one at a time. While the sign-in screen shows, the tab holds no credential, so a reload
 * can bring nobody back.
 */
export class Auth {
  readonly session = signal<Session>();
  readonly oidc = signal<Oidc>();
  /** Whether a saved credential is being checked. */
  readonly isRestoring = signal(true);
  /** The way in that is being tried. The other stays open, and takes its place. */
  readonly busy = signal<Way>();
  readonly problem = signal<string>();
  private heartbeatMs: number | undefined;
  /** Aborts when the session ends, or the sign-in that would have started it. */
  private lifetime = new AbortController();

  constructor() {
    addEventListener('popstate', () => {
      if (!this.session.value && !this.isRestoring.value) hideAddress();
    });
    // A page that the Back button revives may have missed a sign-out or a sign-in.
    addEventListener('pageshow', ({ persisted }) => {
      if (persisted) void this.restore();
    });
  }

  restore(): Promise<void> {
    this.isRestoring.value = true;
    return this.attempt('saved', async (lifetime) => {
      const response = await fetch('config.json', { signal: lifetime });
      const { oidc, heartbeat_s } = (await response.json()) as ConsoleConfig;
      this.heartbeatMs = heartbeat_s * 1000;
      if (oidc) this.oidc.value = new (await import('./oidc.js')).Oidc(oidc);
      const fromProvider = await this.oidc.value?.finish();
      lifetime.throwIfAborted();
      if (fromProvider) {
        noteProviderSignIn();
        saveCredential(fromProvider);
      }
      const saved = loadCredential();
      if (saved) await this.open(saved, lifetime);
      else hideAddress();
    });
  }

  signInWithKey(key: string): Promise<void> {
    return this.attempt('key', (lifetime) => this.open({ token: key }, lifetime));
  }

  signInWithOidc(): Promise<void> {
    return this.attempt('provider', async (lifetime) => this.oidc.value?.begin(hasSomebodyLeft(), lifetime));
  }

  signOut(): void {
    this.close();
    forgetAddress();
  }

  private async open(saved: SavedCredential, lifetime: AbortSignal): Promise<Session> {
    const credential = new Credential(saved, this.oidc.value, lifetime);
    const me = await credential.identify().catch((cause: unknown) => {
      if (!isRunfeedError(cause, 'unauthenticated')) throw cause;
      throw new Error(credential.explainRefusal(cause), { cause });
    });
    if (!me.scopes.includes('runs:read'))
      throw new Error('The console needs a credential with the runs:read scope.');
    credential.save();
    return (this.session.value = new Session(credential, me, this.heartbeatMs, (ending) => {
      if (ending === 'changed') void this.reopen(credential.saved);
      else this.close(ending.refusal);
    }));
  }

  private reopen(renewed: SavedCredential): Promise<void> {
    const text = this.withUnconfirmed(CHANGED);
    this.isRestoring.value = true;
    return this.attempt('saved', async (lifetime) => {
      const session = await this.open(renewed, lifetime).catch((cause: unknown) => {
        throw new Error(`${text} ${messageOf(cause)}`, { cause });
      });
      session.alert({ text });
    });
  }

  private close(problem = ''): void {
    batch(() => {
      this.problem.value = this.withUnconfirmed(problem);
      this.discardSession();
      this.settle();
    });
    forgetCredential();
    hideAddress();
  }

  private settle(): void {
    this.busy.value = undefined;
    this.isRestoring.value = false;
  }

  private withUnconfirmed(message: string): string {
    return this.session.value?.outbox.hasUnconfirmed() ? `${message} ${UNCONFIRMED}`.trim() : message;
  }

  private discardSession(): void {
    this.lifetime.abort();
    this.lifetime = new AbortController();
    this.session.value = undefined;
  }

  /** Takes the place of the session, or of the attempt before it. */
  private async attempt(way: Way, action: (lifetime: AbortSignal) => Promise<unknown>): Promise<void> {
    this.discardSession();
    const lifetime = this.lifetime.signal;
    this.busy.value = way;
    this.problem.value = undefined;
    try {
      await action(lifetime);
      if (!lifetime.aborted) this.settle();
    } catch (error) {
      if (!lifetime.aborted) this.close(messageOf(error));
    }
  }
}
