import { button, connectionIs, newTeam, sees, signIn, useBrowser } from '../support/browser.js';
import { useCleanup } from '../support/cleanup.js';
import { useSpawnedService } from '../support/console-service.js';
import { CONSOLE_CLIENT_ID, startProvider } from '../support/oidc-provider.js';
import { startBalancer } from '../support/proxies.js';

const keep = useCleanup(afterAll);
let provider;
beforeAll(async () => void (provider = await keep(startProvider())));
const service = useSpawnedService(() => ({
  ...provider.env,
  RUNFEED_OIDC_CONSOLE_CLIENT_ID: CONSOLE_CLIENT_ID,
}));
const newTab = useBrowser();

/** Everything that a credential must stay out of. */
function watchForLeaks(page) {
  const urls = [];
  page.on('request', (request) => urls.push(request.url()));
  return async () =>
    [...urls, page.url(), await page.evaluate(() => JSON.stringify(localStorage))].join('\n');
}

describe('signing in to the console', () => {
  it('takes a key, keeps it through a reload but out of URLs and localStorage, and forgets it', async () => {
    const { reviewer, worker, member } = await newTeam(service);
    const page = await newTab();
    const exposed = watchForLeaks(page);
    await page.goto(service.url);
    for (const [key, complaint] of [
      ['not-a-key', 'not accepted'],
      [(await member('writer', { scopes: ['runs:write'] })).key, 'runs:read'],
    ]) {
      await page.getByLabel('API key').fill(key);
      await page.keyboard.press('Enter');
      await sees(page.getByRole('alert'), complaint);
    }

    await signIn(page, reviewer, `#/runs/${await worker.startRun()}`);
    await page.reload();
    await sees(page, 'Run started');
    expect(await exposed()).not.toContain(reviewer.key);

    await button(page, 'Sign out').click();
    await page.getByLabel('API key').waitFor();
    expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain(reviewer.key);
  });

  it('returns to the sign-in screen when the key is revoked', async () => {
    const { reviewer } = await newTeam(service);
    const page = await signIn(await newTab(), reviewer);
    await service.root.ok('DELETE', `/keys/${reviewer.keyId}`);
    await sees(page, 'expired or was revoked');
  });

  it('shows the display name as text, and has the subject at hand', async () => {
    const { member } = await newTeam(service);
    const page = await signIn(await newTab(), await member('u-17', { name: '<b>Support</b> lead' }));
    await sees(page.getByRole('banner').getByTitle('u-17'), '<b>Support</b> lead');
  });

  it('signs in by OIDC with PKCE, comes back to the deep link, and decides as that person', async () => {
    provider.allowRedirect(`${service.url}/console/`);
    const worker = await service.root.issue();
    const runId = await worker.startRun({ owner_id: 'dana' });
    const link = `${service.url}/console/#/inbox/${runId}/${await worker.pause(runId)}`;
    const page = await newTab();
    const exposed = watchForLeaks(page);
    await page.goto(link);
    await button(page, 'Continue with single sign-on').click();
    await page.getByLabel('User').fill('dana');
    await button(page, 'Sign in').click();
    await connectionIs(page, 'Live');
    expect(page.url()).toBe(link);

    await page.reload();
    const answer = page.waitForRequest('**/approval');
    await button(page, 'Approve').click();
    expect((await worker.claim(runId, { wait_s: 30 })).pause.answered_by).toBe('dana');
    expect(provider.requests.join()).toContain('code_challenge_method=S256');
    expect(await exposed()).not.toContain((await answer).headers().authorization.slice('Bearer '.length));
    expect(await page.evaluate(() => localStorage.length)).toBe(0);

    await button(page, 'Sign out').click();
    await button(page, 'Continue with single sign-on').click();
    await page.getByLabel('User').waitFor();
  });

  it('carries on with a refresh token once its access token is refused', async () => {
    provider.allowRedirect(`${service.url}/console/`);
    const page = await newTab();
    // The provider's client gets no refresh tokens, so they are added on the way, with a first token that is no good.
    await page.route(`${provider.issuer}/token`, async (route) => {
      const json =
        route.request().postDataJSON().refresh_token === 'fresh'
          ? { access_token: await provider.token({ sub: 'dana' }) }
          : { ...(await (await route.fetch()).json()), access_token: 'stale', refresh_token: 'fresh' };
      await route.fulfill({ json, headers: { 'access-control-allow-origin': '*' } });
    });
    await page.goto(service.url);
    await button(page, 'Continue with single sign-on').click();
    await page.getByLabel('User').fill('dana');
    await button(page, 'Sign in').click();
    await connectionIs(page, 'Live');
  });

  it('says so when the provider is away', async () => {
    const page = await newTab();
    await page.goto(service.url);
    provider.away = true;
    await button(page, 'Continue with single sign-on').click();
    await sees(page.getByRole('alert'), 'Single sign-on failed').finally(() => (provider.away = false));
  });
});

describe('serving the console', () => {
  it('works behind a path prefix', async () => {
    const { url } = await keep(startBalancer(service.instances));
    const { reviewer, paused } = await newTeam(service);
    const page = await newTab();
    for (const path of ['', '/', '/console']) {
      await page.goto(url + path);
      expect(page.url()).toBe(`${url}/console/`);
    }
    await signIn(page, { url, key: reviewer.key });
    await paused();
    await sees(page, '1 waiting');
  });

  it('allows no inline code, no framing and no host but the provider, and leaves TLS to the proxy', async () => {
    const { headers } = await fetch(`${service.url}/console/`);
    expect(headers.get('content-security-policy').split(';')).toEqual([
      "default-src 'none'",
      "script-src 'self'",
      "style-src 'self'",
      "img-src 'self'",
      `connect-src 'self' ${provider.issuer}`,
      "base-uri 'none'",
      "form-action 'none'",
      "frame-ancestors 'none'",
      "require-trusted-types-for 'script'",
    ]);
    expect(headers.has('strict-transport-security')).toBe(false);
  });

  it('serves its own files only, and stays out of the OpenAPI document', async () => {
    // A proxy would mend or refuse these paths itself.
    const [{ root }] = service.instances;
    for (const file of ['missing.js', '..%2Fsrc%2Fmain.js', '%00'])
      expect((await root.get(`/console/${file}`)).body.code).toBe('not_found');
    const paths = Object.keys((await service.root.get('/docs-json')).body.paths);
    expect(paths.filter((path) => path === '/' || path.startsWith('/console'))).toEqual([]);
  });
});
