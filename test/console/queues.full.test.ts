import { approval, delta } from '../support/api.js';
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
import { range, until } from '../support/until.js';

const service = useSpawnedService();
const newTab = useBrowser();
let team;
beforeEach(async () => void (team = await newTeam(service, ['runs:payloads'])));

const open = async (address, api = team.reviewer) => signIn(await newTab(), api, address);
const event = (event_type, data, correlation_id?) => ({ event_type, data, correlation_id });
const LONG_ID = 'a /"é\n'.padEnd(4096, 'x');

/** Claims a run, and gives a function that writes under that claim. */
async function take(runId) {
  const { claim_id } = await team.worker.claim(runId, { resumable: true, tools: ['refund'], wait_s: 30 });
  return (route, body = {}) =>
    team.worker.ok('POST', `/runs/${runId}/${route}`, body, { 'runfeed-claim': claim_id });
}

describe('a run that was started queued', () => {
  it('can be cancelled by the service that started it', async () => {
    const shop = await team.member('shop', { scopes: ['runs:read', 'runs:start'] });
    const page = await open(`#/runs/${await shop.startRun({ queued: true, owner_id: 'customer' })}`, shop);
    await sees(page, 'No worker has had it yet');
    await sees(page.locator('.about'), /Started by\s*shop/);
    await button(page, 'Cancel run').click();
    await button(page.getByRole('dialog'), 'Cancel run').click();
    await sees(timeline(page), 'Run cancelled');
  });

  it('is listed under its failure as soon as nobody has taken it in time', async () => {
    const page = await open('#/runs');
    await page.getByLabel('Failure').selectOption('No worker took it in time');
    await sees(page, 'No run matches');
    await page.mouse.move(0, 0);
    await team.worker.startRun({ queued: true });
    const used = await team.worker.startRun();
    await team.worker.append(used, event('llm.completed', { input_tokens: 1200, cost_usd: 0.5 }));
    await team.worker.finish(used, { status: 'error' });
    await team.worker.startRun({ queued: true, start_by_s: 1 });
    await sees(page.locator('tbody'), 'No worker took it in time');
    expect(await page.locator('tbody tr').count()).toBe(1);
    await page.getByText('Clear filters').click();
    await sees(page.locator('tbody'), '1,200 in · $0.5000');
    await expectSoundAtBothWidths(page);
  });

  it('shows what each worker left unfinished, and what a retry withdrew', async () => {
    const runId = await team.worker.startRun({ queued: true, max_attempts: 2 });
    const page = await open(`#/runs/${runId}`);
    const write = await take(runId);
    await write('events', {
      events: [
        event('reasoning.delta', { text: 'A private thought' }),
        event('message.delta', { message_id: 'first', text: 'A false start' }),
        event('llm.completed', { model: 'small-1', input_tokens: 7 }),
        event('agent.handoff', { from: 'triage', to: 'billing' }),
        delta('I will ref'),
        event('tool.started', { tool_name: 'refund' }, LONG_ID),
      ],
    });
    for (const text of ['A false start', 'running…', 'small-1', 'from triage to billing'])
      await sees(timeline(page), text);
    await write('events', { events: [event('message.discarded', { message_id: 'first' })] });
    await write('release');
    await sees(timeline(page), 'gave the run back');
    await team.worker.claim(runId, { resumable: true, lease_s: 1 });
    await sees(timeline(page), 'queued for attempt 2');
    await sees(page.locator('.about'), /Attempt\s*2/);
    expect(await timeline(page).getByText('Interrupted').count()).toBe(2);
    expect(await timeline(page).textContent()).not.toMatch(/false start|running…|private thought/);
    await expectSoundAtBothWidths(page);
    await page.getByLabel('Payloads').check();
    await sees(timeline(page), 'A private thought');
  });
});

describe('an approval', () => {
  it('shows and edits arguments of any JSON, but not those that are locked whole', async () => {
    const [asked, edits] = [
      ['ls', [1], 0, false, ''],
      ['', false, ['a'], 'yes', 0],
    ];
    const calls = asked.map((params, at) => ({
      id: LONG_ID.slice(at),
      name: `tool${at}`,
      params,
      editable: true,
    }));
    const locked = { id: 'z', name: 'locked', params: '<SECRET>', execution_params: 'real', editable: true };
    const { runId, address } = await team.paused(approval({ tool_calls: [...calls, locked] }));
    const page = await open(address);
    const card = (name) => pausePanel(page).getByRole('group', { name, exact: true });
    await sees(card('locked'), 'Locked as a whole');
    expect(await button(card('locked'), 'Edit').count()).toBe(0);
    expect(await page.locator('.value').allTextContents()).toEqual([
      'ls',
      '[1]',
      '0',
      'false',
      '',
      '<SECRET>',
    ]);
    await expectSoundAtBothWidths(page);
    for (const [at, { name }] of calls.entries()) {
      await button(card(name), 'Edit').click();
      await card(name).getByLabel('Arguments as JSON').fill(JSON.stringify(edits[at]));
    }
    await button(page, 'Approve all').click();
    const { pause } = await team.worker.claim(runId, { wait_s: 30 });
    expect(pause.tool_calls.map((call) => call.edited_params)).toEqual([...edits, undefined]);
    await sees(page, 'Approved by you');
    expect(await page.getByRole('heading', { name: 'Asked for' }).count()).toBe(5);
  });

  it('that is in doubt says so in its row, above its calls and beside its buttons', async () => {
    const tool_calls = [{ id: LONG_ID, name: 'refund', params: range(60).map((at) => `order ${at}`) }];
    const { runId, pauseId } = await team.paused(
      approval({ tool_calls, message: 'Refund these?\nAll are late.' }),
    );
    await team.worker.approve(runId, pauseId);
    await (
      await take(runId)
    )('ask-again', { call_ids: [LONG_ID] });
    const page = await open('#/inbox');
    await inboxRows(page).filter({ hasText: 'In doubt' }).click();
    const warning = pausePanel(page).getByRole('alert');
    expect(await warning.innerText()).toMatch(/^In doubt: .+\n+Refund these\?\nAll are late\.$/);
    await expectSoundAtBothWidths(page);
    await sees(page.locator('.actions'), 'This may have run already');
    await button(page, 'Approve again').click();
    await sees(page, 'Approved by you');
    expect(await warning.count()).toBe(0);
  });
});

describe("a run's labels", () => {
  it("are edited by its creator, who keeps a refused draft and undoes nobody else's change", async () => {
    const runId = await team.worker.startRun({ labels: { old: 'x', team: 'red' } });
    const change = (labels) => team.worker.ok('PATCH', `/runs/${runId}/labels`, { labels });
    const others = (value) => Object.fromEntries(range(30).map((at) => [`other${at}`, value]));
    const page = await open(`#/runs/${runId}`, team.worker);
    await button(page, 'Edit labels').click();
    await button(page, 'Remove label 1').click();
    for (const [at, name] of ['ticket', 'channel'].entries()) {
      await page.getByLabel(`Name of label ${at + 2}`).fill(name);
      await page.getByLabel(`Value of label ${at + 2}`).fill('new');
    }
    await change(others('x'));
    await button(page, 'Save labels').click();
    await sees(page.getByRole('alert'), /was refused\..*more than 32/);
    await expectSoundAtBothWidths(page);

    await change({ ...others(null), team: 'blue' });
    await page.getByLabel('Value of label 3').press('Enter');
    await until(async () => (await button(page, 'Save labels').count()) === 0);
    expect((await page.locator('.labels a').allTextContents()).sort()).toEqual([
      'channel: new',
      'team: blue',
      'ticket: new',
    ]);
  });
});
