import { randomUUID } from 'node:crypto';
import { approval } from '../support/api.js';
import {
  button,
  connectionIs,
  enterKey,
  hold,
  inboxRows,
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

/** Somebody with a key, an account at the provider, and one pause in a tenant of their own. */
async function newPerson(name) {
  const team = await newTeam(service);
  provider.accounts[name] = { tenant_id: team.tenant_id };
  const worker = await service.root.issue({ tenant_id: team.tenant_id, subject: name });
  const runId = await worker.startRun({ agent_name: `${name}-agent` });
  const address = `#/inbox/${runId}/${await worker.pause(runId)}`;
  return { ...team, name, worker, runId, address, api: await team.member(name) };
}

let ann, bob, page;
beforeAll(() => provider.allowRedirect(`${service.url}/console/`));
beforeEach(async () => {
  Object.assign(provider, { tokenS: 600, refreshTokens: false, renewals: [] });
  [ann, bob, page] = [await newPerson('ann'), await newPerson('bob'), await newTab()];
});

const issueShortTokens = () => Object.assign(provider, { tokenS: 4, refreshTokens: true });
const signOut = () => button(page, 'Sign out').click();
const revoke = ({ api }) => service.root.ok('DELETE', `/keys/${api.keyId}`);
const agents = () => inboxRows(page).locator('strong').allTextContents();
const stored = () => page.evaluate(() => JSON.stringify([sessionStorage, localStorage]));
const refuseToken = (route) =>
  route.fulfill({ status: 401, json: { code: 'unauthenticated', detail: 'The token has expired.' } });
const ANY_JWT = /eyJ[\w-]+\.eyJ/;

/** Fails if the provider lets somebody in without asking who they are. */
async function signInBySso({ name }, tab = page) {
  if (tab.url() === 'about:blank') await tab.goto(service.url);
  await button(tab, 'Continue with single sign-on').click();
  await tab.getByLabel('User').or(button(tab, 'Sign out')).waitFor();
  expect(await button(tab, 'Sign out').count()).toBe(0);
  await tab.getByLabel('User').fill(name);
  await button(tab, 'Sign in').click();
  await connectionIs(tab, 'Live');
}

async function expectInboxOf({ name }) {
  await inboxRows(page).first().waitFor();
  expect(await agents()).toEqual([`${name}-agent`]);
}

describe('two people of different tenants in one tab', () => {
  it('asks who is signing in after a sign-out and a lost key, and decides in that name', async () => {
    await signInBySso(ann);
    await signOut();
    await enterKey(page, bob.api);
    await revoke(bob);
    await signInBySso(bob);
    await expectInboxOf(bob);
    await inboxRows(page).click();
    await button(page, 'Approve').click();
    expect((await bob.worker.claim(bob.runId, { wait_s: 30 })).pause.answered_by).toBe('bob');
  });

  it('asks who is signing in after an expiry', async () => {
    provider.tokenS = 4;
    await signInBySso(ann);
    await sees(page, 'expired or was revoked');
    provider.tokenS = 600;
    await signInBySso(bob);
    await expectInboxOf(bob);
  });

  it('asks in a new tab too after a sign-out, and otherwise lets the provider remember', async () => {
    await signInBySso(ann);
    await signOut();
    await signInBySso(bob, await newTab());
    page = await newTab();
    await page.goto(service.url);
    await button(page, 'Continue with single sign-on').click();
    await expectInboxOf(bob);
  });

  it.each(['**/me', '**/config.json'])('keeps no token from a reload that failed at %s', async (pattern) => {
    await signInBySso(ann);
    await page.route(pattern, (route) => route.abort());
    await page.reload();
    await page.getByLabel('API key').waitFor();
    await page.unroute(pattern);
    expect(await stored()).not.toMatch(ANY_JWT);
    await enterKey(page, bob.api);
    await page.reload();
    await expectInboxOf(bob);
  });

  it('keeps no token from a renewal that ends after the sign-out', async () => {
    issueShortTokens();
    await signInBySso(ann);
    provider.tokenS = 600;
    const renewals = await hold(page, `${provider.issuer}/token`);
    await until(() => renewals.length > 0);
    await signOut();
    await enterKey(page, bob.api);
    const renewed = page.waitForEvent('requestfinished', (request) => request.url().endsWith('/token'));
    await renewals[0].continue();
    await renewed;
    await bob.paused(approval(), { agent_name: 'later' });
    await sees(page, '2 waiting');
    expect(await stored()).not.toMatch(ANY_JWT);
    await page.reload();
    await sees(page, 'bob-agent');
  });

  it('does not bring back a signed-out person on a page that the browser revives', async () => {
    await signIn(page, ann.api);
    // Headless Chromium keeps no pages for the Back button. This is what one finds after a sign-out elsewhere in the tab.
    await page.evaluate(() => {
      sessionStorage.clear();
      dispatchEvent(new PageTransitionEvent('pageshow', { persisted: true }));
    });
    await page.getByLabel('API key').waitFor();
    expect(await agents()).toEqual([]);
  });

  it.each([
    ['a sign-out', signOut],
    ['a revocation', () => revoke(ann)],
  ])("shows none of the first one's filters after %s, even through Back", async (_, leave) => {
    await signIn(page, ann.api);
    await page.getByLabel('Filter the inbox').fill('merger');
    await page.getByRole('link', { name: 'Runs' }).click();
    for (const field of ['Agent', 'Owner']) {
      await page.getByLabel(field).fill('merger');
      await page.keyboard.press('Enter');
      await until(() => page.url().includes(field.toLowerCase()));
    }
    await leave();
    await page.getByLabel('API key').waitFor();
    expect(page.url()).not.toContain('merger');
    await enterKey(page, bob.api);
    await expectInboxOf(bob);
    await page.goBack();
    await until(() => !page.url().includes('merger'));
    await expectInboxOf(bob);
    expect(await page.getByLabel('Filter the inbox').inputValue()).toBe('');
  });

  it('gives the same person their place back, by key or through the provider', async () => {
    await signIn(page, ann.api, '#/runs?agent_name=ann-agent');
    await revoke(ann);
    await enterKey(page, (ann.api = await ann.member('ann')));
    expect(await page.getByLabel('Agent').inputValue()).toBe('ann-agent');
    await revoke(ann);
    await signInBySso(ann);
    expect(await page.getByLabel('Agent').inputValue()).toBe('ann-agent');
  });

  it('gives the same person their draft back through the provider', async () => {
    await signIn(page, ann.api, ann.address);
    await page.getByLabel('Reason').fill('Half written');
    await revoke(ann);
    await signInBySso(ann);
    expect(await page.getByLabel('Reason').inputValue()).toBe('Half written');
  });

  it('stops retrying an answer at sign-out, and says that it was not confirmed', async () => {
    await page.clock.install();
    await signIn(page, ann.api, ann.address);
    const sent = await hold(page, '**/approval');
    await button(page, 'Approve').click();
    await until(() => sent.length === 1);
    await signOut();
    await page.getByLabel('API key').waitFor();
    const said = await page.getByRole('alert').allTextContents();
    await sent[0].abort();
    await enterKey(page, bob.api);
    await page.clock.runFor(10_000);
    await bob.paused();
    await sees(page, '2 waiting');
    expect(sent).toHaveLength(1);
    expect(said.join()).toContain('not confirmed');
  });

  it("does not sign the second out for a late 401 of the first one's", async () => {
    await signIn(page, ann.api, ann.address);
    const sent = await hold(page, '**/approval');
    await button(page, 'Approve').click();
    await until(() => sent.length === 1);
    await revoke(ann);
    await enterKey(page, bob.api);
    const response = await sent[0].fetch();
    expect(response.status()).toBe(401);
    await sent[0].fulfill({ response });
    await bob.paused();
    await sees(page, '2 waiting');
  });

  it('shows who is signed in on a phone', async () => {
    await page.setViewportSize({ width: 360, height: 700 });
    await signIn(page, ann.api);
    for (const text of ['ann', ann.tenant_id])
      expect(await page.getByRole('banner').getByText(text, { exact: true }).isVisible()).toBe(true);
  });
});

describe('renewing a token', () => {
  async function openForm() {
    await signInBySso(ann);
    await inboxRows(page).click();
    await page.getByLabel('Reason').fill('Half written');
  }

  it('uses each refresh token once, through a reload too, and keeps the form', async () => {
    issueShortTokens();
    await openForm();
    await until(() => provider.renewals.length >= 1);
    provider.tokenS = 600;
    const count = provider.renewals.length;
    await page.waitForResponse(
      (response) => provider.renewals.length > count && response.url().endsWith('/live') && response.ok(),
    );
    expect(await page.getByLabel('Reason').inputValue()).toBe('Half written');

    await page.route('**/me', refuseToken, { times: 1 });
    await page.reload();
    await button(page, 'Approve').click();
    expect((await ann.worker.claim(ann.runId, { wait_s: 30 })).pause.answered_by).toBe('ann');
    expect(provider.renewals).toEqual(Array(count + 2).fill('ok'));
  });

  it.each([
    ['tenant', () => ({ tenant_id: randomUUID() })],
    ['subject', () => ({ tenant_id: ann.tenant_id, sub: 'somebody-else' })],
  ])('starts afresh when the token has another %s', async (_, claims) => {
    issueShortTokens();
    await openForm();
    provider.accounts.ann = claims();
    await sees(page, 'Nothing is waiting');
    await sees(page, 'started afresh');
    expect(await page.getByText('ann-agent').count()).toBe(0);
    expect(page.url()).not.toContain(ann.runId);
  });

  it('starts afresh in the same place when the token has fewer rights', async () => {
    issueShortTokens();
    await openForm();
    provider.accounts.ann.scope = 'runs:read';
    await sees(page, 'needs the runs:approve scope');
    expect(await page.getByLabel('Reason').inputValue()).toBe('');
  });

  it('sends no answer with a token that was renewed as somebody else', async () => {
    provider.refreshTokens = true;
    await service.root.ok('PUT', `/runs/${ann.runId}/access`, {
      owner_id: 'ann',
      shared_with: ['user:carol'],
    });
    await openForm();
    provider.accounts.ann.sub = 'carol';
    await page.route('**/approval', refuseToken, { times: 1 });
    await button(page, 'Approve').click();
    await sees(page, /started afresh|Approved by/);
    expect((await ann.api.get(`/runs/${ann.runId}`)).body.status).toBe('waiting_approval');
    await sees(page, 'not confirmed');
  });
});
