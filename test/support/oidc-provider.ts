import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import Provider from 'oidc-provider';
import { createMemoryAdapter } from 'oidc-provider/lib/adapters/memory_adapter.js';

export const AUDIENCE = 'https://runfeed.example.com';
export const CONSOLE_CLIENT_ID = 'console';

const SCOPE = 'runs:read runs:write runs:respond runs:approve';
const BACKEND = {
  client_id: 'backend',
  client_secret: 'secret-for-tests',
  token_endpoint_auth_method: 'client_secret_post',
  grant_types: ['client_credentials'],
  response_types: [],
};
const LOGIN_PAGE = `<!doctype html><html lang="en"><title>Sign in</title><link rel="icon" href="data:,">
<form method="post"><label>User <input name="login"></label><button>Sign in</button>
<button name="cancel">Cancel</button></form></html>`;

const newKey = () => ({
  ...generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' }),
  kid: randomUUID(),
});

/** Signs in whoever is named, and consents for them. The provider's own pages load a web font. */
async function interact(provider, request, response) {
  if (request.method === 'GET') return response.setHeader('Content-Type', 'text/html').end(LOGIN_PAGE);
  const form = new URLSearchParams(await text(request));
  if (form.has('cancel')) {
    const refusal = { error: 'access_denied', error_description: 'The user cancelled.' };
    return provider.interactionFinished(request, response, refusal);
  }
  const accountId = form.get('login');
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(AUDIENCE, params.scope);
  const consent = { grantId: await grant.save() };
  await provider.interactionFinished(request, response, { login: { accountId }, consent });
}

/**
 * A real OpenID provider on loopback, whose access tokens are JWTs. `settings` and `env` point a service at it.
 *
 * - `token(claims)` gets a token from its token endpoint, by default for the user `owner` of the tenant acme. A claim
 *   set to undefined is left out.
 * - `allowRedirect(uri)` registers the public client for the code flow with PKCE. Its login page has a field "User"
 *   and the buttons "Sign in" and "Cancel"; `accounts` holds further claims by user, and `tokenS` is how long those
 *   tokens last. With `refreshTokens` it also gives refresh tokens, each good once: a second use revokes its
 *   successors. All three are fields of the result too, and can be changed. `renewals` holds `ok` or the error for
 *   each use of a refresh token.
 * - `rotate()` signs with a new key from now on, and withdraws the old ones unless `keepOld` is set.
 * - While `away` is true it answers 503. `requests` lists the paths that it was asked for.
 */
export async function startProvider({ accounts = {}, tokenS = 600, refreshTokens = false } = {}) {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const adapter = createMemoryAdapter();
  let keys = [newKey()];
  let clients = [BACKEND];
  let provider;

  function chooseClaims(context, _token, { payload }) {
    const chosen = context.get('x-claims');
    const claims = chosen
      ? JSON.parse(decodeURIComponent(chosen))
      : Object.entries(handle.accounts[payload.sub] ?? {});
    payload.tenant_id = 'acme';
    for (const [name, value] of claims) payload[name] = value;
  }

  function configure() {
    provider = new Provider(issuer, {
      adapter,
      clients,
      jwks: { keys },
      cookies: { keys: ['cookie-key-for-tests'] },
      clientBasedCORS: () => true,
      findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
      issueRefreshToken: () => handle.refreshTokens,
      rotateRefreshToken: true,
      formats: { customizers: { jwt: chooseClaims } },
      ttl: {
        AccessToken: () => handle.tokenS,
        RefreshToken: 600,
        ClientCredentials: 600,
        IdToken: 600,
        Interaction: 600,
        Session: 600,
        Grant: 600,
      },
      features: {
        devInteractions: { enabled: false },
        clientCredentials: { enabled: true },
        resourceIndicators: {
          defaultResource: () => AUDIENCE,
          useGrantedResource: () => true,
          getResourceServerInfo: () => ({ scope: SCOPE, accessTokenFormat: 'jwt' }),
        },
      },
    });
    const note = (context, result) => {
      if (context.oidc.params?.grant_type === 'refresh_token') handle.renewals.push(result);
    };
    provider.on('grant.success', (context) => note(context, 'ok'));
    provider.on('grant.error', (context, error) => note(context, error.message));
  }

  const handle = {
    issuer,
    accounts,
    tokenS,
    refreshTokens,
    renewals: [],
    away: false,
    requests: [],
    settings: { oidcIssuer: issuer, oidcAudience: AUDIENCE, oidcScopesClaim: 'scope' },
    env: { RUNFEED_OIDC_ISSUER: issuer, RUNFEED_OIDC_AUDIENCE: AUDIENCE, RUNFEED_OIDC_SCOPES_CLAIM: 'scope' },

    async token(claims = {}) {
      const entries = Object.entries({ sub: 'owner', ...claims });
      const chosen = entries.map((entry) => entry.filter((part) => part !== undefined));
      const { client_id, client_secret } = BACKEND;
      const response = await fetch(`${issuer}/token`, {
        method: 'POST',
        headers: { 'x-claims': encodeURIComponent(JSON.stringify(chosen)) },
        body: new URLSearchParams({
          grant_type: 'client_credentials',
          client_id,
          client_secret,
          scope: SCOPE,
        }),
      });
      if (!response.ok) throw new Error(`The provider refused a token: ${await response.text()}`);
      return (await response.json()).access_token;
    },

    allowRedirect(uri) {
      clients = [
        BACKEND,
        {
          client_id: CONSOLE_CLIENT_ID,
          token_endpoint_auth_method: 'none',
          grant_types: ['authorization_code', 'refresh_token'],
          redirect_uris: [uri],
        },
      ];
      configure();
    },

    rotate({ keepOld = false } = {}) {
      keys = [newKey(), ...(keepOld ? keys : [])];
      configure();
    },

    async stop() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };

  configure();
  server.on('request', (request, response) => {
    handle.requests.push(request.url);
    if (handle.away) response.writeHead(503).end();
    else if (!request.url.startsWith('/interaction/')) provider.callback()(request, response);
    else interact(provider, request, response).catch((error) => response.writeHead(400).end(error.message));
  });
  return handle;
}
