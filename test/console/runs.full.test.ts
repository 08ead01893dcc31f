import { approval, delta } from '../support/api.js';
import {
  button,
  connectionIs,
  inboxRows,
  newTeam,
  pausePanel,
  sees,
  seriousFindings,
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

const open = async (address, api = team.reviewer) => signIn(await newTab(), api, address);
const runRows = (page) => page.locator('tbody tr');
const followersAre = (count) => until(async () => (await service.root.metric('runfeed_followers')) === count);
const toolCall = (tool_name, params) => [
  { event_type: 'tool.started', correlation_id: 't1', data: { tool_name, params } },
  {
    event_type: 'tool.completed',
    correlation_id: 't1',
    data: { tool_name, success: true, duration_ms: 1500 },
  },
];

describe('the list of runs', () => {
  it('pages, and keeps its filters in the address', async () => {
    await team.worker.startRun({ agent_name: 'oldest', labels: { ticket: 'T 1&2' } });
    await Promise.all(range(50).map(() => team.worker.startRun()));
    const page = await open('#/runs');
    await button(page, 'Older').click();
    await sees(runRows(page), 'oldest');
    await button(page, 'Newer').click();
    await until(async () => (await runRows(page).count()) === 50);

    await page.getByLabel('Label').fill('ticket:T 1&2');
    await page.keyboard.press('Enter');
    await sees(runRows(page), 'oldest');
    await page.reload();
    await sees(runRows(page), 'oldest');
    await page.getByLabel('Status').selectOption('Failed');
    await sees(page, 'No run matches');
  });

  it('follows 50 runs on two connections at most', async () => {
    const page = await open('#/runs');
    await page.mouse.move(0, 0);
    const runIds = await Promise.all(range(50).map(() => team.worker.startRun()));
    await until(async () => (await runRows(page).count()) === 50);
    await Promise.all(runIds.map((runId) => team.worker.pause(runId)));
    await until(async () => (await runRows(page).getByText('Needs approval').count()) === 50);
    await followersAre(1);

    for (const runId of runIds.slice(0, 8)) {
      await page.goto(`${service.url}/console/#/runs/${runId}`);
      await sees(page, runId);
      await sees(timeline(page), 'Waiting');
      await followersAre(2);
    }
  });

  it('leaves one connection to seven hidden tabs, and a tab catches up when it is shown', async () => {
    const runId = await team.worker.startRun();
    // A headless browser hides no tab by itself.
    const setHidden = (tab, value) =>
      tab.evaluate((value) => {
        Object.defineProperty(document, 'hidden', { value, configurable: true });
        document.dispatchEvent(new Event('visibilitychange'));
      }, value);
    const tabs = [];
    while (tabs.length < 7) {
      tabs.push(await open(`#/runs/${runId}`));
      await setHidden(tabs.at(-1), true);
    }
    await followersAre(1);
    await team.worker.append(runId, delta('While you were away'));
    await team.worker.pause(runId);
    await until(async () => (await tabs[0].title()) === '(1) Runfeed');
    await setHidden(tabs[6], false);
    await sees(tabs[6], 'While you were away');
    await sees(tabs[6], 'Needs approval');
  });
});

describe("a run's page", () => {
  it('shows messages, tool calls, decisions and totals live, and payloads only when asked', async () => {
    const runId = await team.worker.startRun({ tools: ['search'] });
    const page = await open(`#/runs/${runId}`);
    const usage = { event_type: 'llm.completed', data: { input_tokens: 600, cost_usd: 0.25 } };
    await team.worker.append(runId, delta('Hello, '), usage);
    await sees(timeline(page), 'Hello,');
    await team.worker.append(runId, delta('world'), usage, ...toolCall('search', { q: 'a secret' }));
    for (const text of ['Hello, world', '1.5 s', '1,200', '$0.5000']) await sees(page, text);

    await team.worker.pause(runId);
    await button(page, 'Review').waitFor();
    expect(await pausePanel(page).count()).toBe(0);
    await button(page, 'Review').click();
    await button(page, 'Reject').click();
    await sees(timeline(page), /Rejected\s*by reviewer/);

    expect(await button(page, 'Data').count()).toBe(0);
    await page.getByLabel('Payloads').check();
    await button(timeline(page).getByRole('listitem').filter({ hasText: 'search' }), 'Data').click();
    await sees(page, 'a secret');
  });

  it('asks a worker to stop and then forces it, and offers a reader neither that nor payloads', async () => {
    const runId = await team.worker.startRun();
    const reader = await open(
      `#/runs/${runId}`,
      await team.member('reader', { scopes: ['runs:read', 'runs:all'] }),
    );
    await sees(reader, 'Run started');
    expect(await button(reader, 'Cancel run').or(reader.getByLabel('Payloads')).count()).toBe(0);

    const page = await open(`#/runs/${runId}`);
    for (const [action, result] of [
      ['Cancel run', 'Asked to stop'],
      ['Force cancel', 'Run cancelled'],
    ]) {
      await button(page, action).click();
      await button(page.getByRole('dialog'), action).click();
      await sees(timeline(reader), result);
    }
  });

  it('rides out a server restart in mid-run, with each word once', async () => {
    const runId = await team.worker.startRun();
    await team.worker.append(runId, delta('one '));
    const page = await open(`#/runs/${runId}`);
    await sees(timeline(page), 'one');
    await service.restart(() => connectionIs(page, 'Reconnecting'));
    await team.worker.append(runId, delta('two '), delta('three'));
    await team.worker.pause(runId);
    await button(page, 'Review').click();
    await button(page, 'Approve').click();
    await sees(timeline(page), 'Approved');
    await connectionIs(page, 'Live');
    expect(await page.locator('.message').allTextContents()).toEqual(['one two three']);
  });
});

describe('every screen', () => {
  it("keeps markup in anyone's text as text", async () => {
    const markup = (field) => `<img src=x onerror=alert(1)><b>${field}</b>`;
    const shows = async (page, ...fields) => {
      for (const field of fields) await sees(page, markup(field));
      expect(await page.locator('b, img[src=x]').count()).toBe(0);
    };
    const tenant_id = markup('tenant');
    const scopes = ['runs:all', 'runs:read', 'runs:write', 'runs:respond', 'runs:approve', 'runs:payloads'];
    const api = await service.root.issue({
      tenant_id,
      subject: markup('subject'),
      groups: [markup('group')],
      scopes,
    });
    const runId = await api.startRun({
      agent_name: markup('agent'),
      owner_id: markup('owner'),
      request_id: markup('request'),
      labels: { [markup('label')]: markup('label value') },
      tools: [markup('tool')],
      input: markup('input'),
    });
    await api.append(runId, delta(markup('delta')), ...toolCall(markup('tool'), {}));
    const tool_calls = [
      { id: markup('id'), name: markup('call'), params: { [markup('key')]: [markup('value')] } },
    ];
    await api.pause(
      runId,
      approval({ tool_calls, reason: markup('reason'), approvers: [`group:${markup('group')}`] }),
    );

    const page = await open('', api);
    await inboxRows(page).click();
    await shows(
      page,
      'subject',
      'tenant',
      'agent',
      'owner',
      'label',
      'label value',
      'call',
      'key',
      'value',
      'reason',
      'group',
    );
    await page.getByLabel('Reason').fill(markup('verdict'));
    await button(page, 'Reject').click();
    await shows(page, 'verdict');

    await api.claim(runId);
    await api.pause(runId, {
      kind: 'input',
      question: markup('question'),
      options: [markup('option')],
      message: markup('message'),
    });
    await page.getByText('Review its new pause').click();
    await shows(page, 'question', 'option', 'message');

    await page.keyboard.press('o');
    await page.getByLabel('Payloads').check();
    await button(page, 'Data').first().click();
    await shows(page, 'delta', 'tool', 'request', 'input');
    await sees(timeline(page), `by ${markup('subject')}`);

    await page.goto(`${service.url}/console/#/runs?agent_name=${encodeURIComponent(markup('agent'))}`);
    await runRows(page).waitFor();
    await shows(page, 'agent', 'owner', 'label');
  });

  it.each([
    ['in light', 'light', 1280],
    ['in dark', 'dark', 1280],
    ['on a phone', 'light', 360],
  ])('has no serious axe finding %s, and fits its width', async (_, colorScheme, width) => {
    const editable = { id: 'a', name: 'pay', params: { to: ['x\u200By'], amount: 4 }, editable: true };
    const tool_calls = [editable, { id: 'b', name: 'wipe', params: null }];
    const decision = await team.paused(approval({ tool_calls, expires_in_s: 600 }), {
      labels: { team: 'red' },
    });
    const question = await team.paused({ kind: 'input', question: 'Which?', options: ['This'] });
    const tool = await team.paused(approval({ kind: 'client_tool' }));
    const done = await team.paused(approval(), { tools: ['search'] });
    await team.worker.approve(done.runId, done.pauseId);
    await team.worker.claim(done.runId);
    await team.worker.append(done.runId, delta('Hello'), ...toolCall('search', {}));

    const page = await newTab();
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    async function check(address, text) {
      await page.goto(`${service.url}/console/${address}`);
      await page.getByText(text).filter({ visible: true }).first().waitFor();
      const overflows = await page.evaluate(() =>
        [...document.querySelectorAll('html, main, .inbox-detail')].some(
          (box) => box.scrollWidth > box.clientWidth,
        ),
      );
      expect({ address, overflows, findings: await seriousFindings(page) }).toEqual({
        address,
        overflows: false,
        findings: [],
      });
    }
    await check('', 'API key');
    await signIn(page, team.reviewer);
    await check('#/inbox', 'pay, wipe');
    await page.goto(`${service.url}/console/${decision.address}`);
    await button(page, 'Edit').click();
    await check(decision.address, 'Arguments as JSON');
    await check(question.address, 'Your answer');
    await check(tool.address, 'Result as JSON');
    await check(done.address, 'Approved by');
    await check('#/runs', 'Needs input');
    await check(`#/runs/${done.runId}`, '1.5 s');
    await button(page, 'Cancel run').click();
    await check(`#/runs/${done.runId}`, 'Keep it');
  });
});
