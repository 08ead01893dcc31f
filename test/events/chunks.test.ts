import * as fc from 'fast-check';
import { decodeChunk, packLines, toChunks } from '../../src/store/rows/event-chunk.js';

const stored = (events) => toChunks(events).map(({ lines }) => packLines(lines));

test('events come back from their rows as they went in, whether or not they are tokens', async () => {
  const text = fc.string({ unit: fc.constantFrom(...'a"\\\t\n\u2028{}', '$1', '$&', '","text":"', '"}') });
  const data = fc.oneof(
    fc.record({ message_id: text, text }, { requiredKeys: [] }),
    fc.record({ message_id: text, text, more: text }),
  );
  const event = fc.record({
    event_type: fc.constantFrom('message.delta', 'messagexdelta'),
    correlation_id: fc.constantFrom(null, 'c1'),
    json: data.map((value) => JSON.stringify(value)),
  });
  await fc.assert(
    fc.property(fc.array(event, { minLength: 1, maxLength: 2 }), (events) => {
      const [lines] = stored(events);
      expect(decodeChunk({ first_index: 0, created_at: new Date(), lines })).toMatchObject(
        events.map((each) => ({ ...each })),
      );
    }),
    { seed: 13, numRuns: 2_000 },
  );
});

test('a lone token takes two bytes besides its message id and its text', () => {
  const json = JSON.stringify({ message_id: 'm1', text: 'Hello' });
  expect(stored([{ event_type: 'message.delta', correlation_id: null, json }])).toEqual(['\tm1\tHello']);
});
