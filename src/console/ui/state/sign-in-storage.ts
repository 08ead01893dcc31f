/** What the browser remembers of a sign-in. There is one slot, so no credential can lie hidden behind another. */
import type { UserProfile } from 'oidc-client-ts';

const CREDENTIAL = 'runfeed.credential';
const SIGNED_OUT = 'runfeed.signed-out';
/** Starts the names of sign-ins that have left for the provider. */
export const OIDC_STATE_PREFIX = 'runfeed.oidc.';

/** What the provider needs in order to renew an access token. */
export interface Renewal {
  refresh_token: string;
  id_token?: string;
  scope?: string;
  session_state: string | null;
  profile: UserProfile;
}

export interface SavedCredential {
  /** An API key or an access token. */
  token: string;
  isFromProvider?: true;
  renewal?: Renewal;
}

export function loadCredential(): SavedCredential | undefined {
  const text = sessionStorage.getItem(CREDENTIAL);
  return text === null ? undefined : (JSON.parse(text) as SavedCredential);
}

/** Session storage outlasts a reload, and not the tab. */
export function saveCredential(credential: SavedCredential): void {
  sessionStorage.setItem(CREDENTIAL, JSON.stringify(credential));
}

export function forgetCredential(): void {
  if (sessionStorage.getItem(CREDENTIAL) !== null) noteSomebodyLeft();
  sessionStorage.removeItem(CREDENTIAL);
  // The Back button could otherwise finish a sign-in that the last person abandoned.
  for (const name of Object.keys(sessionStorage))
    if (name.startsWith(OIDC_STATE_PREFIX)) sessionStorage.removeItem(name);
}

/** Whether the provider may remember somebody who has left. Its cookie belongs to every tab, and so does this. */
export function hasSomebodyLeft(): boolean {
  return localStorage.getItem(SIGNED_OUT) !== null;
}

export function noteSomebodyLeft(): void {
  localStorage.setItem(SIGNED_OUT, '');
}

export function noteProviderSignIn(): void {
  localStorage.removeItem(SIGNED_OUT);
}
