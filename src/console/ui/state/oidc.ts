import { ErrorResponse, OidcClient, WebStorageStateStore, type SigninResponse } from 'oidc-client-ts';
import { RunfeedError } from 'runfeed/client';
import type { OidcConfig } from '../../console-config.js';
import { messageOf } from '../model/format.js';
import {
  noteSomebodyLeft,
  OIDC_STATE_PREFIX,
  type Renewal,
  type SavedCredential,
} from './sign-in-storage.js';

const PROVIDER_TIMEOUT_S = 10;
/** The OAuth errors that are no verdict on a token. */
const PASSING_ERRORS = ['server_error', 'temporarily_unavailable', 'too_many_requests', 'slow_down'];

/** The history entry that a sign-in left from. */
interface Departure {
  hash: string;
  entryState: unknown;
}

function failed(cause: unknown): never {
  throw new Error(`Single sign-on failed: ${messageOf(cause)}`, { cause });
}

/** The library's own limit frees the connection, but covers only a response's headers. */
function inTime<Result>(work: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const giveUp = () => reject(new Error(`your provider did not answer in ${PROVIDER_TIMEOUT_S} s.`));
    const timer = setTimeout(giveUp, PROVIDER_TIMEOUT_S * 1000);
    void work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

function renewalFailed(cause: unknown): never {
  // The library throws a plain error for an ID token that is now somebody else's.
  const isFinal =
    cause instanceof ErrorResponse
      ? !PASSING_ERRORS.includes(cause.error ?? '')
      : /id.token/i.test(messageOf(cause));
  throw isFinal
    ? new RunfeedError('unauthenticated', `Your provider did not renew it: ${messageOf(cause)}`, { cause })
    : new RunfeedError('unavailable', 'Your provider cannot be reached to renew your token.', {
        status: 503,
        cause,
      });
}

/** The code flow with PKCE. It keeps no tokens: they belong to the session that gets them. */
export class Oidc {
  private readonly client: OidcClient;

  constructor({ issuer, client_id, scope, params }: OidcConfig) {
    this.client = new OidcClient({
      authority: issuer,
      client_id,
      scope,
      redirect_uri: new URL('.', location.href).href,
      extraQueryParams: params,
      requestTimeoutInSeconds: 2 * PROVIDER_TIMEOUT_S,
      stateStore: new WebStorageStateStore({ store: sessionStorage, prefix: OIDC_STATE_PREFIX }),
    });
  }

  /** Leaves for the provider. With `askAgain` the provider may not let its last user straight back in. */
  async begin(askAgain: boolean, lifetime: AbortSignal): Promise<void> {
    const state: Departure = { hash: location.hash, entryState: history.state };
    // Not `select_account`: some providers refuse it, and it reopens the last account with no password.
    const prompt = askAgain ? 'login' : undefined;
    const { url } = await inTime(this.client.createSigninRequest({ state, prompt })).catch(failed);
    lifetime.throwIfAborted();
    location.assign(url);
    // This page stays until the provider's arrives, and the person may use a key meanwhile.
    lifetime.addEventListener('abort', () => window.stop());
  }

  /** Finishes a sign-in that has just come back, if there is one. */
  async finish(): Promise<SavedCredential | undefined> {
    const { href, pathname, search } = location;
    if (!new URLSearchParams(search).has('state')) return undefined;
    history.replaceState(null, '', pathname);
    const { state } = await this.client
      .readSigninResponseState(href)
      .catch(() => failed('that sign-in is over, or began in another tab. Start again.'));
    const { hash, entryState } = state.data as Departure;
    history.replaceState(entryState, '', pathname + hash);
    const response = await inTime(this.client.processSigninResponse(href)).catch((cause: unknown) => {
      // A provider that turns an account away may still remember it, and would do so again unasked.
      noteSomebodyLeft();
      return failed(cause);
    });
    return credentialOf(response, response.refresh_token);
  }

  async renew(state: Renewal): Promise<SavedCredential> {
    const response = await inTime(
      this.client.useRefreshToken({ state, timeoutInSeconds: 2 * PROVIDER_TIMEOUT_S }),
    ).catch(renewalFailed);
    // A provider that does not rotate its refresh tokens sends none.
    return credentialOf(response, response.refresh_token ?? state.refresh_token);
  }
}

function credentialOf(response: SigninResponse, refresh_token: string | undefined): SavedCredential {
  const { access_token: token, id_token, scope, session_state, profile } = response;
  return {
    token,
    isFromProvider: true,
    renewal: refresh_token ? { refresh_token, id_token, scope, session_state, profile } : undefined,
  };
}
