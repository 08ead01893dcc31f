import { delta } from '../support/api.js';
import {
  button,
  expectSoundAtBothWidths,
  hold,
  newTeam,
  pausePanel,
  sees,
  signIn,
  timeline,
  useBrowser,
} from '../support/browser.js';
import { useSpawnedService } from '../support/console-service.js';
import { range, until } from '../support/until.js';

const service = useSpawnedService();
const newTab = useBrowser();
let team;
beforeEach(async () => void (team = await newTeam(service, ['runs:payloads'])));

const open = async (runId, api = team.reviewer) => signIn(await newTab(), api, `#/runs/${runId}`);
const event = (event_type, data, correlation_id?) => ({ event_type, data, correlation_id });
const DATE = new RegExp(`${new Date().getFullYear()}.+\\d:\\d\\d`);

async function cancel(page) {
  await button(page, 'Cancel run').click();
  await button(page.getByRole('dialog'), 'Cancel run').click();
}

describe('cancelling from the page', () => {
  it("says at once that it is under way, and does not call the person's own cancel somebody else's", async () => {
    const { runId } = await team.paused();
    const page = await open(runId);
    await button(page, 'Approve').waitFor();
    const held = await hold(page, '**/cancel');
    await cancel(page);
    await sees(page.getByRole('status'), 'Sending your cancel');
    await (await until(() => held[0])).abort();
    await (await until(() => held[1])).continue();
    await sees(pausePanel(page), 'Cancelled by');
    await until(async () => !/Sending your cancel/.test(await page.getByRole('main').textContent()));
    expect(await page.getByRole('main').textContent()).not.toContain('nothing was sent');
  });

  it('is not offered for a run that has been erased', async () => {
    const runId = await team.worker.startRun();
    const page = await open(runId);
    await sees(timeline(page), 'Run started');
    await service.root.ok('DELETE', `/runs/${runId}`);
    await sees(page, 'This run is not here');
    expect(await button(page, 'Cancel run').count()).toBe(0);
  });
});

describe("a run's page", () => {
  it('lists its decisions live, each with its date as text, and opens one', async () => {
    const { runId, pauseId } = await team.paused();
    const page = await open(runId);
    const decisions = page.getByRole('region', { name: 'Decisions' }).getByRole('button');
    await sees(decisions, 'Waiting');
    await team.reviewer.approve(runId, pauseId);
    await team.worker.claim(runId);
    await team.worker.pause(runId, { kind: 'input', question: 'Which one?' });
    await until(async () => (await decisions.count()) === 2);
    expect(await decisions.first().innerText()).toMatch(/Approved\s+reviewer/);
    await sees(decisions.first(), DATE);
    await sees(timeline(page).getByRole('listitem').filter({ hasText: 'Approved' }), DATE);
    await decisions.last().click();
    await sees(pausePanel(page), 'Which one?');
    await expectSoundAtBothWidths(page);
  });

  it('lists the first 50 decisions, and later ones when asked', async () => {
    const runId = await team.worker.startRun();
    for (const at of range(51)) {
      const expected_pause_id = await team.worker.pause(runId, { kind: 'paused', reason: `Pause ${at}` });
      await team.reviewer.ok('POST', `/runs/${runId}/resume`, { expected_pause_id });
      await team.worker.claim(runId);
    }
    const page = await open(runId);
    const decisions = page.getByRole('region', { name: 'Decisions' }).getByRole('listitem');
    await until(async () => (await decisions.count()) === 50);
    await button(page, 'Show later ones').click();
    await until(async () => (await decisions.count()) === 51);
    expect(await button(page, 'Show later ones').count()).toBe(0);
  });

  it('opens a failed run at its end, and shows its error to those who may see it and ask', async () => {
    const runId = await team.worker.startRun();
    await team.worker.append(runId, ...range(100).map(() => event('llm.completed', {})));
    await team.worker.finish(runId, { status: 'error', error: { message: 'The ledger is locked' } });
    const reader = await open(runId, await team.member('reader', { scopes: ['runs:read', 'runs:all'] }));
    await sees(reader.getByRole('alert'), 'runs:payloads');
    await sees(timeline(reader), 'Run failed');
    expect(await button(reader, 'Show the error').count()).toBe(0);

    const page = await open(runId);
    await sees(timeline(page), 'Run failed');
    expect(await page.content()).not.toContain('ledger');
    await button(page, 'Show the error').click();
    await sees(page.getByRole('alert'), 'The ledger is locked');
    await expectSoundAtBothWidths(page);
  });

  it('keeps the reader in place when payloads are switched', async () => {
    const runId = await team.worker.startRun();
    const step = (at) => [
      event('reasoning.delta', { text: 'A thought\n'.repeat(3) }),
      event('llm.completed', { model: `model ${at}.` }),
    ];
    await team.worker.append(runId, ...range(200).flatMap(step));
    await team.worker.finish(runId, { status: 'success' });
    const page = await open(runId);
    await sees(timeline(page), 'model 0.');
    await timeline(page).evaluate((list) => (list.scrollTop = 7_000));
    await sees(timeline(page), 'model 99.');
    const topRow = () =>
      timeline(page).evaluate(
        (list) =>
          [...list.querySelectorAll('li')].find(
            (row) => row.getBoundingClientRect().bottom > list.getBoundingClientRect().top,
          ).dataset.index,
      );
    const before = await topRow();
    await page.getByLabel('Payloads').check();
    await sees(timeline(page), 'A thought');
    await until(async () => (await topRow()) === before);
    await page.getByLabel('Payloads').uncheck();
    await sees(timeline(page), 'not shown without payloads');
    await until(async () => (await topRow()) === before);
  });

  it('keeps the end of a long message when it completes', async () => {
    const runId = await team.worker.startRun();
    const text = `Its start. ${'word '.repeat(1_000)}Its middle. ${'word '.repeat(1_000)}Its end.`;
    await team.worker.append(runId, event('message.delta', { message_id: 'm', text }));
    const page = await open(runId);
    await page.locator('.message[data-open=true]').waitFor();
    await team.worker.append(runId, event('message.completed', { message_id: 'm', text }));
    await page.locator('.message[data-open=true]').waitFor({ state: 'detached' });
    expect(await timeline(page).textContent()).toMatch(/Its start\..+Its end\./);
    await page.getByRole('button', { name: 'Show all' }).click();
    await sees(timeline(page), 'Its middle.');
  });

  it('shows each message once when the view drops its id', async () => {
    const runId = await team.worker.startRun();
    const say = (type, message_id, text) => event(`message.${type}`, { message_id, text });
    await team.worker.append(
      runId,
      say('delta', 1, 'First'),
      event('llm.completed', {}),
      say('completed', 1, 'First'),
      say('delta', 'msg/1', 'Second'),
      say('completed', 'msg/2', 'Third'),
      delta('Last'),
    );
    const page = await open(runId);
    await sees(timeline(page), 'Last');
    expect(await page.locator('.message').allTextContents()).toEqual(['First', 'Second', 'Third', 'Last']);
  });
});
