import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { parseEnv } from 'node:util';
import { decodeJwt } from 'jose';
import { Api, approval, outcome } from '../support/api.js';
import { button, connectionIs, sees, signIn, useBrowser } from '../support/browser.js';
import { useCleanup } from '../support/cleanup.js';
import { useSpawnedService } from '../support/console-service.js';
import { createDatabase } from '../support/database.js';
import { runfeed, spawnService } from '../support/process.js';
import { SHAPES } from './provider-shapes.js';
import { startShapedProvider } from './shaped-provider.js';

const keep = useCleanup(afterAll);
const newTab = useBrowser({ ignoreHTTPSErrors: true });

/** A provider, and the manual's own recipe for it with only the issuer's host changed. */
async function followRecipe(name) {
  const section = readFileSync('docs/providers.md', 'utf8').split(`\n## ${name}\n`)[1];
  const recipe = parseEnv(/```ini\n([^]*?)```/.exec(section)[1]);
  const provider = await keep(startShapedProvider(SHAPES[name], recipe.RUNFEED_OIDC_ISSUER));
  const env = { ...recipe, RUNFEED_OIDC_ISSUER: provider.issuer, NODE_EXTRA_CA_CERTS: provider.certificate };
  return { provider, env };
}

describe.each(Object.entries(SHAPES))('the recipe for %s', (name, shape) => {
  let provider, env;
  beforeAll(async () => void ({ provider, env } = await followRecipe(name)));
  const service = useSpawnedService(() => env);
  const bearer = (token) => new Api(service.url, token);

  it('lets a service ask, and a person sign in, renew their token and approve', async () => {
    const { subject, tenant_id } = shape.me;
    const worker = shape.service
      ? bearer(await provider.sign(shape.service))
      : await service.root.issue({ scopes: ['runs:write'] });
    expect(await worker.ok('GET', '/me')).toMatchObject({ tenant_id, scopes: ['runs:write'] });
    const runId = await worker.startRun();
    const pauseId = await worker.pause(runId, approval({ approvers: [`user:${subject}`] }));

    const page = await newTab();
    await page.goto(`${service.url}/console/#/inbox/${runId}/${pauseId}`);
    await button(page, 'Continue with single sign-on').click();
    await connectionIs(page, 'Live');
    await sees(page.getByRole('banner'), shape.me.name);
    const expired = { status: 401, json: { code: 'unauthenticated', detail: 'The credential has expired.' } };
    await page.route('**/approval', (route) => route.fulfill(expired), { times: 1 });
    await button(page, 'Approve').click();
    expect((await worker.claim(runId, { wait_s: 30 })).pause.answered_by).toBe(subject);

    expect(provider.issued).toHaveLength(2);
    const { access_token, id_token } = provider.issued[1];
    expect(await bearer(access_token).ok('GET', '/me')).toMatchObject({
      ...shape.me,
      scopes: ['runs:read', 'runs:approve'],
    });
    expect(outcome(await bearer(id_token).get('/me'))).toBe('401 unauthenticated');
    const forNobody = await provider.sign({
      ...decodeJwt(access_token),
      aud: undefined,
      client_id: undefined,
    });
    expect((await bearer(forNobody).get('/me')).body.detail).toMatch(/(aud|client_id) claim is missing/);
  });
});

/** An outbound proxy that opens tunnels to loopback only, and lists them. While it `hangs`, it opens none. */
async function startOutboundProxy() {
  const sockets = [];
  const server = createServer().on('connect', ({ url }, socket) => {
    proxy.tunnels.push(url);
    sockets.push(socket.on('error', () => undefined));
    if (proxy.hangs) return;
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(Number(url.split(':')[1]), '127.0.0.1'), socket, () => undefined);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const proxy = {
    address: `127.0.0.1:${server.address().port}`,
    tunnels: [],
    hangs: false,
    stop: () => (sockets.forEach((socket) => socket.destroy()), server.close()),
  };
  return proxy;
}

describe('reaching the provider', () => {
  let provider, env, database, proxy;
  beforeAll(async () => {
    ({ provider, env } = await followRecipe('Cognito'));
    database = await keep(createDatabase());
  });
  beforeEach(async () => void (proxy = await keep(startOutboundProxy())));
  const start = (more) =>
    keep(spawnService(database, { ...env, HTTPS_PROXY: `http://${proxy.address}`, ...more }));
  const check = async ({ url }) =>
    outcome(await new Api(url, await provider.sign(SHAPES.Cognito.service)).get('/me'));
  const policyOf = async ({ url }) => (await fetch(`${url}/console/`)).headers.get('content-security-policy');

  it('goes through HTTPS_PROXY, with or without its scheme, unless NO_PROXY names it', async () => {
    expect(await check(await start({ NO_PROXY: 'example.com,127.0.0.1' }))).toBe('200');
    expect(proxy.tunnels).toEqual([]);
    expect(await check(await start({ HTTPS_PROXY: '', https_proxy: proxy.address }))).toBe('200');
    expect(proxy.tunnels).toContain(new URL(provider.issuer).host);
  });

  it('does not start with a proxy that it cannot use, and does not quote it', async () => {
    const command = runfeed(['serve'], {
      ...database.env,
      ...env,
      PORT: '0',
      HTTPS_PROXY: 'socks5://me:secret@127.0.0.1:1',
    });
    expect(await command.exited).toBe(1);
    expect(command.stderr).toMatch(/^runfeed: HTTPS_PROXY must be [^@]+$/);
  });

  it('leaves the console open to keys while it hangs', async () => {
    proxy.hangs = true;
    const service = await start();
    await signIn(await newTab(), service.root);
    expect(await policyOf(service)).toContain(`connect-src 'self' ${new URL(provider.issuer).origin};`);
  });

  it('lets no token endpoint add to the policy but its own origin', async () => {
    provider.discovery.token_endpoint = 'https://*;script-src/token';
    expect(await policyOf(await start())).toContain(
      `connect-src 'self' ${new URL(provider.issuer).origin};base-uri`,
    );
  });
});
