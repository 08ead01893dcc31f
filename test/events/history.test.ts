import { delta, outcome } from '../support/api.js';
import { useService } from '../support/service.js';
import { range } from '../support/until.js';

const viewRules = {
  'order.placed': {
    total: 'number',
    state: { enum: ['new'] },
    lines: { list: { object: { sku: 'id', gift: 'boolean' } } },
    constructor: 'text',
  },
  'message.completed': { message_id: 'id' },
};
const service = useService({ viewRules });
let owner;
beforeAll(async () => (owner = await service.root.issue()));

describe('a view', () => {
  test.each([
    ['message.delta', { message_id: 'm1', text: 'hi', prompt: 'x' }, { message_id: 'm1', text: 'hi' }],
    ['message.delta', { message_id: 'has space', text: { nested: 'x' } }, {}],
    [
      'llm.completed',
      { input_tokens: 5, cost_usd: 0.1, output_tokens: '7', has_tool_calls: 1, body: 'x', duration_ms: null },
      { input_tokens: 5, cost_usd: 0.1 },
    ],
    ['llm.failed', { status_code: 429, retryable: true, error: 'x' }, { status_code: 429, retryable: true }],
    [
      'tool.started',
      { tool_name: 'refund', target: 'server', params: { a: 1 } },
      { tool_name: 'refund', target: 'server' },
    ],
    [
      'tool.completed',
      { tool_name: 'made-up', target: 'moon', success: false, result: 'x' },
      { tool_name: '<unknown_tool>', success: false },
    ],
    ['pii.mapped', { text: 'x' }, {}],
    ['constructor', { name: 'x' }, {}],
    [
      'order.placed',
      { total: 9, state: 'new', lines: [{ sku: 'a', gift: true, note: 'x' }, 'x'] },
      { total: 9, state: 'new', lines: [{ sku: 'a', gift: true }] },
    ],
    ['message.completed', { message_id: 'm1', text: 'x' }, { message_id: 'm1' }],
  ])(
    'of %s shows only listed fields of the right kind, the same in history and live',
    async (event_type, data, shown) => {
      const runId = await owner.startRun({ tools: ['refund'] });
      const feed = await owner.feed(`/runs/${runId}/live?after_sequence_index=0`);
      await owner.append(runId, { event_type, data, correlation_id: 'call:1' });
      const [, view] = await owner.history(runId);
      expect(view).toEqual({
        sequence_index: 1,
        event_type,
        created_at: expect.any(String),
        correlation_id: 'call:1',
        data: shown,
      });
      await feed.received(1);
      feed.close();
      expect(feed.events).toEqual([view]);
      expect((await service.root.history(runId, '&include_payloads=true'))[1]).toEqual({ ...view, data });
    },
  );

  test("keeps a run's input and error for those with runs:payloads", async () => {
    const runId = await owner.startRun({ input: 'the prompt' });
    await owner.finish(runId, { status: 'error', error: 'the stack' });
    expect((await owner.history(runId)).map((event) => event.data)).toEqual([
      { agent_name: 'billing' },
      { status: 'error' },
    ]);
    for (const route of ['events', 'live', 'pauses'])
      expect(outcome(await owner.get(`/runs/${runId}/${route}?include_payloads=true`))).toBe('403 forbidden');
    expect((await service.root.history(runId, '&include_payloads=true')).map((event) => event.data)).toEqual([
      { agent_name: 'billing', input: 'the prompt' },
      { status: 'error', error: 'the stack' },
    ]);
  });
});

describe('a page of history', () => {
  let runId;
  const page = async (query) => {
    const { items, next_cursor } = await owner.ok('GET', `/runs/${runId}/events?${query}`);
    return [items.map((event) => event.sequence_index), next_cursor];
  };
  beforeAll(async () => {
    runId = await owner.startRun();
    for (const [from, count] of [
      [1, 8],
      [9, 1],
      [10, 1],
      [11, 1000],
      [1011, 300],
    ]) {
      await owner.append(
        runId,
        ...range(count, from).map((index) => (index % 100 ? delta('x'.repeat(100)) : { event_type: 'mark' })),
      );
    }
  });

  test('starts after its cursor, wherever that falls', async () => {
    expect(await page('')).toEqual([range(100), 99]);
    for (const after of [0, 7, 8, 9, 10, 98, 99, 500, 1009, 1010]) {
      expect(await page(`after_sequence_index=${after}&limit=3`)).toEqual([range(3, after + 1), after + 3]);
    }
    expect(await page('after_sequence_index=5&limit=1000')).toEqual([range(1000, 6), 1005]);
  });

  test('filters by type', async () => {
    expect(await page('event_type=mark&event_type=run.started&limit=3')).toEqual([[0, 100, 200], 200]);
    expect(await page('event_type=mark&after_sequence_index=1000&limit=1')).toEqual([[1100], 1100]);
    expect(await page('event_type=absent')).toEqual([[], null]);
  });

  test.each([
    ['limit=1000', true],
    ['after_sequence_index=1300&limit=9', true],
    ['after_sequence_index=1300&limit=10', false],
    ['after_sequence_index=1310', false],
    ['event_type=mark&limit=3', true],
    ['event_type=mark', false],
    ['event_type=absent', false],
  ])('says whether more follows %s', async (query, has_more) => {
    expect(await owner.ok('GET', `/runs/${runId}/events?${query}`)).toMatchObject({ has_more });
  });

  test('is empty at the end, and refuses a cursor past the end of an unfinished run', async () => {
    expect(await page('after_sequence_index=1310')).toEqual([[], 1310]);
    expect(outcome(await owner.get(`/runs/${runId}/events?after_sequence_index=1311`))).toBe(
      '409 cursor_ahead',
    );
    await owner.finish(runId);
    expect(await page('after_sequence_index=2147483647')).toEqual([[], 2147483647]);
  });
});
