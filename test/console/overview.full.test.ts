import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { backdate, used } from '../stats/history.js';
import { button, expectSoundAtBothWidths, newTeam, sees, signIn, useBrowser } from '../support/browser.js';
import { useSpawnedService } from '../support/console-service.js';
import { connect } from '../support/postgres.js';
import { until } from '../support/until.js';

const RULES = join(process.env.TEST_FOLDER, 'overview-rules.json');
writeFileSync(
  RULES,
  JSON.stringify({ 'llm.completed': { input_tokens: 'number', output_tokens: 'number' } }),
);
const service = useSpawnedService(() => ({ RUNFEED_VIEW_RULES: RULES }));
const newTab = useBrowser();
const MAY = '#/overview?from=2026-05-04&through=2026-05-10&time_zone=Asia/Kolkata';
const MARKUP = '<b>support</b>';
let team;

beforeEach(async () => {
  team = await newTeam(service, ['runs:payloads']);
  const { worker, reviewer } = team;
  // In Kolkata, the first of these is the first instant of 5 May, and the last is the last of 4 May.
  for (const [agent_name, time, status, cost] of [
    ['billing', '2026-05-04T18:30:00.000Z', 'error', 1.5],
    ['billing', '2026-05-05T10:00:00.000Z', 'success', 2.25],
    [MARKUP, '2026-05-06T10:00:00.000Z', 'waiting', 4],
    [MARKUP, '2026-05-04T18:29:59.999Z', 'success', 0.25],
  ]) {
    const runId = await worker.startRun({ agent_name });
    await worker.append(runId, used(cost, 1000));
    const pauseId = await worker.pause(runId);
    const database = await connect(service.database.url);
    await backdate(database, runId, time).finally(database.stop);
    if (status === 'waiting') continue;
    await reviewer.approve(runId, pauseId);
    await worker.claim(runId);
    await worker.finish(runId, { status });
  }
});

const open = async (address, api = team.reviewer) => signIn(await newTab(), api, address);
const headline = (page, name) =>
  page.locator('.headlines div', { has: page.getByText(name, { exact: true }) }).locator('dd');
const chart = (page, name) => page.getByRole('region', { name, exact: true });
const queryIn = (address) => Object.fromEntries(new URLSearchParams(address.split('?')[1]));

async function tableOf(page, name) {
  await chart(page, name).getByText('Table', { exact: true }).click();
  return chart(page, name)
    .getByRole('row')
    .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
}

/** Where the chart has the colour of one of its series, if anywhere. */
const pointOf = (within, series) =>
  within.evaluate((card, at) => {
    const canvas = card.querySelector('canvas');
    const colour = getComputedStyle(card.querySelectorAll('.swatch')[at]).color;
    const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
    for (let pixel = 0; pixel < data.length / 4; pixel++)
      if (data[pixel * 4 + 3] === 255 && `rgb(${data.slice(pixel * 4, pixel * 4 + 3).join(', ')})` === colour)
        return { x: (pixel % canvas.width) + 4, y: Math.floor(pixel / canvas.width) + 4 };
    return undefined;
  }, series);

test('shows the figures as charts and tables, in both themes, and each leads to the runs behind it', async () => {
  const page = await open(MAY);
  const figures = {
    Runs: '4',
    'Failure rate': '33%',
    'Waiting for approval': '1',
    Cost: '$8.00',
    'Tokens in': '4,000',
  };
  for (const [name, text] of Object.entries(figures))
    expect([name, await headline(page, name).textContent()]).toEqual([name, text]);
  expect((await tableOf(page, 'Runs by status')).slice(0, 4)).toEqual([
    ['Day', 'Succeeded', 'In progress', 'Waiting', 'Cancelled', 'Failed'],
    ['May 4', '1', '0', '0', '0', '0'],
    ['May 5', '1', '0', '0', '0', '1'],
    ['May 6', '0', '0', '1', '0', '0'],
  ]);
  expect(await tableOf(page, 'Cost by agent')).toEqual([
    ['Agent', 'Cost'],
    [MARKUP, '$4.25'],
    ['billing', '$3.75'],
  ]);

  const byStatus = chart(page, 'Runs by status');
  for (const link of await byStatus.getByRole('link').all()) {
    const { status, ...rest } = queryIn(await link.getAttribute('href'));
    const query = new URLSearchParams([
      ...status.split(',').map((each) => ['status', each]),
      ...Object.entries(rest),
    ]);
    expect(`${(await team.reviewer.ok('GET', `/runs?${query}`)).items.length}`).toBe(
      await link.textContent(),
    );
  }
  const approved = page.getByRole('link', { name: '3 Approved' });
  expect(await approved.getAttribute('href')).toMatch(
    /^#\/audit\?outcome=approved&answered_after=2026-05-03T18/,
  );

  for (let themes = 0; themes < 2; themes++) {
    await button(page, 'Switch between light and dark').click();
    await expectSoundAtBothWidths(page);
    await until(() => pointOf(byStatus, 4));
  }
  // The chart may still be growing back to the width of a desk.
  await until(async () => (await byStatus.locator('canvas').boundingBox()).width > 1000);
  await byStatus.locator('canvas').click({ position: await pointOf(byStatus, 4) });
  await page.waitForURL(/#\/runs/);
  expect(queryIn(page.url())).toEqual({
    status: 'error',
    created_after: '2026-05-04T18:29:59.999Z',
    created_before: '2026-05-05T18:30:00.000Z',
  });
});

test('keeps its range, zone and filters in the address, and names one that is wrong', async () => {
  const page = await open(MAY);
  await page.getByLabel('Agent', { exact: true }).fill(' billing ');
  await page.getByLabel('Last day').fill('2026-05-04');
  await page.getByLabel('Time zone').fill('utc');
  await button(page, 'Apply').click();
  await sees(headline(page, 'Cost'), '$1.50');
  expect(queryIn(page.url())).toEqual({
    from: '2026-05-04',
    through: '2026-05-04',
    time_zone: 'utc',
    agent_name: 'billing',
  });
  await page.reload();
  expect(await tableOf(page, 'Failure rate')).toContainEqual(['May 4, 18:00', '100%']);

  await page.getByLabel('Time zone').fill('Mars');
  await page.keyboard.press('Enter');
  await sees(page.getByRole('alert'), 'time_zone must be an IANA time zone');
  await page.goBack();
  await page.getByRole('link', { name: '7 days' }).click();
  await sees(page, 'No runs in this range');
  expect(queryIn(page.url())).toEqual({ days: '7', time_zone: 'utc', agent_name: 'billing' });
});

test('leads to the pauses that wait under its agent, owner and label', async () => {
  const like = { agent_name: 'refunds', owner_id: 'olga', labels: { team: 'red' } };
  for (const change of [{}, { agent_name: 'other' }, { owner_id: 'omar' }, { labels: { team: 'blue' } }])
    await team.paused(undefined, { ...like, ...change });
  const page = await open('#/overview?agent_name=refunds&owner_id=olga');
  await page.getByLabel('Label').fill(' team: red ');
  await button(page, 'Apply').click();
  await sees(headline(page, 'Runs'), /^1$/);
  await page.getByRole('link', { name: 'Answer those that wait' }).click();
  await sees(page, '1 of 5 waiting');
  expect(queryIn(page.url())).toEqual({ agent_name: 'refunds', owner_id: 'olga', label: 'team:red' });
});

test('loads its charts only when needed, follows new runs, and leaves out a figure that is hidden', async () => {
  const page = await open('#/overview', team.worker);
  const hasCharts = () =>
    page.evaluate(() => performance.getEntriesByType('resource').some(({ name }) => name.includes('/draw-')));
  await sees(page, 'No runs in this range');
  expect(await hasCharts()).toBe(false);
  await page.getByLabel('Owner').fill('half typed');
  await team.worker.startRun();
  await until(async () => (await headline(page, 'Runs').textContent()) === '1' && hasCharts());
  expect([await headline(page, 'Cost').count(), await chart(page, 'Cost by agent').count()]).toEqual([0, 0]);
  expect(await page.getByLabel('Owner').inputValue()).toBe('half typed');
});
