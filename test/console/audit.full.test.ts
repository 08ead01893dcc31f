import { readFileSync } from 'node:fs';
import { approval } from '../support/api.js';
import { readCsv } from '../support/audit.js';
import {
  button,
  expectSoundAtBothWidths,
  newTeam,
  reports,
  sees,
  signIn,
  useBrowser,
} from '../support/browser.js';
import { useSpawnedService } from '../support/console-service.js';
import { connect } from '../support/postgres.js';
import { range, until } from '../support/until.js';

const service = useSpawnedService();
const newTab = useBrowser();
let team;
beforeEach(async () => void (team = await newTeam(service, ['runs:audit'])));

const rows = (page) => page.locator('tbody tr');
const rowsAre = (page, count) => until(async () => (await rows(page).count()) === count);

async function decided(subject, approved, agent_name, name = 'refund') {
  const tool_calls = [{ id: 'c1', name, params: { amount: 40 } }];
  const { runId, pauseId } = await team.paused(approval({ tool_calls }), { agent_name });
  const answer = { expected_pause_id: pauseId, approved, reason: '=Checked <b>twice</b>' };
  await (await team.member(subject)).ok('POST', `/runs/${runId}/approval`, answer);
  return { runId, pauseId };
}

it('names who rejected a call that several people decide', async () => {
  const { runId, pauseId } = await team.paused(approval({ required_approvals: 2 }));
  const answer = { expected_pause_id: pauseId, approved: false };
  await (await team.member('eli')).ok('POST', `/runs/${runId}/approval`, answer);
  await sees(rows(await signIn(await newTab(), team.reviewer, '#/audit')), 'Rejected by: eli');
});

it('searches by each filter, keeps them in the address, leads to the run, and downloads what it shows', async () => {
  const { runId, pauseId } = await decided('dana@example.com', true, 'billing');
  await decided('dana@example.com', false, 'support', 'email');
  await decided('eli', true, 'billing');
  await team.paused({ kind: 'input', question: 'Which order?' }, { agent_name: 'support' });
  const { client, stop } = await connect(service.database.url);
  await client
    .query(
      `UPDATE runfeed.pauses SET created_at = '2026-03-10T12:00Z', answered_at = '2026-03-10T12:30Z',
        answer = '{"answered_by_name":"Dana Ødegård",' || substr(answer, 2) WHERE id = $1`,
      [pauseId],
    )
    .finally(stop);

  const page = await signIn(await newTab(), team.reviewer, '#/audit');
  await rowsAre(page, 4);
  expect(await rows(page).last().innerText()).toMatch(
    /billing.*refund.*"amount":40.*=Checked <b>twice<\/b>.*Approved.*Dana Ødegård dana@example.com.*Mar 10, 2026/s,
  );
  await expectSoundAtBothWidths(page);

  for (const [label, value, count, inAddress] of [
    ['Person', ' DANA@example.com ', 2, 'answered_by=DANA%40example.com'],
    ['Agent', 'support', 2, 'agent_name=support'],
    ['Tool', 'email', 1, 'tool=email'],
    ['Answered after', '2026-06-01T00:00', 2, 'answered_after=2026-0'],
    ['Answered before', '2026-06-01T00:00', 1, 'answered_before=2026-0'],
  ]) {
    await page.getByLabel(label, { exact: true }).fill(value);
    await button(page, 'Apply').click();
    await rowsAre(page, count);
    expect(page.url()).toContain(`#/audit?${inAddress}`);
    await page.goBack();
    await rowsAre(page, 4);
    expect(await page.getByLabel(label, { exact: true }).inputValue()).toBe('');
  }
  await page.getByLabel('Kind').selectOption('Question');
  await rowsAre(page, 1);
  await sees(rows(page), 'Waiting');

  await page.getByRole('link', { name: 'Clear filters' }).click();
  await rowsAre(page, 4);
  await page.getByLabel('Person').fill('dana@example.com');
  await page.getByLabel('Outcome').selectOption('Approved');
  await rowsAre(page, 1);
  await page.reload();
  await rowsAre(page, 1);
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Download CSV').click()]);
  const file = readFileSync(await download.path(), 'utf8');
  expect([download.suggestedFilename(), file[0]]).toEqual([
    expect.stringMatching(/^runfeed-audit-.*\.csv$/),
    '\uFEFF',
  ]);
  expect(readCsv(file)).toMatchObject([
    { run_id: runId, answered_by_name: 'Dana Ødegård', reason: "'=Checked <b>twice</b>" },
  ]);

  await rows(page).getByRole('link').click();
  await until(() => page.url().endsWith(`#/runs/${runId}`));
  await page.goBack();
  await rowsAre(page, 1);
});

it('keeps its page in the address, and the exact range of a link', async () => {
  await decided('eli', true, 'oldest');
  await Promise.all(range(50).map(() => team.paused(approval())));
  const page = await signIn(await newTab(), team.reviewer, '#/audit');
  await button(page, 'Older').click();
  await sees(rows(page), 'oldest');
  await page.reload();
  await sees(rows(page), 'oldest');
  await button(page, 'Newer').click();
  await rowsAre(page, 50);

  await page.evaluate(`location.hash = '#/audit?answered_after=2026-01-01T00:00:00.123Z'`);
  await rowsAre(page, 1);
  await page.getByLabel('Outcome').selectOption('Rejected');
  await sees(page, 'No pause matches');
  expect(decodeURIComponent(page.url())).toContain('answered_after=2026-01-01T00:00:00.123Z');
  await page.evaluate(`location.hash = '#/audit?outcome=maybe'`);
  await sees(page.getByRole('alert'), 'outcome must be one of');
});

it('saves nothing of a download that is cut short, and says so', async () => {
  const page = await signIn(await newTab(), team.reviewer, '#/audit');
  const downloads = [];
  page.on('download', (download) => downloads.push(download));
  await page.evaluate(() => {
    const { fetch } = window;
    const breaks = {
      start: (body) => body.enqueue(new Uint8Array(9)),
      pull: (body) => body.error(new TypeError('network error')),
    };
    window.fetch = async (url, init) =>
      url.includes('format=csv') ? new Response(new ReadableStream(breaks)) : fetch(url, init);
  });
  await button(page, 'Download CSV').click();
  await sees(reports(page), 'The download failed, and nothing was saved.');
  await button(page, 'Download CSV').waitFor();
  expect(downloads).toEqual([]);
});
