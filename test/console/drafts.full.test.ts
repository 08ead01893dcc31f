import { approval } from '../support/api.js';
import {
  button,
  enterKey,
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
beforeEach(async () => void (team = await newTeam(service, ['runs:write'])));

const open = async (address, api = team.reviewer) => signIn(await newTab(), api, address);
const claimed = async (runId) => (await team.worker.claim(runId, { wait_s: 30 })).pause;
const stored = (page) => page.evaluate(() => JSON.stringify([sessionStorage, localStorage]));
const focused = (page) => page.evaluate(() => document.activeElement.closest('button')?.textContent);
const armed = (page, name) => until(() => button(page, name).isEnabled());
const calls = (count) => range(count).map((n) => ({ id: `c${n}`, name: `pay-${n}`, params: { n } }));
const EDITABLE = approval({ tool_calls: [{ id: 'a', name: 'pay', params: { amount: 40 }, editable: true }] });
const QUESTION = { kind: 'input', question: 'Which?', options: ['Left', 'Right'] };
const SCHEMA = { type: 'object', properties: { city: { type: 'string', title: 'City' } } };

async function loseKey(page, api = team.reviewer) {
  await service.root.ok('DELETE', `/keys/${api.keyId}`);
  await page.getByLabel('API key').waitFor();
}

describe('a draft', () => {
  describe.each([
    ['an edit', EDITABLE, 'Arguments as JSON', 'Edit'],
    ['a typed answer', QUESTION, 'Your answer'],
    ["a schema's field", { kind: 'input', question: 'Where?', schema: SCHEMA }, 'City'],
    ["a client tool's result", approval({ kind: 'client_tool' }), 'Result as JSON'],
    ['a reassignment', approval(), 'Approvers, one on each line', 'Reassign'],
  ])('of %s', (_, pause, label, opener?) => {
    it('survives a visit to the run, and a new page on which the same person signs in again', async () => {
      const page = await open((await team.paused(pause)).address);
      if (opener) await button(page, opener).click();
      await page.getByLabel(label).fill('{"half');
      await page.getByRole('link', { name: /^Run \w+$/ }).click();
      await sees(timeline(page), 'Run started');
      await page.goBack();
      expect(await page.getByLabel(label).inputValue()).toBe('{"half');

      await loseKey(page);
      // As on the way back from a provider.
      await page.reload();
      await enterKey(page, await team.member('reviewer'));
      expect(await page.getByLabel(label).inputValue()).toBe('{"half');
    });
  });

  it('never reaches another person, nor outlasts their arrival, a sign-out or its pause', async () => {
    const { address, runId, pauseId } = await team.paused();
    const page = await open(address);
    const reason = page.getByLabel('Reason');
    async function enter(subject) {
      await enterKey(page, await team.member(subject));
      await page.evaluate((hash) => (location.hash = hash), address);
      expect(await reason.inputValue()).toBe('');
      expect(await stored(page)).not.toContain('secret');
      await reason.fill('A secret');
      expect(await stored(page)).toContain('secret');
    }
    await reason.fill('A secret');
    await loseKey(page);
    await enter('bob');
    await button(page, 'Sign out').click();
    expect(await stored(page)).not.toContain('secret');
    await enter('bob');
    await team.worker.approve(runId, pauseId);
    await until(async () => !(await stored(page)).includes('secret'));
  });

  it('is kept when a suggestion is picked', async () => {
    const { address, runId } = await team.paused(QUESTION);
    const page = await open(address);
    await page.getByLabel('Your answer').fill('Mind the step.');
    await button(page, 'Left').click();
    await button(page, 'Right').click();
    await button(page, 'Send answer').click();
    expect((await claimed(runId)).text).toBe('Mind the step.\nRight');
  });
});

describe('a long form', () => {
  it.each([
    [1, 'Partly approved by you'],
    [2, 'You have answered.'],
  ])('for %i rejects one call of twelve with one choice, and shows the outcome', async (people, outcome) => {
    const { address, runId } = await team.paused(
      approval({ tool_calls: calls(12), required_approvals: people }),
    );
    const page = await open(address);
    await page.getByRole('group', { name: 'pay-11' }).getByRole('radio', { name: 'Reject' }).check();
    await button(page, 'Approve the other 11').click();
    await sees(pausePanel(page), outcome);
    const { y, height } = await page.getByText(outcome).boundingBox();
    expect([y > 52, y + height < 800]).toEqual([true, true]);
    const [{ answers }] = (await team.reviewer.ok('GET', `/runs/${runId}/pauses`)).items;
    expect(answers[0].decisions.map(({ approved }) => approved)).toEqual(range(12).map((n) => n < 11));
  });
});

describe('typing', () => {
  it('leads Enter in the reason back to the button that was meant, which another Enter presses', async () => {
    const { address, runId } = await team.paused();
    const page = await open(address);
    await armed(page, 'Reject');
    await page.keyboard.type('rover 30\n');
    expect(await focused(page)).toBe('Reject');
    await page.keyboard.press('Enter');
    expect((await claimed(runId)).tool_calls).toMatchObject([{ approved: false, reason: 'over 30' }]);
  });

  it.each([
    ['none was chosen', (page) => page.getByLabel('Reason').fill('No')],
    ["the reason began with the other's key", (page) => page.keyboard.type('ralready paid')],
  ])('asks which button is meant if %s', async (_, write) => {
    const params = { ids: range(60).map(String) };
    const { address, runId } = await team.paused(
      approval({ tool_calls: [{ id: 'a', name: 'pay', params }] }),
    );
    const page = await open(address);
    await armed(page, 'Reject');
    await write(page);
    await page.keyboard.type('\n\n');
    await sees(page, 'Press a to approve or r to reject');
    const place = await button(page, 'Reject').boundingBox();
    await page.keyboard.press('r');
    expect(await button(page, 'Reject').boundingBox()).toEqual(place);
    await page.keyboard.press('Enter');
    expect((await claimed(runId)).outcome).toBe('rejected');
  });

  it.each([
    ['answered by another', ({ runId, pauseId }) => team.worker.approve(runId, pauseId)],
    [
      'reassigned',
      async ({ runId, pauseId }) =>
        (await team.member('admin')).ok('PUT', `/runs/${runId}/approvers`, {
          expected_pause_id: pauseId,
          approvers: ['user:bob'],
        }),
    ],
  ])('does not turn into shortcuts when the approval is %s', async (_, interrupt) => {
    const [first, second] = [await team.paused(), await team.paused()];
    const page = await open(first.address);
    await page.getByLabel('Reason').fill('I would');
    await interrupt(first);
    await sees(pausePanel(page), /Approved by|not among those/);
    await page.keyboard.type(' just pay 2 of these\n');
    expect(page.url()).toContain(first.address);
    await sees(page, 'The form closed while you were typing');
    await page.keyboard.press('Escape');
    await page.keyboard.press('j');
    expect(page.url()).toContain(second.address);
  });
});
