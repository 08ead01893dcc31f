import * as fc from 'fast-check';
import {
  inboxQuery,
  matcherOf,
  readInboxFilters,
  suggestFilters,
} from '../../src/console/ui/model/inbox-filters.js';
import { links, parseRoute } from '../../src/console/ui/model/route.js';

const item = (agent_name, labels = {}, tools = ['refund']) => ({
  run: { agent_name, labels, owner_id: 'ann', tenant_id: null, run_id: '1' },
  pause: { kind: 'approval', pending_tool_calls: tools.map((name) => ({ name })) },
  can_answer: true,
});
const filtersOf = (query) => readInboxFilters(parseRoute(links.inbox(query)).query);
const name = fc.string({ unit: 'grapheme', minLength: 1 });

test('a link to an agent lists that agent and no other, whatever its name', async () => {
  await fc.assert(
    fc.property(name, name, (agent_name, more) => {
      const items = [item(agent_name), item(agent_name + more), item(more + agent_name, {}, [agent_name])];
      expect(items.filter(matcherOf(filtersOf({ agent_name })))).toEqual([items[0]]);
    }),
  );
});

test('filters come back from their address as they were, and what is unknown is ignored', async () => {
  await fc.assert(
    fc.property(name, name, (q, label) => {
      const filters = filtersOf({ q, label: [label, label], kind: 'input', can_answer: 'true' });
      const exact = [{ name: 'label', value: label }];
      expect(filters).toEqual({ search: q, kind: 'input', answerableOnly: true, exact });
      expect(filtersOf(inboxQuery(filters))).toEqual(filters);
    }),
  );
  expect(inboxQuery(filtersOf({ kind: 'other', can_answer: 'no', limit: '1' })).size).toBe(0);
});

test.each(['ticket: T-12', 'ticket:t-12', ' TICKET : T-12 '])('the search %j finds that label', (q) => {
  const items = [item('a', { ticket: 'T-12' }), item('b', { ticket: 'T-9', after: 'T-12' })];
  expect(items.filter(matcherOf(filtersOf({ q })))).toEqual([items[0]]);
});

test('the closest exact filters are suggested first, each with the pauses that it leaves', () => {
  const items = [item('billing-eu'), item('billing'), item('billing'), item('a', {}, ['billing', 'billing'])];
  expect(suggestFilters(items, filtersOf({ q: 'Bill' }))).toEqual([
    { name: 'agent_name', value: 'billing', pauses: 2 },
    { name: 'tool', value: 'billing', pauses: 1 },
    { name: 'agent_name', value: 'billing-eu', pauses: 1 },
  ]);
  expect(suggestFilters([items[1]], filtersOf({ q: 'bill', agent_name: 'billing' }))).toEqual([]);
});
