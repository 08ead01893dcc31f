import { approval } from '../support/api.js';
import {
  button,
  expectSoundAtBothWidths,
  inboxRows,
  newTeam,
  pausePanel,
  sees,
  signIn,
  timeline,
  useBrowser,
} from '../support/browser.js';
import { useSpawnedService } from '../support/console-service.js';
import { until } from '../support/until.js';

const service = useSpawnedService();
const newTab = useBrowser();
let team;
beforeEach(async () => void (team = await newTeam(service)));

const open = async (address, api = team.reviewer) => signIn(await newTab(), api, address);
const agents = (page) => inboxRows(page).locator('strong').allTextContents();
const lists = (page, ...names) => until(async () => (await agents(page)).join() === names.join());
const search = (page) => page.getByLabel('Filter the inbox');

describe("the inbox's filters", () => {
  beforeEach(async () => {
    await team.paused(approval(), { agent_name: 'billing', labels: { ticket: 'T-12' } });
    await team.paused(approval(), { agent_name: 'billing-eu', labels: { ticket: 'T-9', after: 'T-12' } });
    await team.paused(approval(), { agent_name: 'owned', owner_id: 'billing' });
    await team.paused(approval({ tool_calls: [{ id: 'a', name: 'billing', params: {} }] }), {
      agent_name: 'tooled',
    });
  });

  it('isolate an agent, from a search or from a link, and count what is left', async () => {
    const page = await open();
    await search(page).fill('billing');
    await sees(page, '4 of 4 waiting');
    await expectSoundAtBothWidths(page);
    await button(page, 'Agent billing 1').click();
    await lists(page, 'billing');
    await sees(page, '1 of 4 waiting');
    expect(page.url()).toMatch(/#\/inbox\?agent_name=billing$/);

    await button(page, 'Agent billing').click();
    await sees(page, /^4 waiting/);
    await page.goto(`${service.url}/console/#/inbox?agent_name=billing-eu`);
    await lists(page, 'billing-eu');
  });

  it('find a label as it is shown, and give the keys back on Enter', async () => {
    const page = await open();
    await sees(page, '4 waiting');
    await page.keyboard.type('/ticket: T-12\nj');
    await lists(page, 'billing');
    await pausePanel(page).waitFor();
    expect(await search(page).inputValue()).toBe('ticket: T-12');
  });

  it('survive a reload, and a visit to a run by any way back', async () => {
    const page = await open('#/inbox?tool=refund');
    await search(page).fill('eu');
    await page.getByLabel('Kind').selectOption('approval');
    await page.getByLabel('Mine to answer').check();
    const filtered = new URL(page.url()).hash.split('?')[1];
    await page.reload();
    for (const goBack of [
      () => page.goBack(),
      () => page.keyboard.press('1'),
      () => page.getByRole('link', { name: /^Inbox/ }).click(),
    ]) {
      await inboxRows(page).click();
      await page.getByRole('link', { name: /^Run \w+$/ }).click();
      await sees(timeline(page), 'Run started');
      await goBack();
      await lists(page, 'billing-eu');
      expect(page.url().split('?')[1]).toBe(filtered);
    }
    expect(filtered).toBe('tool=refund&kind=approval&can_answer=true&q=eu');
  });
});

describe('a change that is no event', () => {
  const share = ({ runId }, shared_with) =>
    team.worker.ok('PUT', `/runs/${runId}/access`, { owner_id: 'owner', shared_with });

  it('brings a pause that is shared or labelled, and takes it away again', async () => {
    const paused = await team.paused();
    const ann = await team.member('ann', { scopes: ['runs:read', 'runs:approve'] });
    const page = await open('#/inbox?label=ticket:T-12', ann);
    await sees(page, '0 of 0 waiting');
    await share(paused, ['user:ann']);
    await sees(page, '0 of 1 waiting');
    await team.worker.ok('PATCH', `/runs/${paused.runId}/labels`, { labels: { ticket: 'T-12' } });
    await inboxRows(page).click();
    await page.getByLabel('Reason').click();

    await share(paused, []);
    await sees(pausePanel(page), 'This run is gone');
    await sees(pausePanel(page), 'The form closed while you were typing');
    await sees(page, 'Nothing is waiting');
    expect([await page.title(), await page.getByText('refund').count()]).toEqual(['Runfeed', 0]);

    await share(paused, ['user:ann']);
    await button(page, 'Approve').click();
    await sees(pausePanel(page), 'Approved by you');
  });

  it('takes an erased run out of the list, and its record off the screen', async () => {
    const [waiting, decided] = [await team.paused(), await team.paused()];
    await team.worker.approve(decided.runId, decided.pauseId);
    const page = await open(decided.address);
    await sees(page, '1 waiting');
    await sees(pausePanel(page), 'Approved by');
    for (const { runId } of [waiting, decided]) await service.root.ok('DELETE', `/runs/${runId}`);
    await sees(page, 'Nothing is waiting');
    await sees(pausePanel(page), 'This run is gone');
    expect(await page.getByText('refund').count()).toBe(0);
  });
});

describe('on a phone', () => {
  /** A radio button or a checkbox is pressed by its label. A link within a sentence is as high as the line, and a row's covers the row. */
  const smallTargets = (page) =>
    page.locator('button, a:not(p > a), input, select, textarea').evaluateAll((controls) =>
      controls
        .filter((control) => control.checkVisibility())
        .map((control) => (control.matches('[type=radio], [type=checkbox]') ? control.labels[0] : control))
        .map((control) => (control.matches('.row-link') ? control.closest('tr') : control))
        .filter(({ offsetWidth, offsetHeight }) => Math.min(offsetWidth, offsetHeight) < 44)
        .map((control) => control.outerHTML),
    );

  it('everything can be hit with a finger, and all five screens are in view', async () => {
    const tool_calls = ['pay', 'mail'].map((name) => ({ id: name, name, params: {}, editable: true }));
    await team.paused(approval({ tool_calls }), { labels: { a: 'b' } });
    const schema = { type: 'object', properties: { agreed: { type: 'boolean' }, why: { type: 'string' } } };
    await team.paused({ kind: 'input', question: 'Well?', schema });
    const scopes = ['runs:all', 'runs:read', 'runs:write', 'runs:approve', 'runs:respond', 'keys:issue'];
    const page = await newTab();
    await page.setViewportSize({ width: 360, height: 700 });
    await signIn(page, await team.member('admin', { scopes }), '#/inbox?q=bill');
    await sees(page, '2 of 2 waiting');
    expect(await smallTargets(page)).toEqual([]);
    const { x, width } = await page.getByRole('link', { name: 'Settings' }).boundingBox();
    expect(Math.round(x + width)).toBeLessThanOrEqual(360);
    for (const at of [0, 1]) {
      await inboxRows(page).nth(at).click();
      await pausePanel(page).waitFor();
      expect(await smallTargets(page)).toEqual([]);
      await page.goBack();
    }
    await page.setViewportSize({ width: 820, height: 700 });
    expect(await page.getByRole('banner').evaluate((bar) => bar.scrollWidth)).toBe(820);
  });

  it('the top bar takes two rows, whoever is signed in, and the other screens can be hit too', async () => {
    await team.paused(approval(), { labels: { a: 'b' } });
    const scopes = [
      'runs:all',
      'runs:read',
      'runs:approve',
      'runs:payloads',
      'keys:issue',
      'webhooks:manage',
    ];
    const page = await newTab();
    await page.setViewportSize({ width: 390, height: 700 });
    await signIn(page, await team.member('admin', { scopes, name: 'A very long name '.repeat(6).trim() }));
    for (const [address, content] of [
      ['#/runs?label=a:b', 'Needs approval'],
      ['#/overview?label=a:b', 'Answer those that wait'],
      ['#/audit?tool=refund', 'Asked'],
      ['#/settings', 'Signed in'],
    ]) {
      await page.goto(`${service.url}/console/${address}`);
      await page.getByRole('main').getByText(content).filter({ visible: true }).first().waitFor();
      expect([address, await smallTargets(page)]).toEqual([address, []]);
      const bar = await page
        .getByRole('banner')
        .evaluate((box) => [box.offsetHeight < 2.5 * 44, box.scrollWidth]);
      expect(bar).toEqual([true, 390]);
    }
  });
});
