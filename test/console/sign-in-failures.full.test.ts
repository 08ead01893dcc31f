import {
  button,
  connectionIs,
  enterKey,
  hold,
  newTeam,
  sees,
  signIn,
  useBrowser,
} from '../support/browser.js';
import { useCleanup } from '../support/cleanup.js';
import { useSpawnedService } from '../support/console-service.js';
import { CONSOLE_CLIENT_ID, startProvider } from '../support/oidc-provider.js';
import { until } from '../support/until.js';

const keep = useCleanup(afterAll);
let provider;
beforeAll(async () => void (provider = await keep(startProvider())));
const service = useSpawnedService(() => ({
  ...provider.env,
  RUNFEED_OIDC_CONSOLE_CLIENT_ID: CONSOLE_CLIENT_ID,
}));
const newTab = useBrowser();

let team, pause, page, link, tokenEndpoint;
beforeAll(() => provider.allowRedirect(`${service.url}/console/`));
beforeEach(async () => {
  [team, page] = [await newTeam(service), await newTab()];
  Object.assign(provider, { refreshTokens: true, accounts: { dana: { tenant_id: team.tenant_id } } });
  pause = await team.paused(undefined, { owner_id: 'dana' });
  link = `${service.url}/console/${pause.address}`;
  tokenEndpoint = `${provider.issuer}/token`;
  await page.clock.install();
  await page.goto(link);
});

const leave = () => button(page, 'Continue with single sign-on').click();
const complains = (text) => sees(page.getByRole('alert'), text);
const answering = (status, json) => (route) =>
  route.fulfill({ status, json, headers: { 'access-control-allow-origin': '*' } });
const expired = answering(401, { code: 'unauthenticated', detail: 'The token has expired.' });

async function signInAs(name) {
  await leave();
  await page.getByLabel('User').fill(name);
  await button(page, 'Sign in').click();
}

/** Signs in, and approves with a token that has just expired. */
async function approveLate(meanwhile) {
  await signInAs('dana');
  await connectionIs(page, 'Live');
  await meanwhile();
  await page.route('**/approval', expired, { times: 1 });
  await button(page, 'Approve').click();
}

describe('a credential that Runfeed refuses', () => {
  it.each([
    ['with no refresh token', false, () => undefined],
    ['whose renewal is refused too', true, () => undefined],
    [
      'that the provider will not renew',
      true,
      () =>
        page.route(tokenEndpoint, (route) =>
          route.request().postDataJSON().refresh_token
            ? answering(400, { error: 'invalid_grant' })(route)
            : route.fallback(),
        ),
    ],
  ])("gives the server's reason for a token %s, and lets another account in", async (_, renews, prepare) => {
    Object.assign(provider, { refreshTokens: renews }).accounts.guest = { tenant_id: undefined };
    await prepare();
    await signInAs('guest');
    await complains('tenant_id claim must name a tenant');
    await signInAs('dana');
    await button(page, 'Approve').waitFor();
  });

  it("gives the server's reason for a renewed token", async () => {
    await approveLate(() => (provider.accounts.dana.tenant_id = undefined));
    await page.getByLabel('API key').waitFor();
    await complains('tenant_id claim must name a tenant');
  });

  it("gives the server's reason for a pasted token, and plain words for a key that has died", async () => {
    await page.getByLabel('API key').fill(await provider.token({ aud: 'another-api' }));
    await page.keyboard.press('Enter');
    await complains('aud claim');

    await signIn(page, team.reviewer);
    await page.goto('about:blank');
    await service.root.ok('DELETE', `/keys/${team.reviewer.keyId}`);
    for (const instance of service.instances)
      await until(async () => (await team.reviewer.on(instance).get('/me')).status === 401);
    await page.goto(link);
    await complains('expired or revoked');
  });
});

describe('a provider that hangs', () => {
  it('leaves key sign-in open, and takes nobody away once it answers', async () => {
    const discoveries = await hold(page, '**/openid-configuration');
    await leave();
    await until(() => discoveries.length > 0);
    await enterKey(page, team.reviewer);
    const answered = page.waitForEvent('requestfinished', (request) => request.url().includes('openid'));
    await discoveries[0].continue();
    await answered;
    await button(page, 'Approve').click();
    expect((await team.worker.claim(pause.runId, { wait_s: 30 })).pause.answered_by).toBe('reviewer');
  });

  it.each([
    ['discovery', '**/openid-configuration', leave],
    ['the exchange of the code', '**/token', () => signInAs('dana')],
  ])('is given up on in %s, and the link is kept', async (_, pattern, begin) => {
    const held = await hold(page, pattern);
    await begin();
    await until(() => held.length > 0);
    await page.clock.fastForward(11_000);
    await complains('did not answer');
    expect(page.url()).toBe(link);
  });
});

describe('a renewal that fails', () => {
  it('is tried again through an outage, and the answer then goes out', async () => {
    const failures = [
      (route) => route.abort(),
      answering(503, { message: 'Down for maintenance' }),
      answering(500, { error: 'server_error' }),
    ];
    await approveLate(() =>
      page.route(tokenEndpoint, (route) => (failures.shift() ?? (() => route.fallback()))(route)),
    );
    expect((await team.worker.claim(pause.runId, { wait_s: 30 })).pause.answered_by).toBe('dana');
    expect(failures).toEqual([]);
  });

  it('is tried again at a reload', async () => {
    await signInAs('dana');
    await connectionIs(page, 'Live');
    await page.route('**/me', expired, { times: 1 });
    await page.route(tokenEndpoint, (route) => route.abort(), { times: 1 });
    await page.reload();
    await connectionIs(page, 'Live');
  });

  it("ends the session with the provider's reason if it is refused", async () => {
    const refusal = { error: 'invalid_grant', error_description: 'The account is locked.' };
    await approveLate(() => page.route(tokenEndpoint, answering(400, refusal)));
    await page.getByLabel('API key').waitFor();
    await complains('The account is locked.');
  });

  it('ends the session once the outage has lasted five minutes', async () => {
    let attempts = 0;
    await approveLate(() => page.route(tokenEndpoint, (route) => (attempts++, route.abort())));
    await until(() => attempts >= 3);
    await page.clock.fastForward('05:01');
    await page.getByLabel('API key').waitFor();
    await complains('provider cannot be reached');
  });
});

describe('coming back from the provider without a token', () => {
  it('keeps the link after a cancel, and has the provider ask who is there', async () => {
    await leave();
    await button(page, 'Cancel').click();
    await complains('The user cancelled.');
    expect(page.url()).toBe(link);

    const asked = page.waitForRequest(`${provider.issuer}/auth?*`);
    await signInAs('dana');
    await button(page, 'Approve').waitFor();
    expect((await asked).url()).toContain('prompt=login');
  });

  it('says what to do about a sign-in that this tab did not begin', async () => {
    await page.goto(`${service.url}/console/?code=old&state=unknown`);
    await complains('Start again');
    expect(page.url()).toBe(`${service.url}/console/`);
  });
});
