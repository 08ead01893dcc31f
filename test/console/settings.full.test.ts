import { Webhook } from 'standardwebhooks';
import { Api, outcome, USER_SCOPES } from '../support/api.js';
import {
  button,
  enterKey,
  expectSoundAtBothWidths,
  hold,
  newTeam,
  reports,
  sees,
  signIn,
  useBrowser,
} from '../support/browser.js';
import { useSpawnedService } from '../support/console-service.js';
import { range, until } from '../support/until.js';
import { answering, createWebhook, SECRET_PATH, startReceiver } from '../webhooks/receiver.js';

const service = useSpawnedService(() => ({ RUNFEED_WEBHOOK_ALLOW: '127.0.0.1/32' }));
const newTab = useBrowser();
let team, admin, receiver;
beforeEach(async () => {
  team = await newTeam(service);
  admin = await team.member('admin', {
    scopes: [...USER_SCOPES, 'runs:all', 'keys:issue', 'webhooks:manage'],
  });
  receiver = await startReceiver();
});
afterEach(() => receiver.stop());

const open = async (address, api = admin) => signIn(await newTab(), api, address);
const link = (within, name) => within.getByRole('link', { name, exact: true });
const rows = (page, name) => page.getByRole('list', { name, exact: true }).locator('> li');
const secretCard = (page) => page.getByRole('region', { name: /^The (new key|signing secret)/ });
const shownSecret = (page) => secretCard(page).locator('code').textContent();
const whoIs = (key) => new Api(service.url, key).get('/me');

async function confirm(page, within, verb) {
  await button(within, verb).click();
  await button(page.getByRole('dialog'), verb).click();
}

/** All that outlives the page. */
const remembered = (page) =>
  page.evaluate(() =>
    JSON.stringify([
      location.href,
      history.state,
      { ...localStorage },
      { ...sessionStorage },
      document.cookie,
    ]),
  );

describe('keys', () => {
  it('issues one with every part of its grant, and shows the secret once', async () => {
    const runId = await team.worker.startRun();
    const page = await open('#/settings');
    await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
    await button(page, 'New key').click();
    await page.getByLabel('Subject').fill(' <b>dana</b> ');
    await page.getByLabel('Display name').fill(' Dana <i>Ødegård</i> ');
    await page.getByLabel('runs:approve').check();
    await page.getByLabel('Groups').fill('finance\n\n cn=leads,dc=acme ');
    await page.getByLabel('Lasts for').selectOption('1 hour');
    await page.getByLabel('Only this run').fill('nonsense');
    await button(page, 'Issue key').click();
    await sees(page.getByRole('alert'), /run_id/);
    expect(await page.getByRole('checkbox', { name: /keys:issue|runs:erase/ }).count()).toBe(0);
    await expectSoundAtBothWidths(page);

    await link(page, 'Runs').click();
    await link(page, 'Settings').click();
    await page.getByLabel('Only this run').fill(runId);
    await button(page, 'Issue key').click();
    const secret = await shownSecret(page);
    const { body: me } = await whoIs(secret);
    expect(me).toMatchObject({
      subject: '<b>dana</b>',
      name: 'Dana <i>Ødegård</i>',
      scopes: ['runs:read', 'runs:approve'],
      groups: ['finance', 'cn=leads,dc=acme'],
      tenant_id: team.tenant_id,
      run_id: runId,
    });
    expect(Math.round((Date.parse(me.expires_at) - Date.now()) / 600_000)).toBe(6);

    await page.keyboard.press('Enter');
    await sees(page, 'Copied.');
    expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(secret);
    expect(await remembered(page)).not.toContain(secret);
    await sees(rows(page, 'Keys').first(), 'Dana <i>Ødegård</i> <b>dana</b>');
    await expectSoundAtBothWidths(page);
    await button(page, 'Done').click();
    await secretCard(page).waitFor({ state: 'detached' });
    expect(await page.content()).not.toContain(secret);
  });

  it('keeps a secret that arrives on another screen, selects it without a clipboard, and hides it from the next person', async () => {
    const page = await open('#/settings', service.root);
    await button(page, 'New key').click();
    await page.getByLabel('Subject').fill('dana');
    await page.getByLabel('Works in').selectOption('Runs with no tenant');
    await page.getByLabel('keys:issue').check();
    const held = await hold(page, '**/keys');
    await page.getByLabel('Subject').press('Enter');
    await page.getByLabel('Subject').press('Enter');
    await link(page, 'Runs').click();
    await (await until(() => held[0])).continue();
    await link(page, 'Settings').click();

    const secret = await shownSecret(page);
    expect(held).toHaveLength(1);
    expect((await whoIs(secret)).body).toMatchObject({
      tenant_id: null,
      all_tenants: false,
      scopes: ['runs:read', 'keys:issue'],
    });
    await page.evaluate(() => Object.defineProperty(navigator, 'clipboard', { value: undefined }));
    await button(page, 'Copy').click();
    await sees(page, 'It is selected for you to copy.');
    expect(await page.evaluate(() => getSelection().toString())).toBe(secret);

    await button(page, 'Sign out').click();
    await enterKey(page, admin);
    await link(page, 'Settings').click();
    await sees(rows(page, 'Keys'), 'reviewer');
    expect(await page.content()).not.toContain(secret);
  });

  it('revokes only after a confirmation, reports a failure, and signs out with its own key', async () => {
    const page = await open('#/settings');
    const row = rows(page, 'Keys').filter({ hasText: 'reviewer' });
    await button(row, 'Revoke').click();
    await page.keyboard.press('Enter');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    await page.route('**/keys/*', (route) => route.abort(), { times: 1 });
    await confirm(page, row, 'Revoke');
    await sees(reports(page), /Revoking the key: .* check the list/);
    expect(outcome(await whoIs(team.reviewer.key))).toBe('200');

    await confirm(page, row, 'Revoke');
    await row.waitFor({ state: 'detached' });
    expect(outcome(await whoIs(team.reviewer.key))).toBe('401 unauthenticated');

    await button(rows(page, 'Keys').filter({ hasText: 'Signed in' }), 'Revoke').click();
    await sees(page.getByRole('dialog'), 'will be signed out');
    await button(page.getByRole('dialog'), 'Revoke').click();
    await page.getByLabel('API key').waitFor();
  });

  it('keeps its page in the address', async () => {
    await Promise.all(range(50).map((at) => team.member(`extra-${at}`)));
    const page = await open('#/settings');
    await link(page, 'Older').click();
    await sees(rows(page, 'Keys'), 'reviewer');
    await page.reload();
    await sees(rows(page, 'Keys'), 'reviewer');
    expect(await rows(page, 'Keys').count()).toBe(3);
    await link(page, 'Newest').click();
    await rows(page, 'Keys').nth(49).waitFor();
  });
});

describe('webhooks', () => {
  it('creates one, rotates its secret and deletes it', async () => {
    const page = await open('#/settings?tab=webhooks');
    await button(page, 'New webhook').click();
    await page.getByLabel('URL').fill('ftp://127.0.0.1/');
    await page.getByLabel('Only this agent').fill('billing');
    await page.getByLabel('run.paused').check();
    await button(page, 'Create webhook').click();
    await sees(page.getByRole('alert'), /an http or https URL/);
    await expectSoundAtBothWidths(page);
    await page.getByLabel('URL').fill(` ${receiver.url} `);
    await button(page, 'Create webhook').click();
    const first = await shownSecret(page);
    await button(page, 'Done').click();

    await team.paused(undefined, { agent_name: 'other' });
    const { runId } = await team.paused();
    const [{ body, headers }] = await receiver.got(1);
    expect(new Webhook(first).verify(body, headers)).toMatchObject({
      type: 'run.paused',
      data: { run: { run_id: runId } },
    });

    await button(page, 'Rotate secret').click();
    await page.getByLabel('The old secret lasts for').selectOption('0');
    await button(page.getByRole('dialog'), 'Rotate secret').click();
    const second = await shownSecret(page);
    const isSignedBy = (secret, { body, headers }) =>
      Promise.try(() => new Webhook(secret).verify(body, headers)).then(
        () => true,
        () => false,
      );
    // A sender keeps a webhook's secrets for a moment.
    const latest = await until(async () => {
      const count = receiver.requests.length;
      await team.paused();
      const request = (await receiver.got(count + 1)).at(-1);
      return (await isSignedBy(second, request)) && request;
    });
    expect(await isSignedBy(first, latest)).toBe(false);
    for (const hidden of [first, second, SECRET_PATH]) expect(await remembered(page)).not.toContain(hidden);

    await confirm(page, rows(page, 'Webhooks'), 'Delete');
    await sees(page, 'No webhooks yet');
    expect((await admin.ok('GET', '/webhooks')).items).toEqual([]);
  });

  it('shows each attempt with its outcome as it is made, sends one again, and says when the receiver has gone', async () => {
    await createWebhook(admin, receiver);
    const page = await open('#/settings?tab=webhooks');
    await link(page, 'Attempts').click();
    await sees(page, 'Nothing has been sent yet.');
    receiver.answer = (response) => answering(receiver.requests.length === 1 ? 500 : 204)(response);
    const runId = await team.worker.startRun();
    const attempts = rows(page, 'Attempts');
    await attempts.nth(1).waitFor();
    expect(await attempts.allTextContents()).toEqual([
      expect.stringMatching(/^Delivered.*run\.started.*attempt 2 · HTTP 204/),
      expect.stringMatching(/^Not delivered.*attempt 1 · HTTP 500.*other than 2xx/),
    ]);
    expect(await attempts.first().getByRole('link').getAttribute('href')).toBe(`#/runs/${runId}`);
    await expectSoundAtBothWidths(page);

    receiver.answer = answering(410);
    await button(attempts.first(), 'Send again').click();
    const ids = (await receiver.got(3)).map(({ headers }) => headers['webhook-id']);
    expect(new Set(ids).size).toBe(1);
    await sees(page, 'ends a webhook for good');
    await page.reload();
    await sees(attempts.first(), 'Given up');
    expect(await page.getByRole('button', { name: /Send again|Rotate secret/ }).count()).toBe(0);
  });
});

it('shows each person only what their scopes allow', async () => {
  const page = await open('#/settings?tab=webhooks', team.reviewer);
  await sees(page, 'There is nothing for you to set');
  const tabsOf = async (api) => {
    await button(page, 'Sign out').click();
    await enterKey(page, api);
    await link(page, 'Settings').click();
    const tabs = page.getByRole('navigation', { name: 'Settings' }).getByRole('link');
    await tabs.first().waitFor();
    return tabs.allTextContents();
  };
  expect(await tabsOf(await team.member('notifier', { scopes: ['runs:read', 'webhooks:manage'] }))).toEqual([
    'Webhooks',
  ]);

  expect(await tabsOf(await team.member('dana', { scopes: ['runs:read', 'keys:issue'] }))).toEqual(['Keys']);
  await button(page, 'New key').click();
  const subject = page.getByLabel('Subject');
  expect([await subject.inputValue(), await subject.isEditable()]).toEqual(['dana', false]);

  expect(await tabsOf(service.root)).toEqual(['Keys', 'Webhooks']);
  await link(page, 'Webhooks').click();
  await sees(page, 'A webhook belongs to a stored key.');
  expect(await button(page, 'New webhook').count()).toBe(0);
});
