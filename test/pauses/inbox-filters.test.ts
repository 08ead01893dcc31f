import { RunfeedClient } from 'runfeed/client';
import { RunStore } from '../../src/index.js';
import { approval, outcome } from '../support/api.js';
import { waitingRun } from '../support/pauses.js';
import { useService } from '../support/service.js';

const service = useService();
const calls = (...names) => names.map((name) => ({ id: name, name, params: {} }));
let worker, runs;

beforeAll(async () => {
  worker = await service.root.issue({ tenant_id: 'acme' });
  const secret = { id: 'a', name: 'mail', params: { name: 'wipe' }, execution_params: { name: 'Ann Lee' } };
  runs = {
    both: await waitingRun(
      worker,
      { tool_calls: calls('pay', 'mail') },
      { labels: { team: 'a', url: 'x:y' } },
    ),
    pay: await waitingRun(
      worker,
      { tool_calls: calls('pay'), approvers: ['user:gil'] },
      { labels: { team: 'b' } },
    ),
    client: await waitingRun(worker, { kind: 'client_tool', tool_calls: calls('pay-eu', 'a"\\%') }),
    mail: await waitingRun(worker, { tool_calls: [secret] }, { labels: { team: 'a' }, tools: ['pay'] }),
    question: await waitingRun(worker, { kind: 'input', question: 'pay\0' }),
  };
  const other = await service.root.issue({ tenant_id: 'other' });
  await waitingRun(other, { tool_calls: calls('pay') }, { labels: { team: 'a' } });
});

const namesOf = ({ items }) =>
  items.map(({ run }) => Object.keys(runs).find((name) => runs[name].id === run.run_id));
const listed = async (query, api = worker) => namesOf(await api.ok('GET', `/pending?${query}`));

test.each([
  ['label=team:a', ['both', 'mail']],
  ['label=team:a&label=url:x:y', ['both']],
  ['label=team:a&label=team:b', []],
  ['tool=pay', ['both', 'pay']],
  ['tool=mail', ['both', 'mail']],
  ['tool=a%22%5C%25', ['client']],
  ['tool=pay&label=team:b&kind=approval&agent_name=billing', ['pay']],
  ['tool=pay&can_answer=true', ['both']],
  ['tool=wipe', []],
  ['tool=Ann Lee', []],
])('the inbox with %s lists %j', async (query, names) => {
  expect(await listed(query)).toEqual(names);
});

test('the client pages through the matches, and the library finds the same', async () => {
  const client = new RunfeedClient({ url: service.url, token: worker.key });
  const query = { tool: 'mail', label: ['team:a'] };
  const first = await client.listPending({ ...query, limit: 1 });
  const second = await client.listPending({ ...query, limit: 1, cursor: first.next_cursor });
  expect([namesOf(first), namesOf(second), second.next_cursor]).toEqual([['both'], ['mail'], null]);
  const page = await service.app.get(RunStore).listPending('acme', query, { actor: { subject: 'ann' } });
  expect(namesOf(page)).toEqual(['both', 'mail']);
});

test.each(['label=team', 'label=:a', 'tool=', 'tool=a&tool=b', 'tool=%00'])(
  '%s is refused by name',
  async (query) => {
    const response = await worker.get(`/pending?${query}`);
    expect([outcome(response).slice(0, 3), response.body.detail]).toEqual([
      '400',
      expect.stringContaining(query.split('=')[0]),
    ]);
  },
);

test('a guest finds by a tool just what their own inbox names, and nothing by an earlier pause', async () => {
  const gil = await service.root.issue({
    tenant_id: 'acme',
    subject: 'gil',
    scopes: ['runs:read', 'runs:approve'],
  });
  expect([await listed('tool=pay', gil), await listed('tool=mail', gil)]).toEqual([['pay'], []]);
  await runs.pay.decide(gil);
  await worker.claim(runs.pay.id);
  await worker.pause(runs.pay.id, approval({ tool_calls: calls('wipe'), approvers: ['group:finance'] }));
  const { pause } = await runs.pay.inboxItem(gil);
  expect(pause.pending_tool_calls).toMatchObject([{ name: 'wipe', args_hidden: true }]);
  expect([await listed('tool=wipe', gil), await listed('tool=pay', gil)]).toEqual([['pay'], []]);
});
