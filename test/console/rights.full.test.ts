import { approval, USER_SCOPES } from '../support/api.js';
import {
  button,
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

const service = useSpawnedService();
const newTab = useBrowser();
let team;
beforeEach(async () => void (team = await newTeam(service)));

const open = async (address, api = team.reviewer) => signIn(await newTab(), api, address);

describe('editing a call that has locked fields', () => {
  it('names them, and keeps the draft when Runfeed refuses the edit', async () => {
    const mail = {
      id: 'a',
      name: 'mail',
      editable: true,
      params: { to: '<EMAIL_1>', cards: ['<CARD_1>'], amount: 40 },
      execution_params: { to: 'ann@example.com', cards: ['4242'], amount: 40 },
    };
    const { runId, address } = await team.paused(approval({ tool_calls: [mail] }));
    const page = await open(address);
    await button(page, 'Edit').click();
    await sees(page, 'Locked: to, cards[0].');

    const editor = page.getByLabel('Arguments as JSON');
    const refused = JSON.stringify({ ...mail.params, to: 'bob@example.com', amount: 25 });
    await editor.fill(refused);
    await page.getByLabel('Reason').fill('Less');
    await button(page, 'Approve').click();
    await sees(page.getByRole('alert'), /was not recorded\..*the field to is or holds a locked value/);
    expect([await editor.inputValue(), await page.getByLabel('Reason').inputValue()]).toEqual([
      refused,
      'Less',
    ]);
    expect(await seriousFindings(page)).toEqual([]);

    await editor.fill(JSON.stringify({ ...mail.params, amount: 25 }));
    await button(page, 'Approve').click();
    const { pause } = await team.worker.claim(runId, { wait_s: 30 });
    expect(pause.tool_calls).toMatchObject([
      { reason: 'Less', edited_params: { ...mail.execution_params, amount: 25 } },
    ]);
    await sees(page, 'Approved by you');
    expect(await page.getByRole('alert').count()).toBe(0);
  });
});

describe('a named approver, who is a guest of the run', () => {
  const SCOPES = ['runs:read', 'runs:respond', 'runs:approve', 'runs:payloads'];

  async function invite(scopes = SCOPES) {
    const paused = await team.paused(approval({ approvers: ['user:gil'] }));
    return { ...paused, page: await open(paused.address, await team.member('gil', { scopes })) };
  }

  it.each([
    ['a question', { kind: 'input', question: 'A secret?' }],
    ['a client tool', approval({ kind: 'client_tool' })],
    ['a plain pause', { kind: 'paused', message: 'A secret' }],
    ["somebody else's approval", approval({ approvers: ['group:finance'] })],
  ])('decides their approval, and is then told why %s has no form', async (_, next) => {
    const { page, runId } = await invite();
    await button(page, 'Approve').click();
    expect((await team.worker.claim(runId, { wait_s: 30 })).pause.answered_by).toBe('gil');
    await team.worker.pause(runId, next);
    await page.getByText('Review its new pause').click();
    await sees(pausePanel(page), 'You are a guest of this run');
    await sees(inboxRows(page), 'Read only');
    expect(await pausePanel(page).locator('button, input, textarea').count()).toBe(0);
    expect(await pausePanel(page).textContent()).not.toMatch(/secret|amount|Reject it/);
  });

  it('is offered neither a cancel nor payloads, until the run is shared with them', async () => {
    const { page, runId } = await invite();
    const controls = button(page, 'Cancel run').or(page.getByLabel('Payloads'));
    await page.goto(`${service.url}/console/#/runs/${runId}`);
    await sees(page, 'You are a guest');
    expect(await controls.count()).toBe(0);

    await team.worker.ok('PUT', `/runs/${runId}/access`, { owner_id: 'owner', shared_with: ['user:gil'] });
    await page.reload();
    await sees(timeline(page), 'Run started');
    expect(await controls.count()).toBe(2);
  });

  it('is known for a guest with runs:write too', async () => {
    const { page, runId } = await invite(USER_SCOPES);
    await page.goto(`${service.url}/console/#/runs/${runId}`);
    await sees(page, 'You are a guest');
    expect(await button(page, 'Cancel run').or(button(page, 'Edit labels')).count()).toBe(0);
  });

  it("is one in the agent's group too, on a run that was not started queued", async () => {
    const { runId } = await team.paused(approval({ approvers: ['user:gil'] }));
    const gil = await team.member('gil', { scopes: USER_SCOPES, groups: ['agent:billing'] });
    const page = await open(`#/runs/${runId}`, gil);
    await sees(page, 'You are a guest');
    expect(await button(page, 'Cancel run').count()).toBe(0);
  });
});

describe('a pause that is over', () => {
  const reader = (...scopes) => team.member('rita', { scopes: ['runs:read', 'runs:all', ...scopes] });
  const tool_calls = ['scan', 'print'].map((name) => ({ id: name, name, params: { tray: 'upper' } }));
  const results = [
    { call_id: 'scan', success: true, result: { pages: 12 } },
    { call_id: 'print', success: false, error: 'Out of paper' },
  ];

  async function answered(pause, route, answer) {
    const { runId, pauseId, address } = await team.paused(pause);
    await team.reviewer.ok('POST', `/runs/${runId}/${route}`, { expected_pause_id: pauseId, ...answer });
    return address;
  }

  it.each([
    ['question', { kind: 'input', question: 'Which way?' }, 'input', { text: 'Left' }, /Which way\?.*Left/],
    [
      'client tool',
      { kind: 'client_tool', tool_calls },
      'tool-results',
      { results },
      /Succeeded.*upper.*Resultpages12.*Failed.*ErrorOut of paper/,
    ],
  ])(
    'shows a %s and its answer with runs:payloads, and else says so',
    async (_, pause, route, answer, all) => {
      const address = await answered(pause, route, answer);
      await sees(await open(address, await reader('runs:payloads')), all);
      const page = await open(address, await reader('runs:audit'));
      await sees(page, 'shown only with the runs:payloads scope');
      expect(await pausePanel(page).textContent()).not.toMatch(/Which|Left|upper|pages|paper/);
    },
  );

  it("shows an approval's arguments, edit and reason with runs:audit, and else says so", async () => {
    const pay = { id: 'a', name: 'pay', params: { amount: 40 }, editable: true };
    const decisions = [{ call_id: 'a', approved: true, params: { amount: 25 }, reason: 'Less' }];
    const address = await answered(approval({ tool_calls: [pay] }), 'approval', { decisions });
    const page = await open(address, await reader('runs:audit'));
    await sees(page, /Asked foramount40Approved as editedamount25ReasonLess/);
    expect(await pausePanel(page).textContent()).not.toContain('scope');
    await sees(await open(address, await reader()), 'with the runs:audit or runs:payloads scope');
  });

  it.each([1, 2])('names each of %i who answered by their display name, with the date', async (people) => {
    const { runId, pauseId, address } = await team.paused(approval({ required_approvals: people }));
    const names = ['Ann Lee', 'Bo Ek'].slice(0, people);
    for (const [at, name] of names.entries()) {
      const api = await team.member(`u${at}`, { name });
      await api.ok('POST', `/runs/${runId}/approval`, { expected_pause_id: pauseId, approved: true });
    }
    const page = await open(address);
    await sees(page, `Approved by ${names.map((name, at) => `${name} (u${at})`).join(' and ')} on `);
    if (people > 1) await sees(page.getByRole('group', { name: 'Answers' }), 'Bo Ek (u1)');
  });
});

describe('a cancel', () => {
  it("names who asked, on a child's pause and in its timeline", async () => {
    const parent = await team.paused();
    const child = await team.paused(approval(), { parent_run_id: parent.runId });
    const page = await open(`#/runs/${child.runId}`);
    await button(page, 'Approve').waitFor();
    await (await team.member('carol')).ok('POST', `/runs/${parent.runId}/cancel`, {});
    await sees(pausePanel(page), 'Cancelled by carol');
    await sees(timeline(page).getByRole('listitem').filter({ hasText: 'Run cancelled' }), 'by carol');
  });
});
