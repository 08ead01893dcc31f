import { OidcClient, WebStorageStateStore, type SigninResponse } from 'oidc-client-ts';
import type { OidcConfig } from '../../console-config.js';
import { messageOf } from '../model/format.js';
import { OIDC_STATE_PREFIX, type Renewal, type SavedCredential } from './sign-in-storage.js';

const RENEWAL_TIMEOUT_S = 10;

/** The history entry that a sign-in left from. */
interface Departure {
  hash: string;
  entryState: unknown;
}

function failed(cause: unknown): never {
  throw new Error(`Single sign-on failed: ${messageOf(cause)}`, { cause });
}

/** The code flow with PKCE. It keeps no tokens: they belong to the session that gets them. */
export class Oidc {
  private readonly client: OidcClient;

  constructor({ issuer, audience, client_id, scope }: OidcConfig) {
    this.client = new OidcClient({
      authority: issuer,
      client_id,
      scope,
      redirect_uri: new URL('.', location.href).href,
      extraQueryParams: { audience },
      stateStore: new WebStorageStateStore({ store: sessionStorage, prefix: OIDC_STATE_PREFIX }),
    });
  }

  /** Leaves for the provider. With `askAgain` the provider may not let its last user straight back in. */
  async begin(askAgain: boolean): Promise<void> {
    const state: Departure = { hash: location.hash, entryState: history.state };
    // Not `select_account`: some providers refuse it, and it reopens the last account with no password.
    const prompt = askAgain ? 'login' : undefined;
    const { url } = await this.client.createSigninRequest({ state, prompt }).catch(failed);
    location.assign(url);
  }

  /** Finishes a sign-in that has just come back, if there is one. */
  async finish(): Promise<SavedCredential | undefined> {
    const { href, pathname, search } = location;
    if (!new URLSearchParams(search).has('state')) return undefined;
    history.replaceState(null, '', pathname);
    const response = await this.client.processSigninResponse(href).catch(failed);
    const { hash, entryState } = response.userState as Departure;
    history.replaceState(entryState, '', pathname + hash);
    return credentialOf(response, response.refresh_token);
  }

  async renew(state: Renewal): Promise<SavedCredential> {
    const response = await this.client.useRefreshToken({ state, timeoutInSeconds: RENEWAL_TIMEOUT_S });
    // A provider that does not rotate its refresh tokens sends none.
    return credentialOf(response, response.refresh_token ?? state.refresh_token);
  }
}

function credentialOf(response: SigninResponse, refresh_token: string | undefined): SavedCredential {
  const { access_token: token, id_token, scope, session_state, profile } = response;
  return {
    token,
    renewal: refresh_token ? { refresh_token, id_token, scope, session_state, profile } : undefined,
  };
}
