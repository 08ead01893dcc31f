/**
 * How each provider lays out its endpoints and its tokens, for a directory that is set up as docs/providers.md says.
 *
 * - `endpoints` are relative to the issuer. `hasLoginDomain` puts `authorize` and `token` on another origin.
 * - `person(request)` gives the claims of an access token for a sign-in request's parameters, or nothing where the
 *   provider would give none for Runfeed. `idToken` has what its ID tokens add, and `service` a service's claims.
 * - `me` is what Runfeed should make of the person.
 */
export const CONSOLE = 'CONSOLE_CLIENT_ID';
const SERVICE = 'SERVICE_CLIENT_ID';
const ID = '6f1c2a54-8f0e-4d6b-9a57-3c1d7e9b2f40';
const RIGHTS = ['runs:read', 'runs:approve'];
const NAME = 'Maya Okafor';
const asked = ({ scope }, name) => scope.split(' ').includes(name);

export const SHAPES = {
  'Entra ID': {
    endpoints: {
      authorize: 'oauth2/v2.0/authorize',
      token: 'oauth2/v2.0/token',
      keys: 'discovery/v2.0/keys',
    },
    header: { typ: 'JWT' },
    needsOfflineAccess: true,
    person: (request) =>
      asked(request, 'api://API_CLIENT_ID/access') && {
        aud: 'API_CLIENT_ID',
        azp: CONSOLE,
        sub: 'pairwise-for-the-api',
        oid: ID,
        tid: 'DIRECTORY_ID',
        name: NAME,
        preferred_username: 'maya@example.com',
        roles: RIGHTS,
        scp: 'access',
        ver: '2.0',
      },
    idToken: { sub: 'pairwise-for-the-console', oid: ID, tid: 'DIRECTORY_ID', name: NAME, ver: '2.0' },
    service: {
      aud: 'API_CLIENT_ID',
      azp: SERVICE,
      sub: 'sp-1',
      oid: 'sp-1',
      roles: ['runs:write'],
      ver: '2.0',
    },
    me: { subject: ID, name: NAME, tenant_id: 'acme' },
  },

  Okta: {
    endpoints: {
      authorize: 'SERVER_ID/v1/authorize',
      token: 'SERVER_ID/v1/token',
      keys: 'SERVER_ID/v1/keys',
    },
    needsOfflineAccess: true,
    person: ({ scope }) => ({
      ver: 1,
      aud: 'api://runfeed',
      cid: CONSOLE,
      uid: '00u1abcd',
      sub: 'maya@example.com',
      scp: scope.split(' '),
      groups: ['Everyone', 'finance'],
      name: NAME,
    }),
    idToken: { ver: 1, sub: '00u1abcd', amr: ['pwd'], at_hash: 'aGFzaA' },
    me: { subject: 'maya@example.com', name: NAME, tenant_id: 'acme', groups: ['Everyone', 'finance'] },
  },

  Auth0: {
    endpoints: { authorize: 'authorize', token: 'oauth/token', keys: '.well-known/jwks.json' },
    header: { typ: 'JWT' },
    needsOfflineAccess: true,
    person: ({ audience, organization, scope }) =>
      audience && {
        aud: [audience, 'https://acme.us.auth0.com/userinfo'],
        azp: CONSOLE,
        sub: 'auth0|602c0dca',
        org_id: organization,
        scope,
        permissions: RIGHTS,
        'https://runfeed.example.com/name': NAME,
      },
    idToken: { sub: 'auth0|602c0dca', org_id: 'org_acme' },
    service: {
      aud: 'https://runfeed.example.com',
      azp: SERVICE,
      sub: `${SERVICE}@clients`,
      gty: 'client-credentials',
      org_id: 'org_acme',
      scope: 'runs:write',
      permissions: ['runs:write'],
    },
    me: { subject: 'auth0|602c0dca', name: NAME, tenant_id: 'org_acme' },
  },

  Keycloak: {
    endpoints: {
      authorize: 'acme/protocol/openid-connect/auth',
      token: 'acme/protocol/openid-connect/token',
      keys: 'acme/protocol/openid-connect/certs',
    },
    header: { typ: 'JWT' },
    person: () => ({
      typ: 'Bearer',
      aud: ['runfeed', 'account'],
      azp: CONSOLE,
      sub: ID,
      realm_access: { roles: ['offline_access', 'uma_authorization'] },
      resource_access: { runfeed: { roles: RIGHTS }, account: { roles: ['view-profile'] } },
      scope: 'openid profile email',
      name: NAME,
      preferred_username: 'maya',
      groups: ['finance'],
    }),
    idToken: { typ: 'ID', azp: CONSOLE, sub: ID, at_hash: 'aGFzaA' },
    service: {
      typ: 'Bearer',
      aud: 'runfeed',
      azp: SERVICE,
      sub: 'b7e0c1de-52aa-4f0b-8d11-0c9e6a4f7d23',
      resource_access: { runfeed: { roles: ['runs:write'] } },
      preferred_username: 'service-account-billing',
    },
    me: { subject: ID, name: NAME, tenant_id: 'acme', groups: ['finance'] },
  },

  Cognito: {
    endpoints: {
      authorize: '/oauth2/authorize',
      token: '/oauth2/token',
      keys: 'POOL_ID/.well-known/jwks.json',
    },
    hasLoginDomain: true,
    person: ({ scope }) =>
      scope === 'openid' && {
        token_use: 'access',
        client_id: CONSOLE,
        sub: ID,
        'cognito:groups': ['finance'],
        scope,
        username: 'maya',
        version: 2,
      },
    idToken: { token_use: 'id', sub: ID, 'cognito:groups': ['finance'], 'cognito:username': 'maya' },
    service: {
      token_use: 'access',
      client_id: SERVICE,
      sub: SERVICE,
      scope: 'runfeed/runs:write',
      version: 2,
    },
    me: { subject: ID, name: 'maya', tenant_id: 'acme', groups: ['finance'] },
  },
};
