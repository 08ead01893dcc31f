import { ExactNumber, stringifyJson } from '../../src/domain/json.js';
import { approval } from '../support/api.js';
import { button, inboxRows, newTeam, pausePanel, sees, signIn, useBrowser } from '../support/browser.js';
import { useSpawnedService } from '../support/console-service.js';
import { until } from '../support/until.js';

const service = useSpawnedService();
const newTab = useBrowser();
let team;
beforeEach(async () => void (team = await newTeam(service)));

const open = async (address, api = team.reviewer) => signIn(await newTab(), api, address);
const claimed = async (runId) => (await team.worker.claim(runId, { wait_s: 30 })).pause;
const call = (page, name) => page.getByRole('group', { name, exact: true });

describe('answering in the console', () => {
  it('shows a new approval live, and hands the decision to the waiting worker', async () => {
    const page = await open();
    await sees(page, 'Nothing is waiting');
    const { runId } = await team.paused(approval({ expires_in_s: 7_000, approvers: ['user:reviewer'] }));
    await inboxRows(page).click();
    await sees(pausePanel(page), /1h 5\dm left/);
    await sees(pausePanel(page), 'user:reviewer');
    await until(async () => (await page.title()) === '(1) Runfeed');
    await page.getByLabel('Reason').fill('Within policy');
    await button(page, 'Approve').click();

    expect(await claimed(runId)).toMatchObject({
      answered_by: 'reviewer',
      tool_calls: [{ approved: true, reason: 'Within policy' }],
    });
    await sees(page, 'Approved by you');
    await sees(page, '0 waiting');
  });

  it('decides call by call, and keeps long numbers and invisible characters through an edit', async () => {
    const runId = await team.worker.startRun();
    const params = { id: new ExactNumber('1234567890123456789'), file: 'a\u202Etxt.exe', amount: 40 };
    const tool_calls = [
      { id: 'a', name: 'pay', params, editable: true },
      { id: 'b', name: 'wipe', params: null },
    ];
    const pauseId = await team.worker.pause(runId, stringifyJson({ kind: 'approval', tool_calls }));
    const page = await open(`#/inbox/${runId}/${pauseId}`);
    await sees(call(page, 'pay'), '1234567890123456789');
    await sees(call(page, 'pay'), 'aU+202Etxt.exe');
    await sees(call(page, 'wipe'), 'arguments are hidden');
    await until(() => button(page, 'Reject all').isEnabled());
    expect(await button(page, 'Approve all').isDisabled()).toBe(true);
    expect(await call(page, 'wipe').getByRole('radio', { name: 'Approve' }).isDisabled()).toBe(true);

    await button(page, 'Edit').click();
    const editor = page.getByLabel('Arguments as JSON');
    const original = await editor.inputValue();
    await call(page, 'pay').getByRole('radio', { name: 'Approve' }).check();
    await call(page, 'wipe').getByRole('radio', { name: 'Reject' }).check();
    await call(page, 'wipe').getByLabel('Reason for this call').fill('Show me first');
    await editor.fill('{');
    await sees(page, 'is not valid JSON');
    expect(await button(page, 'Approve 1, reject 1').isDisabled()).toBe(true);
    await editor.fill(original.replace('40', '25'));
    await button(page, 'Approve 1, reject 1').click();

    const { text, body } = await team.worker.post(`/runs/${runId}/claim`, { wait_s: 30 });
    expect(text).toContain(`"edited_params":${stringifyJson({ ...params, amount: 25 })}`);
    expect(body.pause.tool_calls).toMatchObject([
      { approved: true },
      { approved: false, reason: 'Show me first' },
    ]);
    await sees(page, 'Approved as edited');
  });

  it('answers every other kind of pause, moving through the inbox by keyboard', async () => {
    const question = await team.paused({ kind: 'input', question: 'Which?', options: ['Left', 'Right'] });
    const tool = await team.paused(approval({ kind: 'client_tool' }));
    const hold = await team.paused({ kind: 'paused', message: 'Check the replica' });
    const page = await open();
    await sees(page, '3 waiting');

    await page.keyboard.press('j');
    await button(page, 'Right').click();
    await until(() => button(page, 'Send answer').isEnabled());
    await page.keyboard.press('a');
    await page.keyboard.press('Control+Enter');
    expect((await claimed(question.runId)).text).toBe('Right');
    await sees(page, 'Answered by you');

    await page.keyboard.press('j');
    await page.getByLabel('Result as JSON').fill('{"jobs": 2}');
    await button(page, 'Send results').click();
    expect((await claimed(tool.runId)).tool_calls).toMatchObject([{ success: true, result: { jobs: 2 } }]);
    await sees(page, 'Answered by you');

    await page.keyboard.press('j');
    await until(() => button(page, 'Resume').isEnabled());
    await page.keyboard.press('a');
    await page.keyboard.press('Enter');
    expect((await claimed(hold.runId)).outcome).toBe('answered');
  });

  it('tells someone who may not decide why, and can leave such pauses out', async () => {
    const { address } = await team.paused(approval({ approvers: ['group:finance'] }));
    const page = await open(address);
    await sees(page, 'not among those who may decide');
    expect(await page.getByLabel('Reason').isDisabled()).toBe(true);
    await page.getByLabel('Mine to answer').check();
    await sees(page, 'No pause matches');
  });
});

describe('a pause that changes while it is open', () => {
  it('lets one of two racing tabs win, tells the other, and resends nothing', async () => {
    const { runId, address } = await team.paused();
    const tabs = {
      ann: await open(address, await team.member('ann')),
      bob: await open(address, await team.member('bob')),
    };
    // Both answers are held until both are on their way, so neither tab can have heard of the other.
    const sent = [];
    for (const tab of Object.values(tabs)) await tab.route('**/approval', (route) => void sent.push(route));
    await button(tabs.ann, 'Approve').click();
    await button(tabs.bob, 'Reject').click();
    await until(() => sent.length === 2);
    await Promise.all(sent.map((route) => route.continue()));

    const { answered_by } = await claimed(runId);
    const [winner, loser] = answered_by === 'ann' ? [tabs.ann, tabs.bob] : [tabs.bob, tabs.ann];
    await sees(winner, 'by you');
    await sees(loser, `by ${answered_by}`);
    await sees(loser, 'was not recorded');

    const next = await team.worker.pause(runId);
    await sees(loser, 'Review its new pause');
    expect(sent).toHaveLength(2);
    expect((await team.worker.get(`/runs/${runId}/pending`)).body.pause_id).toBe(next);
  });

  it('puts no new pause under the pointer, and carries no draft over to it', async () => {
    const first = await team.paused(approval(), { agent_name: 'first' });
    const second = await team.paused(approval(), { agent_name: 'second' });
    await team.paused(approval(), { agent_name: 'third' });
    const page = await open(second.address);
    await page.getByLabel('Reason').fill('Meant for the old one');
    await inboxRows(page).first().hover();

    await team.worker.approve(first.runId, first.pauseId);
    await team.worker.approve(second.runId, second.pauseId);
    await team.worker.claim(second.runId);
    await team.worker.pause(second.runId);
    await sees(page, 'Review its new pause');
    await sees(page, 'nothing was sent from here');
    expect(await button(page, 'Approve').count()).toBe(0);
    const agents = () => inboxRows(page).locator('strong').allTextContents();
    await until(async () => (await agents()).length === 4);
    expect(await agents()).toEqual(['first', 'second', 'third', 'second']);

    await page.getByText('Review its new pause').click();
    expect(await page.getByLabel('Reason').inputValue()).toBe('');
    await until(async () => (await agents()).join() === 'third,second');
  });

  it('says that it expired', async () => {
    const { address } = await team.paused(approval({ expires_in_s: 1 }));
    await sees(pausePanel(await open(address)), 'Expired');
  });
});
