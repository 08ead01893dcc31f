import { UserManager, WebStorageStateStore } from 'oidc-client-ts';
import { RunfeedError, type Token } from 'runfeed/client';
import type { OidcConfig } from '../../console-config.js';
import { messageOf } from '../model/format.js';
import { replaceAddress } from './page.js';

function failed(cause: unknown): never {
  throw new Error(`Single sign-on failed: ${messageOf(cause)}`, { cause });
}

/** Sign-in by the code flow with PKCE. Tokens stay in this tab's session storage. */
export class Oidc {
  private readonly users: UserManager;

  constructor({ issuer, audience, client_id, scope }: OidcConfig) {
    const store = new WebStorageStateStore({ store: sessionStorage });
    this.users = new UserManager({
      authority: issuer,
      client_id,
      scope,
      redirect_uri: new URL('.', location.href).href,
      extraQueryParams: { audience },
      stateStore: store,
      userStore: store,
      automaticSilentRenew: false,
    });
  }

  /** Leaves for the provider. With `askAgain` the provider may not let its last user straight back in. */
  begin(askAgain: boolean): Promise<void> {
    return this.users
      .signinRedirect({ state: location.hash, prompt: askAgain ? 'login' : undefined })
      .catch(failed);
  }

  /** Finishes a sign-in that has just come back, and gives the token of whoever is signed in. */
  async resume(): Promise<Token | undefined> {
    const { href, pathname, search } = location;
    if (new URLSearchParams(search).has('state')) {
      replaceAddress(pathname);
      const { state } = await this.users.signinRedirectCallback(href).catch(failed);
      if (typeof state === 'string') replaceAddress(pathname + state);
    }
    const user = await this.users.getUser();
    if (!user) return undefined;
    const unused = [user.access_token];
    // The client asks again only after a 401.
    return () => unused.pop() ?? this.renew();
  }

  forget(): Promise<void> {
    return this.users.removeUser();
  }

  private async renew(): Promise<string> {
    const user = await this.users.getUser();
    const renewed = user?.refresh_token ? await this.users.signinSilent().catch(() => null) : null;
    if (renewed) return renewed.access_token;
    throw new RunfeedError(
      'unauthenticated',
      "Your provider's token has expired, or is not meant for this Runfeed.",
    );
  }
}
