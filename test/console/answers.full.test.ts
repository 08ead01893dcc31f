import pg from 'pg';
import { approval } from '../support/api.js';
import {
  button,
  hold,
  inboxRows,
  newTeam,
  pausePanel,
  reports,
  sees,
  seriousFindings,
  signIn,
  useBrowser,
} from '../support/browser.js';
import { useCleanup } from '../support/cleanup.js';
import { useSpawnedService } from '../support/console-service.js';
import { until } from '../support/until.js';

const service = useSpawnedService();
const newTab = useBrowser();
const keep = useCleanup(afterEach);
let team;
beforeEach(async () => void (team = await newTeam(service)));

const open = async (address) => signIn(await newTab(), team.reviewer, address);
const claimed = async (runId) => (await team.worker.claim(runId, { wait_s: 30 })).pause;
const call = (page, name) => page.getByRole('group', { name, exact: true });
const focused = (page) => page.evaluate(() => document.activeElement.closest('a, button')?.textContent);
const armed = (page, name) => until(() => button(page, name).isEnabled());
/** A gateway's error that asks for a longer wait than the console gives an answer. */
const failAtGateway = (route) =>
  route.fulfill({ status: 504, headers: { 'retry-after': '120' }, body: 'Timeout' });
const loseReply = (route) => route.fetch().then(() => failAtGateway(route));

/** A tab that hears of no change, as when its network is at fault. `hear` ends that. */
async function openDeaf(address) {
  const page = await newTab();
  await page.addInitScript(() => {
    const { read } = ReadableStreamDefaultReader.prototype;
    ReadableStreamDefaultReader.prototype.read = async function () {
      const chunk = await read.call(this);
      await window.deafness;
      return chunk;
    };
  });
  await signIn(page, team.reviewer, address);
  await armed(page, 'Approve');
  await page.evaluate(() => void (window.deafness = new Promise((resolve) => (window.hear = resolve))));
  return page;
}

describe('an answer is sent only as meant', () => {
  it("leads `a` to a client tool's result, and sends none until one is typed", async () => {
    const { runId, address } = await team.paused(approval({ kind: 'client_tool' }));
    const page = await open(address);
    await page.getByLabel('Result as JSON').fill('1');
    await armed(page, 'Send results');
    await page.getByLabel('Result as JSON').fill('');
    await page.getByLabel('Result as JSON').blur();
    const couldSendNothing = await button(page, 'Send results').isEnabled();
    await page.keyboard.type('a{"sent": true}');
    expect(await page.getByLabel('Result as JSON').inputValue()).toBe('{"sent": true}');
    await button(page, 'Send results').click();
    expect((await claimed(runId)).tool_calls).toMatchObject([{ success: true, result: { sent: true } }]);
    expect(couldSendNothing).toBe(false);
  });

  it('takes words typed after `r` for a reason, not for keys', async () => {
    const { runId, address } = await team.paused();
    const page = await open(address);
    await armed(page, 'Reject');
    await page.keyboard.type('rbad idea\n');
    expect((await team.worker.get(`/runs/${runId}`)).body.status).toBe('waiting_approval');
    await button(page, 'Reject').click();
    expect((await claimed(runId)).tool_calls).toMatchObject([{ approved: false, reason: 'bad idea' }]);
  });

  it('keeps an `a` that comes straight after `j`, and lets Enter confirm only once the form is armed', async () => {
    await team.paused(approval(), { agent_name: 'first' });
    const second = await team.paused(approval(), { agent_name: 'second' });
    const page = await newTab();
    await page.clock.install();
    await signIn(page, team.reviewer);
    await inboxRows(page).first().click();
    await armed(page, 'Approve');
    await page.clock.pauseAt((await page.evaluate(() => Date.now())) + 2_000);
    await page.keyboard.type('ja\n');
    expect([page.url().endsWith(second.address), await focused(page)]).toEqual([true, 'Approve']);
    expect(await page.getByLabel('Reason').isEnabled()).toBe(true);
    await page.clock.resume();
    await armed(page, 'Approve');
    await page.keyboard.press('Enter');
    expect((await claimed(second.runId)).outcome).toBe('approved');
  });

  it('leaves nothing for Enter to press when the key has no button to go to', async () => {
    const { address } = await team.paused(
      approval({ tool_calls: [{ id: 'a', name: 'wipe', params: null }] }),
    );
    const page = await open(address);
    await armed(page, 'Reject');
    await page.keyboard.press('r');
    expect(await focused(page)).toBe('Reject');
    await page.keyboard.press('a');
    expect(await focused(page)).toBeUndefined();
  });

  it('draws a list so that no number looks negative', async () => {
    const params = { ids: [1, 2, -3], mixed: [4, 'five'] };
    const { address } = await team.paused(approval({ tool_calls: [{ id: 'a', name: 'pay', params }] }));
    const page = await open(address);
    await call(page, 'pay').waitFor();
    expect(await call(page, 'pay').locator('dd').allTextContents()).toEqual(['[1, 2, -3]', '[0]4[1]five']);
    const marker = await call(page, 'pay')
      .locator('li')
      .first()
      .evaluate((item) => getComputedStyle(item).display);
    expect(marker).not.toBe('list-item');
  });

  it('records the shared reason on the rejected call only', async () => {
    const tool_calls = ['pay', 'wipe'].map((name) => ({ id: name, name, params: {} }));
    const { runId, address } = await team.paused(approval({ tool_calls }));
    const page = await open(address);
    await call(page, 'pay').getByRole('radio', { name: 'Approve' }).check();
    await call(page, 'wipe').getByRole('radio', { name: 'Reject' }).check();
    await page.getByLabel('Reason', { exact: true }).fill('Too risky');
    await button(page, 'Approve 1, reject 1').click();
    expect((await claimed(runId)).tool_calls.map(({ reason }) => reason)).toEqual([null, 'Too risky']);
  });
});

describe("between a pause's expiry and its sweep", () => {
  async function connect() {
    const client = new pg.Client(service.database.url);
    await client.connect();
    return keep(Object.assign(client, { stop: () => client.end() }));
  }

  /** The sweep closes both in one commit, so an older pause that cannot be closed holds it up. Returns `isSwept`. */
  async function expireUnswept({ pauseId }) {
    const older = await (await newTeam(service)).paused();
    const database = await connect();
    const expire = (id, ago) =>
      database.query('UPDATE runfeed.pauses SET expires_at = now() - $2::interval WHERE id = $1', [id, ago]);
    await database.query(`
      CREATE OR REPLACE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE EXCEPTION ''held''; END';
      CREATE TRIGGER held BEFORE UPDATE OF outcome ON runfeed.pauses
      FOR EACH ROW WHEN (OLD.id = '${older.pauseId}') EXECUTE FUNCTION fail()`);
    await keep({ stop: () => database.query('DROP TRIGGER held ON runfeed.pauses') });
    await expire(older.pauseId, '1 hour');
    await expire(pauseId, '1 second');
    const swept = 'SELECT FROM runfeed.pauses WHERE id = $1 AND outcome IS NOT NULL';
    return async () => (await database.query(swept, [pauseId])).rowCount > 0;
  }

  it('says that an answer came too late', async () => {
    const pause = await team.paused(approval({ expires_in_s: 600 }));
    const page = await open(pause.address);
    await armed(page, 'Approve');
    const isSwept = await expireUnswept(pause);
    await button(page, 'Approve').click();
    await sees(pausePanel(page), 'Expired');
    await sees(pausePanel(page), 'too late and was not recorded');
    expect(await page.getByText('Review its new pause').or(button(page, 'Approve')).count()).toBe(0);
    expect(await isSwept()).toBe(false);
  });

  it('shows the outcome to somebody who follows a link', async () => {
    const pause = await team.paused(approval({ expires_in_s: 600 }));
    const isSwept = await expireUnswept(pause);
    await sees(pausePanel(await open(pause.address)), 'Expired');
    expect(await isSwept()).toBe(false);
  });
});

it('clears a pause whose run was erased while the feed was silent, when it is opened', async () => {
  const [first, erased] = [await team.paused(), await team.paused()];
  const page = await openDeaf(first.address);
  await service.root.ok('DELETE', `/runs/${erased.runId}`);
  await page.keyboard.press('j');
  await sees(pausePanel(page), 'This run is gone');
  await sees(page, '1 waiting');
});

describe('an answer whose reply is lost', () => {
  it('is called recorded when it is sent again', async () => {
    const page = await openDeaf((await team.paused()).address);
    await page.route('**/approval', loseReply, { times: 1 });
    await button(page, 'Approve').click();
    await page.getByRole('alert').waitFor();
    await button(page, 'Approve').click();
    await sees(page, /Approved by/);
    expect(await pausePanel(page).textContent()).toMatch(/Approved by you.*Your answer was recorded/);
  });

  it('is confirmed unasked once the pause is seen to close', async () => {
    const page = await openDeaf((await team.paused()).address);
    await page.route('**/approval', loseReply, { times: 1 });
    await button(page, 'Approve').click();
    await sees(page, 'it may have been recorded');
    await page.evaluate(() => window.hear());
    await sees(page, 'Your answer was recorded');
  });

  it('is said to stand when the person then answers otherwise', async () => {
    const page = await openDeaf((await team.paused()).address);
    await page.route('**/approval', loseReply, { times: 1 });
    await button(page, 'Approve').click();
    await page.getByRole('alert').waitFor();
    await button(page, 'Reject').click();
    await sees(page, /Approved by/);
    expect(await pausePanel(page).textContent()).toContain('Your earlier answer had arrived, and stands');
  });

  it('is not called refused because its retry was', async () => {
    const { runId, address } = await team.paused();
    const page = await openDeaf(address);
    await page.route(
      '**/approval',
      async (route) => {
        await route.fetch();
        await service.root.ok('DELETE', `/runs/${runId}`);
        await route.abort();
      },
      { times: 1 },
    );
    await button(page, 'Approve').click();
    await sees(page, 'it may have been recorded');
  });

  it('is called too late if it never arrived and somebody else answered', async () => {
    const { runId, pauseId, address } = await team.paused();
    const page = await open(address);
    await page.route('**/approval', failAtGateway, { times: 1 });
    await button(page, 'Reject').click();
    await page.getByRole('alert').waitFor();
    await team.worker.approve(runId, pauseId);
    await sees(page, 'too late and was not recorded');
  });
});

describe('moving on while a request is under way', () => {
  async function rejectAndMoveOn() {
    const first = await team.paused(approval(), { agent_name: 'first' });
    await team.paused(approval(), { agent_name: 'second' });
    const page = await open(first.address);
    const sent = await hold(page, '**/approval');
    await page.getByLabel('Reason').fill('Over the limit');
    await button(page, 'Reject').click();
    await sees(pausePanel(page), 'Sending your answer');
    await page.keyboard.press('j');
    await sees(reports(page), /first, run \w+: Sending your answer/);
    await until(() => sent.length === 1);
    return { ...first, page, sent };
  }

  it('shows the answer as it is sent, allows no second one, and clears the report when it is recorded', async () => {
    const { page, sent } = await rejectAndMoveOn();
    await page.keyboard.press('k');
    await sees(pausePanel(page), 'Sending your answer');
    expect(await page.getByLabel('Reason').isDisabled()).toBe(true);
    await page.keyboard.press('j');
    await reports(page).waitFor();
    await sent[0].continue();
    await reports(page).waitFor({ state: 'detached' });
  });

  it('reports a failure on any screen, and leads back to the draft', async () => {
    const { page, sent, runId } = await rejectAndMoveOn();
    await page.keyboard.press('2');
    await failAtGateway(sent[0]);
    await sees(reports(page), 'unconfirmed');
    expect(await seriousFindings(page)).toEqual([]);
    await page.unroute('**/approval');
    await reports(page).getByRole('link').click();
    expect(await page.getByLabel('Reason').inputValue()).toBe('Over the limit');
    await button(page, 'Send again').click();
    expect((await claimed(runId)).tool_calls).toMatchObject([{ approved: false, reason: 'Over the limit' }]);
  });

  it('reports an answer that lost to another, until it is dismissed', async () => {
    const { page, sent, runId, pauseId } = await rejectAndMoveOn();
    await team.worker.approve(runId, pauseId);
    await sent[0].continue();
    await sees(reports(page), 'too late and was not recorded');
    await button(page, 'Dismiss').click();
    await reports(page).waitFor({ state: 'detached' });
  });

  it('reports a cancel that failed', async () => {
    const page = await open(`#/runs/${await team.worker.startRun()}`);
    const sent = await hold(page, '**/cancel');
    await button(page, 'Cancel run').click();
    await button(page.getByRole('dialog'), 'Cancel run').click();
    await page.getByRole('link', { name: 'Inbox' }).click();
    await sees(page, 'Nothing is waiting');
    await failAtGateway(await until(() => sent[0]));
    await sees(reports(page), 'Your cancel is unconfirmed');
  });
});
