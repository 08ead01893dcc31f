import * as fc from 'fast-check';
import { approval, outcome } from '../support/api.js';
import { useService } from '../support/service.js';

const service = useService();
let owner;
beforeAll(async () => (owner = await service.root.issue()));

const ORDER = {
  params: {
    to: '<EMAIL_1>',
    note: 'Dear <NAME_1>, sorry',
    amount: 40,
    items: [{ sku: '<SKU_1>', count: 1 }],
    tags: ['a'],
    shown_only: true,
  },
  execution_params: {
    to: 'real@example.com',
    note: 'Dear Real Name, sorry',
    amount: 40,
    items: [{ sku: 'real-sku', count: 1 }],
    tags: ['a'],
    token: 'real-token',
  },
};

async function paused(call) {
  const runId = await owner.startRun();
  const tool_calls = [{ id: 'c1', name: 'mail', editable: true, ...call }];
  const pause = await owner.ok('POST', `/runs/${runId}/pauses`, approval({ tool_calls }));
  return {
    runId,
    lockedFields: pause.pending_tool_calls[0].locked_fields,
    edit: (params) =>
      owner.post(`/runs/${runId}/approval`, {
        expected_pause_id: pause.pause_id,
        decisions: [{ call_id: 'c1', approved: true, params }],
      }),
    claimed: async () => (await owner.claim(runId)).pause.tool_calls[0].edited_params,
  };
}

test('the worker gets the real values with the changes, and readers get the edit as it was typed', async () => {
  const { runId, lockedFields, edit, claimed } = await paused(ORDER);
  expect(lockedFields).toEqual(['to', 'note', 'items[0].sku', 'shown_only']);
  const changes = { amount: 25, tags: [], urgent: true };
  const typed = { ...ORDER.params, ...changes, items: [{ sku: '<SKU_1>', count: 2 }] };
  expect(outcome(await edit(typed))).toBe('200');
  expect(await claimed()).toEqual({
    ...ORDER.execution_params,
    ...changes,
    items: [{ sku: 'real-sku', count: 2 }],
  });

  const trail = await service.root.get(`/runs/${runId}/pauses?include_payloads=true`);
  expect(trail.body.items[0].tool_calls[0].edited_params).toEqual(typed);
  const log = await service.root.history(runId, '&include_payloads=true');
  expect(trail.text + JSON.stringify(log)).not.toMatch(/real|token/i);
});

test.each([
  ['changes a locked value', { to: 'other@example.com' }, 'to'],
  ['guesses the real value', { to: 'real@example.com' }, 'to'],
  ['changes part of a locked string', { note: 'Dear <NAME_1>, no' }, 'note'],
  ['drops a locked value', { to: undefined }, 'to'],
  ['drops what the worker does not have', { shown_only: undefined }, 'shown_only'],
  ['sets what only the worker has', { token: 'mine' }, 'token'],
  ['changes a locked value in a list', { items: [{ sku: 'other', count: 1 }] }, 'items[0].sku'],
  ['lengthens a list that holds a lock', { items: [...ORDER.params.items, {}] }, 'items'],
  ['changes the type of what holds a lock', { items: { 0: ORDER.params.items[0] } }, 'items'],
  ['copies a locked value', { cc: '<EMAIL_1>' }, 'cc'],
  ['copies a locked value into a text', { tags: ['ask <EMAIL_1> first'] }, 'tags[0]'],
  ['copies a placeholder out of a locked text', { subject: 'For <NAME_1>' }, 'subject'],
])('an edit that %s is refused by its field, and the pause stays open', async (_, changes, field) => {
  const { edit } = await paused(ORDER);
  const refusal = await edit({ ...ORDER.params, ...changes });
  expect(outcome(refusal)).toBe('400 invalid_argument');
  expect(refusal.body.detail).toContain(`decisions[0].params, the field ${field} `);
  expect(refusal.text).not.toMatch(/real[@-]|Real|EMAIL/);
  expect(outcome(await edit(ORDER.params))).toBe('200');
});

test('without execution_params nothing is locked', async () => {
  const { lockedFields, edit, claimed } = await paused({ params: ORDER.params });
  expect(lockedFields).toEqual([]);
  await edit({ cc: '<EMAIL_1>' });
  expect(await claimed()).toEqual({ cc: '<EMAIL_1>' });
});

/** A tree whose leaves each say what is shown, what is real, what is typed and what the worker must get. */
const { fields } = fc.letrec((tie) => ({
  leaf: fc.oneof(
    fc.tuple(fc.integer(), fc.integer()).map(([before, after]) => [before, before, after, after]),
    fc.nat().map((n) => [`<SECRET_${n}>`, `real ${n}`, `<SECRET_${n}>`, `real ${n}`]),
  ),
  field: fc.oneof(
    { maxDepth: 3 },
    tie('leaf'),
    fc.constant([undefined, 'only real', undefined, 'only real']),
    fc
      .boolean()
      .map((added) => (added ? [undefined, undefined, 'new', 'new'] : [1, 1, undefined, undefined])),
    fc
      .array(fc.oneof(tie('leaf'), tie('fields')), { maxLength: 3 })
      .map((items) => [0, 1, 2, 3].map((at) => items.map((item) => item[at]))),
    tie('fields'),
  ),
  fields: fc
    .uniqueArray(fc.tuple(fc.constantFrom('a', 'b', 'a.b', '0', '', '__proto__', 'length'), tie('field')), {
      selector: ([key]) => key,
      maxLength: 4,
    })
    .map((entries) =>
      [0, 1, 2, 3].map((at) => Object.fromEntries(entries.map(([key, field]) => [key, field[at]]))),
    ),
}));

test('whatever the shape, an edit of the unlocked values reaches the worker with every real one', () =>
  fc.assert(
    fc.property(fields, async ([params, execution_params, typed, expected]) => {
      const { edit, claimed } = await paused({ params, execution_params });
      expect(outcome(await edit(typed))).toBe('200');
      expect(await claimed()).toEqual(JSON.parse(JSON.stringify(expected)));
    }),
    { seed: 20270104, numRuns: 60 },
  ));
