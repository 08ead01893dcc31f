import 'reflect-metadata';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { decodeJwt, exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { Settings } from '../../src/config/settings.js';
import { checked } from '../../src/validation/check.js';
import { Api, outcome, USER_SCOPES } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { AUDIENCE, CONSOLE_CLIENT_ID, startProvider } from '../support/oidc-provider.js';
import { serve } from '../support/service.js';
import { range, until } from '../support/until.js';

let provider;
let service;

/** Each block has a provider and a service of its own, so that no cached key carries over. */
function useSignIn(settings) {
  beforeAll(async () => {
    provider = await startProvider({ accounts: { maya: { groups: ['finance'] } } });
    service = await serve({ ...provider.settings, ...settings });
  });
  afterAll(() => Promise.all([service.stop(), provider.stop()]));
}

const bearer = (token) => new Api(service.url, token);
const signIn = async (claims) => bearer(await provider.token(claims));
const me = async (claims) => (await signIn(claims)).get('/me');
const inSeconds = (seconds) => Math.ceil(Date.now() / 1000) + seconds;

test('an issuer with no source of rights stops the start, which names both sources', () => {
  const issuer = { oidcIssuer: 'http://127.0.0.1:1', oidcAudience: AUDIENCE };
  for (const settings of [issuer, { ...issuer, oidcGroupScopes: {} }])
    expect(() => checked(Settings, settings)).toThrow(/RUNFEED_OIDC_GROUP_SCOPES.*RUNFEED_OIDC_SCOPES_CLAIM/);
});

test.each([
  [{ oidcTenant: 'acme', oidcTenantClaim: 'org_id' }, 'RUNFEED_OIDC_TENANT '],
  [{ oidcTenant: 'acme', oidcAllowUntenanted: true }, 'RUNFEED_OIDC_TENANT '],
  [{ oidcScopePrefix: 'runfeed/' }, 'RUNFEED_OIDC_SCOPES_CLAIM'],
  [{ oidcAudience: 'one,' }, 'oidcAudience must'],
  [{ oidcConsoleParams: 'organization=a&response_type=token' }, 'oidcConsoleParams must'],
  [{ oidcConsoleParams: '{"organization": "a"}' }, 'oidcConsoleParams must'],
])('%j stops the start', (settings, cause) => {
  expect(() => checked(Settings, settings)).toThrow(cause);
});

describe('with one tenant, a prefix on scopes, and other claims for the subject and the audience', () => {
  useSignIn({
    oidcTenant: 'initech',
    oidcScopePrefix: 'runfeed/',
    oidcSubjectClaim: 'oid',
    oidcAudienceClaim: 'client_id',
    oidcAudience: 'console, backend',
  });

  test('no claim changes the tenant, and only prefixed scopes count, apart from keys:issue', async () => {
    const scope = 'runfeed/runs:read runs:all billing/runs:write runfeed/keys:issue';
    const { body } = await me({ oid: 'o-1', tenant_id: 'globex', scope });
    expect(body).toMatchObject({ subject: 'o-1', tenant_id: 'initech', scopes: ['runs:read'] });
  });

  test('sub and aud stand in for neither', async () => {
    expect((await me()).body.detail).toContain('oid claim');
    for (const client_id of ['other', undefined])
      expect((await me({ oid: 'o-1', aud: 'backend', client_id })).body.detail).toContain('client_id claim');
  });
});

describe('with rights from groups alone', () => {
  useSignIn({
    oidcScopesClaim: undefined,
    oidcGroupScopes: { staff: ['runs:read'], admins: ['runs:read', 'keys:issue'] },
  });

  test('the scopes that a client asked for count for nothing', async () => {
    const scope = 'runs:read runs:approve runs:all';
    expect((await me({ scope })).body.scopes).toEqual([]);
    expect((await me({ scope, groups: ['staff'] })).body.scopes).toEqual(['runs:read']);
  });

  test('a group can be given keys:issue', async () => {
    const admin = await signIn({ groups: ['admins'] });
    expect(outcome(await admin.post('/keys', { subject: 'owner', scopes: ['runs:read'] }))).toBe('201');
  });
});

describe('with rights from the scope claim', () => {
  useSignIn();

  test('a token stands for its subject, tenant, groups and known scopes', async () => {
    const { body } = await me({ sub: 'žofia', groups: ['finance'], scope: 'openid runs:read' });
    expect(body).toMatchObject({
      subject: 'žofia',
      tenant_id: 'acme',
      all_tenants: false,
      groups: ['finance'],
      scopes: ['runs:read'],
      key_id: null,
    });
  });

  test('its name is shown, and one that cannot be is left out without refusing the token', async () => {
    expect((await me({ name: ' Žofia Nováková ' })).body.name).toBe('Žofia Nováková');
    for (const name of [undefined, null, '', ' ', 7, ['Maya'], {}, 'a\0b', '\ud800', 'x'.repeat(256)])
      expect((await me({ name })).body).toMatchObject({ subject: 'owner', name: null });
  });

  test('a token from the code flow with PKCE is accepted', async () => {
    const client = { client_id: CONSOLE_CLIENT_ID, redirect_uri: `${service.url}/console` };
    provider.allowRedirect(client.redirect_uri);
    const cookies = [];
    async function redirectFrom(url, body) {
      const headers = { cookie: cookies.join('; ') };
      const response = await fetch(url, { method: body ? 'POST' : 'GET', body, headers, redirect: 'manual' });
      cookies.push(...response.headers.getSetCookie().map((cookie) => cookie.split(';')[0]));
      return new URL(response.headers.get('location'), url);
    }
    const code_verifier = 'v'.repeat(43);
    const query = new URLSearchParams({
      ...client,
      response_type: 'code',
      scope: 'openid runs:read',
      code_challenge: createHash('sha256').update(code_verifier).digest('base64url'),
      code_challenge_method: 'S256',
    });
    const login = await redirectFrom(`${provider.issuer}/auth?${query}`);
    const back = await redirectFrom(await redirectFrom(login, 'login=maya'));
    const code = back.searchParams.get('code');
    const body = new URLSearchParams({ ...client, grant_type: 'authorization_code', code, code_verifier });
    const tokens = await (await fetch(`${provider.issuer}/token`, { method: 'POST', body })).json();

    expect(await bearer(tokens.access_token).ok('GET', '/me')).toMatchObject({
      subject: 'maya',
      groups: ['finance'],
      scopes: ['runs:read'],
    });
    expect(outcome(await bearer(tokens.id_token).get('/me'))).toBe('401 unauthenticated');
  });

  test.each([
    ['another issuer', { iss: 'https://other.example.com' }],
    ['no issuer', { iss: undefined }],
    ['another audience', { aud: 'https://other.example.com' }],
    ['an expiry in the past', { exp: inSeconds(-5) }],
    ['no expiry', { exp: undefined }],
    ['a start in the future', { nbf: inSeconds(3_600) }],
    ['no subject', { sub: undefined }],
    ['a list as its subject', { sub: ['owner'] }],
    ['no tenant', { tenant_id: undefined }],
    ['a null tenant', { tenant_id: null }],
    ['an empty tenant', { tenant_id: '' }],
    ['a list of tenants', { tenant_id: ['acme', 'globex'] }],
    ['an empty list of tenants', { tenant_id: [] }],
    ['a tenant number that a double may have changed', { tenant_id: 2 ** 53 }],
    ['a fraction as its tenant', { tenant_id: 1.5 }],
  ])('a token with %s is refused', async (_, claims) => {
    expect(outcome(await me(claims))).toBe('401 unauthenticated');
  });

  test('a token that is unsigned, signed with a shared secret or altered is refused', async () => {
    const genuine = await provider.token();
    const claims = { ...decodeJwt(genuine), tenant_id: 'globex' };
    const unsigned = new UnsecuredJWT(claims).encode();
    const shared = await new SignJWT(claims).setProtectedHeader({ alg: 'HS256' }).sign(new Uint8Array(32));
    const altered = genuine.split('.').with(1, unsigned.split('.')[1]).join('.');
    for (const token of [unsigned, shared, altered, 'a.b.c', 'text'])
      expect(outcome(await bearer(token).get('/me'))).toBe('401 unauthenticated');
  });

  test('a tenant can be a number or a list of one', async () => {
    for (const tenant_id of [42, [42], ['42']]) expect((await me({ tenant_id })).body.tenant_id).toBe('42');
  });

  test('groups that were left out are not taken for none', async () => {
    for (const claims of [{ _claim_names: { groups: 'src1' } }, { hasgroups: true }])
      expect((await me(claims)).body).toMatchObject({
        status: 401,
        detail: expect.stringContaining('too many groups'),
      });
    expect(outcome(await me({ _claim_names: { address: 'src1' } }))).toBe('200');
  });

  test('WWW-Authenticate tells a missing credential from a bad one, and names a missing scope', async () => {
    const challenge = async (api, path = '/runs') => (await api.get(path)).headers.get('www-authenticate');
    const realm = 'Bearer realm="runfeed"';
    expect(await challenge(bearer())).toBe(realm);
    for (const api of [bearer('rf_wrong'), await signIn({ exp: inSeconds(-5) })])
      expect(await challenge(api)).toBe(`${realm}, error="invalid_token"`);
    expect(await challenge(await signIn({ scope: '' }))).toBe(
      `${realm}, error="insufficient_scope", scope="runs:read"`,
    );
    expect(await challenge(await signIn(), '/nowhere')).toBeNull();
  });

  test('a refusal says what is wrong with the token', async () => {
    const [header, payload] = (await provider.token()).split('.');
    for (const [token, reason] of [
      [await provider.token({ exp: inSeconds(-5) }), 'has expired'],
      [await provider.token({ exp: inSeconds(-500) }), 'has expired'],
      [await provider.token({ aud: 'other' }), 'aud claim'],
      [`${header}.${payload}.c2lnbmVk`, 'not signed with a key'],
      ['opaque', 'neither an API key nor a signed JWT'],
    ])
      expect((await bearer(token).get('/me')).body.detail).toContain(reason);
  });

  test('one audience among several is enough, and a start a moment ahead is put down to the clocks', async () => {
    expect(outcome(await me({ aud: ['account', AUDIENCE], nbf: inSeconds(2) }))).toBe('200');
  });

  test('no claim makes a token all-tenant', async () => {
    const runId = await (await signIn()).startRun();
    const scope = 'runs:read runs:all keys:issue';
    const outsider = await signIn({ sub: 'runfeed:root', tenant_id: '*', all_tenants: true, scope });
    const key = { subject: 'x', scopes: ['runs:read', 'runs:all'], all_tenants: true };
    expect(await outsider.ok('GET', '/me')).toMatchObject({ tenant_id: '*', all_tenants: false });
    expect(outcome(await outsider.get(`/runs/${runId}`))).toBe('404 run_not_found');
    expect(outcome(await outsider.get('/metrics'))).toBe('403 forbidden');
    expect(outcome(await outsider.post('/keys', key))).toBe('403 forbidden');
  });

  test('the claim never gives keys:issue', async () => {
    for (const scope of ['runs:read runs:all keys:issue', ['runs:read', 'runs:all', 'keys:issue']]) {
      const user = await signIn({ scope });
      expect((await user.ok('GET', '/me')).scopes).toEqual(['runs:read', 'runs:all']);
      expect(outcome(await user.post('/keys', { subject: 'cfo', scopes: ['runs:read'] }))).toBe(
        '403 forbidden',
      );
    }
  });

  test.each([
    ['typ', 'ID'],
    ['typ', 'Refresh'],
    ['typ', 'Logout'],
    ['token_use', 'id'],
    ['token_type', 'id_token'],
    ['token_usage', 'identity_token'],
    ['tokenName', 'id_token'],
    ['at_hash', 'aGFzaA'],
    ['c_hash', 'aGFzaA'],
    ['s_hash', 'aGFzaA'],
  ])('a token whose %s is %s is not an access token, and is told so', async (claim, value) => {
    const response = await me({ [claim]: value });
    expect(outcome(response)).toBe('401 unauthenticated');
    expect(response.body.detail).toContain(`${claim} claim marks it as an ID token`);
  });

  test.each([
    ['Keycloak', { typ: 'Bearer', nonce: 'n', azp: 'console', sid: 's', auth_time: 1 }],
    ['Cognito', { token_use: 'access', client_id: 'console' }],
    ['ForgeRock', { tokenName: 'access_token', token_type: 'Bearer' }],
    ['Dex', { sub: 'CgRtYXlhEgRsZGFw', at_hash: 'aGFzaA', nonce: 'n' }],
    ['Entra', { idtyp: 'user', amr: ['pwd'], ver: '2.0' }],
  ])('an access token with the claims of %s is accepted', async (_, claims) => {
    expect(outcome(await me(claims))).toBe('200');
  });

  test("a feed ends within 5 s of its token's expiry", async () => {
    const runId = await (await signIn()).startRun();
    const exp = inSeconds(2);
    const brief = await signIn({ exp });
    const feed = await brief.feed(`/runs/${runId}/live`);
    await feed.done;
    expect(feed.end).toEqual({ reason: 'access_ended', cursor: 0 });
    expect(Date.now()).toBeGreaterThanOrEqual(exp * 1000);
    expect(Date.now()).toBeLessThan(exp * 1000 + 5_000);
    expect(outcome(await brief.get('/me'))).toBe('401 unauthenticated');
  });

  test('the first token signed with a new key is accepted, and a withdrawn key stops working', async () => {
    const [first, second] = [await signIn(), await signIn()];
    provider.rotate({ keepOld: true });
    expect(outcome(await me())).toBe('200');
    expect(outcome(await first.get('/me'))).toBe('200');
    provider.rotate();
    expect(outcome(await me())).toBe('200');
    expect(outcome(await second.get('/me'))).toBe('401 unauthenticated');
  });

  test('tokens with an unknown key do not make it flood the provider, even one that is failing', async () => {
    const stale = await signIn();
    provider.rotate();
    await me();
    for (const away of [false, true]) {
      Object.assign(provider, { away, requests: [] });
      const startedAt = Date.now();
      await Promise.all(range(30).map(() => stale.get('/me').then(() => stale.get('/me'))));
      expect(provider.requests.length).toBeLessThanOrEqual(1 + (Date.now() - startedAt) / 1000);
    }
    provider.away = false;
  });
});

describe('with configured claims', () => {
  useSignIn({
    oidcTenantClaim: 'https://example.com/org',
    oidcGroupsClaim: 'realm_access.roles',
    oidcScopesClaim: 'scp',
    oidcNameClaim: 'profile.display',
    oidcGroupScopes: { finance: ['runs:approve'] },
    oidcAllowUntenanted: true,
  });

  test('a provider that is away gives 503 until it is back, and after that known keys outlast it', async () => {
    const [early, late] = [await signIn(), await signIn()];
    provider.away = true;
    const refused = await early.get('/me');
    expect(outcome(refused)).toBe('503 unavailable');
    expect(refused.headers.get('retry-after')).toBe('5');
    expect(outcome(await service.root.get('/me'))).toBe('200');
    expect(service.logs.join('')).toContain('RUNFEED_OIDC_ISSUER');

    provider.away = false;
    await until(async () => (await early.get('/me')).status === 200);
    provider.away = true;
    expect(outcome(await late.get('/me'))).toBe('200');
    provider.away = false;
  });

  test('claims are found by a URL or a dotted path, and groups add scopes', async () => {
    const { body } = await me({
      'https://example.com/org': 'globex',
      realm_access: { roles: ['finance', 'constructor'] },
      scp: ['runs:read'],
      groups: ['ignored'],
      name: 'Ignored',
      profile: { display: 'Maya' },
    });
    expect(body).toMatchObject({
      name: 'Maya',
      tenant_id: 'globex',
      groups: ['finance', 'constructor'],
      scopes: ['runs:read', 'runs:approve'],
    });
  });

  test('a token with no tenant reaches untenanted runs and no others', async () => {
    await (await service.root.issue()).startRun();
    const user = await signIn({ scp: [...USER_SCOPES, 'runs:all'] });
    const runId = await user.startRun();
    expect((await user.ok('GET', '/runs')).items).toMatchObject([{ run_id: runId, tenant_id: null }]);
    expect(outcome(await me({ 'https://example.com/org': '' }))).toBe('401 unauthenticated');
  });
});

describe('with a provider that types its tokens in their header', () => {
  const keep = useCleanup(afterAll);

  test('only access tokens and untyped ones are accepted', async () => {
    const { publicKey, privateKey } = await generateKeyPair('ES256');
    const keys = [await exportJWK(publicKey)];
    const server = createServer((_, response) =>
      response.end(JSON.stringify({ issuer: iss, jwks_uri: `${iss}/keys`, keys })),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    await keep({ stop: () => server.close().closeAllConnections() });
    const iss = `http://127.0.0.1:${server.address().port}`;
    service = await keep(serve({ oidcIssuer: iss, oidcAudience: AUDIENCE, oidcScopesClaim: 'scope' }));

    async function statusOf(typ) {
      const claims = { iss, aud: AUDIENCE, sub: 'maya', tenant_id: 'acme', exp: inSeconds(60) };
      const token = await new SignJWT(claims).setProtectedHeader({ alg: 'ES256', typ }).sign(privateKey);
      return (await bearer(token).get('/me')).status;
    }
    for (const typ of [undefined, 'JWT', 'at+jwt', 'application/at+jwt'])
      expect([typ, await statusOf(typ)]).toEqual([typ, 200]);
    for (const typ of ['id_token+jwt', 'application/id+JWT', 'logout+jwt'])
      expect([typ, await statusOf(typ)]).toEqual([typ, 401]);
  });
});
