/** What the console needs to know before anybody has signed in. None of it is secret. */
export interface ConsoleConfig {
  oidc: OidcConfig | null;
  heartbeat_s: number;
}

export interface OidcConfig {
  issuer: string;
  client_id: string;
  scope: string;
  /** Further parameters of the sign-in request. */
  params: Record<string, string>;
}
