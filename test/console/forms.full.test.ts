import { approval } from '../support/api.js';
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
import { until } from '../support/until.js';

const service = useSpawnedService();
const newTab = useBrowser();
let team;
beforeEach(async () => void (team = await newTeam(service)));

const open = async (address, api = team.reviewer) => signIn(await newTab(), api, address);
const claimed = async (runId) => (await team.worker.claim(runId, { wait_s: 30 })).pause;
const answers = (page) => page.getByRole('group', { name: 'Answers' });
const decide = (api, { runId, pauseId }, more) =>
  api.ok('POST', `/runs/${runId}/approval`, { expected_pause_id: pauseId, ...(more ?? { approved: true }) });
/** What a screen reader says of the focused control, after its name. */
const focusIsDescribedAs = (page, text) =>
  page.waitForFunction(
    (wanted) =>
      document.activeElement.closest('[aria-describedby]')?.ariaDescribedByElements[0].textContent === wanted,
    text,
  );

describe('an approval that needs several people', () => {
  it('stays in view after one answer, and follows the others to the audit trail', async () => {
    const tool_calls = ['pay', 'mail'].map((name) => ({ id: name, name, params: { amount: 40 } }));
    const paused = await team.paused(
      approval({
        tool_calls,
        required_approvals: 3,
        approvers: ['user:reviewer', 'user:bob', 'user:cy'],
        escalate: [{ after_s: 7_000, approvers: ['group:directors'] }],
      }),
    );
    const page = await open(paused.address);
    await sees(answers(page), '0 of 3');
    await sees(pausePanel(page), /in 1h 5\dm, to group:directors/);
    expect(await button(page, 'Reassign').count()).toBe(0);

    const decisions = [
      { call_id: 'pay', approved: true },
      { call_id: 'mail', approved: false, reason: 'Wrong address' },
    ];
    await decide(await team.member('bob'), paused, { decisions });
    await sees(answers(page), 'Rejected mail: Wrong address');
    await sees(page.getByRole('group', { name: 'mail' }), 'Somebody has rejected this call');
    await expectSoundAtBothWidths(page);

    await button(page, 'Approve all').click();
    await sees(pausePanel(page), 'You have answered. This now waits for one more person.');
    expect(await inboxRows(page).textContent()).toMatch(/2 of 3.*You answered/);
    expect(await button(page, 'Approve all').count()).toBe(0);

    await decide(await team.member('cy'), paused);
    await sees(pausePanel(page), 'Partly approved by bob, you and cy');
    expect(await answers(page).getByRole('listitem').count()).toBe(3);
    await page.keyboard.press('o');
    await sees(timeline(page), 'by reviewer · 2 of 3');
    await sees(timeline(page), 'by cy');
  });

  it('finds out that an answer whose reply was lost has counted', async () => {
    const page = await open((await team.paused(approval({ required_approvals: 2 }))).address);
    const loseReply = (route) =>
      route.fetch().then(() => route.fulfill({ status: 504, headers: { 'retry-after': '120' } }));
    await page.route('**/approval', loseReply, { times: 1 });
    await button(page, 'Approve').click();
    await sees(pausePanel(page), 'Your answer was recorded.');
    await sees(answers(page), '1 of 2');
  });

  it('is reassigned, which drops an answer, and lets its giver answer again when named again', async () => {
    const paused = await team.paused(
      approval({
        required_approvals: 2,
        approvers: ['user:reviewer'],
        escalate: [{ after_s: 1, approvers: ['user:bob'] }],
      }),
    );
    const page = await open(paused.address);
    await button(page, 'Approve').click();
    await sees(pausePanel(page), 'user:reviewer, user:bob');

    const admin = await open(
      paused.address,
      await team.member('admin', { scopes: ['runs:all', 'runs:read', 'runs:write'] }),
    );
    async function reassign(text) {
      await admin.getByLabel('Approvers, one on each line').fill(text);
      await button(admin, 'Save approvers').click();
    }
    await button(admin, 'Reassign').click();
    await reassign('bob');
    await sees(admin, 'Line 1 must be user:<subject> or group:<name>.');
    await reassign('user:bob');
    await sees(admin.getByRole('alert'), /reassignment was refused.*fewer people/);
    await expectSoundAtBothWidths(admin);
    await reassign('user:bob\nuser:cy');
    await sees(pausePanel(page), 'Your answer no longer counts');
    await sees(answers(page), '0 of 2');

    await button(admin, 'Reassign').click();
    await reassign('user:bob\nuser:reviewer');
    await button(page, 'Approve').click();
    await sees(answers(admin), '1 of 2');
    await page.keyboard.press('o');
    await sees(timeline(page), 'Escalated');
    await sees(timeline(page), 'by admin · to user:bob, user:cy · dropped the answer of reviewer');
  });
});

describe('a schema', () => {
  it("draws a question's form, and shows each misfit at its field", async () => {
    const titled = ['Red', 'Green'].map((title) => ({ const: title[0], title }));
    const properties = {
      ['__proto__']: { type: 'string', title: '<b>Name</b>', description: '<img src=x> as on the card' },
      'seat count': { type: 'integer', title: 'Seats', maximum: 9, default: 2 },
      price: { type: 'number' },
      agreed: { type: 'boolean', title: 'Agreed' },
      colour: { type: 'string', title: 'Colour', oneOf: titled, default: 'G' },
      floor: { type: 'string', title: 'Floor', enum: [...'1234567'] },
      extras: {
        type: 'array',
        title: 'Extras',
        items: { type: 'string', enum: ['Tea', 'Cake'] },
        minItems: 1,
      },
      day: { type: 'string', title: 'Day', format: 'date' },
      at: { type: 'string', title: 'Starts', format: 'date-time', default: '2030-05-06T09:30:00+02:00' },
      until: { type: 'string', title: 'Ends', format: 'date-time' },
      mail: { type: 'string', title: 'Mail', format: 'email' },
    };
    const schema = { type: 'object', properties, required: ['__proto__', 'agreed', 'extras'] };
    const { runId, address } = await team.paused({ kind: 'input', question: 'Book what?', schema });
    const page = await open(address);
    await sees(page, '<img src=x> as on the card');
    await page.getByLabel('Day').pressSequentially('05');
    await button(page, 'Send answer').click();
    await focusIsDescribedAs(page, 'This is required.');
    await sees(page, 'This is incomplete.');
    await expectSoundAtBothWidths(page);

    await page.keyboard.type('Ann');
    await page.getByLabel('Seats').fill('10');
    await page.getByLabel('price').fill('.5');
    await page.getByRole('radio', { name: 'No', exact: true }).check();
    await page.getByLabel('Floor').selectOption({ label: '3' });
    await page.getByLabel('Ends').fill('2030-05-06T17:00');
    await page.getByLabel('Day').fill('2030-05-06');
    await page.keyboard.press('Control+Enter');
    await focusIsDescribedAs(page, 'This must be at most 9.');
    await page.getByLabel('Seats').fill('9');
    await until(async () => (await page.locator('[aria-invalid=true]').count()) === 0);
    await page.keyboard.press('Control+Enter');
    await focusIsDescribedAs(page, 'This must have at least 1 item.');
    await page.keyboard.press('Space');
    await page.keyboard.press('Control+Enter');

    expect(Object.entries((await claimed(runId)).value)).toEqual([
      ['__proto__', 'Ann'],
      ['seat count', 9],
      ['price', 0.5],
      ['agreed', false],
      ['colour', 'G'],
      ['floor', '3'],
      ['extras', ['Tea']],
      ['day', '2030-05-06'],
      ['at', '2030-05-06T09:30:00+02:00'],
      ['until', new Date('2030-05-06T17:00').toISOString()],
    ]);
  });

  it("shows an edit's misfit in its own call, at its field", async () => {
    const input_schema = { properties: { lines: { items: { properties: { amount: { type: 'number' } } } } } };
    const tool_calls = ['first', 'second'].map((name) => ({
      id: name,
      name,
      editable: true,
      params: { lines: [{ amount: 40 }] },
      input_schema,
    }));
    const { runId, address } = await team.paused(approval({ tool_calls }));
    const page = await open(address);
    const second = page.getByRole('group', { name: 'second' });
    await button(second, 'Edit').click();
    await second.getByLabel('Arguments as JSON').fill('{"lines": [{"amount": "lots"}]}');
    await button(page, 'Approve all').click();
    await focusIsDescribedAs(page, 'The field lines[0].amount must be a number.');
    await sees(page.getByRole('alert'), 'In your edit, the field lines[0].amount');
    expect(await second.getByRole('definition').last().textContent()).toBe('lotsThis must be a number.');

    await second.getByLabel('Arguments as JSON').fill('{"lines": [{"amount": 25}]}');
    await second.getByText('must be a number').first().waitFor({ state: 'detached' });
    await button(page, 'Approve all').click();
    expect((await claimed(runId)).tool_calls[1].edited_params).toEqual({ lines: [{ amount: 25 }] });
  });
});
