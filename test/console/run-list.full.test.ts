import { button, expectSoundAtBothWidths, newTeam, sees, signIn, useBrowser } from '../support/browser.js';
import { useSpawnedService } from '../support/console-service.js';
import { range, until } from '../support/until.js';
import { links } from '../../src/console/ui/model/route.js';

const service = useSpawnedService();
const newTab = useBrowser();
let team;
beforeEach(async () => void (team = await newTeam(service)));

const open = async (address, api = team.reviewer) => signIn(await newTab(), api, address);
const field = (page, name) => page.getByLabel(name, { exact: true });
const agents = (page) => page.locator('.row-link bdi').allTextContents();
const lists = (page, ...expected) => until(async () => (await agents(page)).join() === expected.join());
const start = (agent_name, more?) => team.worker.startRun({ agent_name, ...more });

async function enter(page, name, text) {
  await field(page, name).fill(text);
  await page.keyboard.press('Enter');
}

describe("the run list's place", () => {
  it('keeps its filters and page through a reload, Back, the back arrow and a label', async () => {
    await start('oldest', { owner_id: 'olga', labels: { team: 'red' } });
    await start('other', { labels: { team: 'red' } });
    await Promise.all(range(50).map(() => start('newer', { owner_id: 'olga' })));
    const page = await open('#/runs?owner_id=olga');
    await button(page, 'Older').click();
    await lists(page, 'oldest');
    await page.reload();
    for (const goBack of [() => page.goBack(), () => page.getByLabel('All runs').click()]) {
      await page.getByRole('link', { name: 'oldest' }).click();
      await sees(page, 'Run started');
      await goBack();
      await sees(page, 'Page 2');
      await lists(page, 'oldest');
    }
    await page.getByRole('link', { name: 'team: red' }).click();
    await sees(page, 'Page 1');
    await lists(page, 'oldest');
    expect(await field(page, 'Owner').inputValue()).toBe('olga');
  });

  it('combines labels, typed as they are shown, and drops one at a time', async () => {
    await start('both', { labels: { team: 'red', ticket: 'T-12' } });
    await start('one', { labels: { team: 'red' } });
    await start('neither');
    const page = await open('#/runs');
    await enter(page, 'Label', 'team:red');
    await lists(page, 'one', 'both');
    await enter(page, 'Label', ' ticket: T-12 ');
    await lists(page, 'both');
    await page.getByRole('link', { name: 'Remove ticket: T-12' }).click();
    await lists(page, 'one', 'both');
  });

  it('finds a run by its id, whole or as the list shows it', async () => {
    const runId = await start('wanted');
    await start('other');
    const page = await open('#/runs');
    for (const typed of [` ${runId.toUpperCase()} `, runId.slice(-8)]) {
      await enter(page, 'Run id', typed);
      await lists(page, 'wanted');
      await enter(page, 'Run id', crypto.randomUUID());
      await sees(page, 'No run that you reach has that id');
    }
  });

  it('opens a row that is clicked while a filter is being typed', async () => {
    const runId = await start('billing');
    const page = await open('#/runs');
    await field(page, 'Agent').pressSequentially('bil');
    await page.getByRole('link', { name: 'billing' }).click({ delay: 100 });
    await sees(page.locator('.about'), runId);
  });

  it('applies and shows every filter of a link, and lets its dates be edited', async () => {
    const like = { owner_id: 'olga', labels: { a: '1', b: '2' } };
    const failed = async (agent, more) => {
      const runId = await start(agent, more);
      await team.worker.finish(runId, { status: 'error' });
      return (await team.worker.ok('GET', `/runs/${runId}`)).created_at;
    };
    await failed('billing', like);
    await start('billing', like);
    const createdAt = await failed('billing', like);
    await failed('billing', { ...like, labels: { a: '1' } });
    const filters = {
      status: 'error,cancelled',
      agent_name: 'billing',
      owner_id: 'olga',
      tenant_id: team.tenant_id,
      created_after: new Date(Date.parse(createdAt) - 1).toISOString(),
      created_before: new Date(2999, 0, 2, 3, 4).toISOString(),
      label: ['a:1', 'b:2'],
    };
    const page = await open(links.runs(filters));
    await lists(page, 'billing');
    expect(await page.locator('option:checked').first().textContent()).toBe('Failed or Cancelled');
    expect(await field(page, 'Tenant').inputValue()).toBe(team.tenant_id);
    expect(await field(page, 'Started before').inputValue()).toBe('2999-01-02T03:04');
    expect(await page.locator('.chosen a').allTextContents()).toEqual(['a: 1', 'b: 2']);
    await expectSoundAtBothWidths(page);

    await field(page, 'Started after').fill('2001-02-03T04:05');
    await button(page, 'Apply').click();
    await lists(page, 'billing', 'billing');
    await page.goto(`${service.url}/console/#/runs?created_after=soon`);
    await sees(page.getByRole('alert'), 'created_after');
  });
});

describe('a run that changes without an event', () => {
  const share = (runId, ...shared_with) =>
    team.worker.ok('PUT', `/runs/${runId}/access`, { owner_id: 'olga', shared_with });

  it('joins and leaves a list as it is shared, relabelled and withdrawn', async () => {
    const runId = await start('billing', { labels: { team: 'red' } });
    const relabel = (value) => team.worker.ok('PATCH', `/runs/${runId}/labels`, { labels: { team: value } });
    const page = await open('#/runs?label=team:red', await team.member('sam', { scopes: ['runs:read'] }));
    await sees(page, 'No run matches');
    await page.mouse.move(0, 0);
    await share(runId, 'user:sam');
    await lists(page, 'billing');
    await relabel('blue');
    await sees(page, 'No run matches');
    await relabel('red');
    await lists(page, 'billing');

    await page.getByRole('link', { name: 'billing' }).hover();
    await share(runId);
    await sees(page.locator('tbody'), 'no longer shared with you');
    expect(await agents(page)).toEqual([]);
    await page.mouse.move(0, 0);
    await sees(page, 'No run matches');
  });

  it('is relabelled on its page, leaves it when withdrawn, and comes back when shared again', async () => {
    const runId = await start('billing', { shared_with: ['user:sam'] });
    await team.worker.pause(runId);
    const sam = await team.member('sam', { scopes: ['runs:read', 'runs:respond', 'runs:approve'] });
    const page = await open(`#/runs/${runId}`, sam);
    await button(page, 'Approve').waitFor();
    await team.worker.ok('PATCH', `/runs/${runId}/labels`, { labels: { team: 'blue' } });
    await sees(page.locator('.about'), 'team: blue');
    await share(runId);
    await sees(page, 'This run is not here');
    expect(await page.getByRole('main').getByRole('button').count()).toBe(0);
    await share(runId, 'user:sam');
    await button(page, 'Cancel run').waitFor();
  });

  it('leaves the list and its page when it is erased, although it had finished', async () => {
    const runId = await start('billing');
    await team.worker.finish(runId, { status: 'success' });
    const [list, page] = [await open('#/runs'), await open(`#/runs/${runId}`)];
    await list.mouse.move(0, 0);
    await lists(list, 'billing');
    await sees(page, 'Run succeeded');
    await service.root.ok('DELETE', `/runs/${runId}`);
    await sees(list, 'No runs yet');
    await sees(page, 'This run is not here');
  });
});
