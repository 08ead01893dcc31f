import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as fc from 'fast-check';
import { parseJson } from 'runfeed/client';
import { describeEvent } from '../../src/console/ui/model/describe-event.js';
import { approvalOf, editOf, resultOf, withSuggestion } from '../../src/console/ui/model/drafts.js';
import { duration, span } from '../../src/console/ui/model/format.js';
import { editableJson, reveal } from '../../src/console/ui/model/invisible.js';
import { links, parseRoute } from '../../src/console/ui/model/route.js';
import { readRunFilters } from '../../src/console/ui/model/run-filters.js';
import { Timeline } from '../../src/console/ui/model/timeline.js';

/** Folds `[type, data, correlation id]` triples that come a second apart. */
function fold(...events) {
  const timeline = new Timeline();
  for (const [at, [event_type, data = {}, correlation_id = null]] of events.entries())
    timeline.add({
      sequence_index: at,
      event_type,
      data,
      correlation_id,
      created_at: new Date(at * 1000).toISOString(),
    });
  return timeline;
}

describe("the console's timeline", () => {
  it('joins interleaved deltas by message, and lets the completed text replace them', () => {
    const { entries } = fold(
      ['message.delta', { message_id: 'a', text: 'Hel' }],
      ['message.delta', { message_id: 'b', text: 'Other' }],
      ['message.delta', { message_id: 'a', text: 'lo' }],
      ['message.completed', { message_id: 'b', text: 'Final' }],
    );
    expect(entries).toMatchObject([
      { text: 'Hello', open: true },
      { text: 'Final', open: false },
    ]);
  });

  it('starts a new message for text with no id once something has come between', () => {
    const say = (text) => ['message.delta', { text }];
    expect(fold(say('a'), say('b'), ['llm.completed'], say('c')).entries.map((entry) => entry.text)).toEqual([
      'ab',
      undefined,
      'c',
    ]);
  });

  it('pairs tool events by correlation id or else by name, and times those that give no duration', () => {
    const timeline = fold(
      ['tool.started', { tool_name: 'get' }, 'x'],
      ['tool.started', { tool_name: 'get' }, 'y'],
      ['tool.started', { tool_name: 'put' }],
      ['tool.completed', { success: false, duration_ms: 7 }, 'y'],
      ['tool.completed', { tool_name: 'put' }],
      ['tool.completed', { tool_name: 'lone' }],
      ['run.error'],
    );
    expect(
      timeline.entries
        .slice(0, 4)
        .map(({ name, open, failed, durationMs }) => [name, open, failed, durationMs]),
    ).toEqual([
      ['get', false, undefined, undefined],
      ['get', false, true, 7],
      ['put', false, false, 2000],
      ['lone', false, false, undefined],
    ]);
    expect(timeline.longestToolMs).toBe(2000);
  });

  it('gives each pause its outcome, a cancelled one included', () => {
    const { entries } = fold(
      ['run.paused', { kind: 'approval', pending_tool_calls: [{ name: 'pay' }] }],
      ['run.resumed', { outcome: 'rejected', answered_by: 'ann' }],
      ['run.paused', { kind: 'input' }],
      ['run.cancelled'],
    );
    expect(entries).toMatchObject([
      { tools: ['pay'], outcome: 'rejected', answeredBy: 'ann', waitedMs: 1000 },
      { outcome: 'cancelled' },
      { type: 'event' },
    ]);
  });

  it.each(['run.released', 'run.requeued'])(
    'marks what %s cut short, and starts afresh under the same ids',
    (type) => {
      const work = [
        ['message.delta', { message_id: 'a', text: 'Half' }],
        ['tool.started', { tool_name: 'pay' }, 'x'.repeat(4096)],
      ];
      const { entries } = fold(...work, [type], ...work, ['tool.completed', {}, 'x'.repeat(4096)]);
      expect(entries.map(({ text, open, interrupted, failed }) => [text, open, interrupted, failed])).toEqual(
        [
          ['Half', false, true, undefined],
          [undefined, false, true, undefined],
          [undefined, undefined, undefined, undefined],
          ['Half', true, undefined, undefined],
          [undefined, false, undefined, false],
        ],
      );
    },
  );

  it('takes away the text of a discarded message, be it open, complete or without an id', () => {
    const { entries } = fold(
      ['message.delta', { message_id: 'a', text: 'Open' }],
      ['message.completed', { message_id: 'b', text: 'Complete' }],
      ['message.delta', { text: 'No id' }],
      ...['a', 'b', undefined].map((message_id) => ['message.discarded', { message_id }]),
      ['message.delta', { message_id: 'a', text: 'Retry' }],
    );
    const gone = { text: '', open: false, discarded: true };
    expect(entries).toMatchObject([gone, gone, gone, { text: 'Retry', open: true }]);
  });

  it('makes one entry of each stretch of reasoning', () => {
    const think = (text) => ['reasoning.delta', { text }];
    expect(fold(think('a'), think('b'), ['llm.completed'], think(), think()).entries).toMatchObject([
      { type: 'reasoning', text: 'ab' },
      { type: 'event' },
      { type: 'reasoning', text: '' },
    ]);
  });

  it('takes no call id for the name of a tool', () => {
    const { entries } = fold(['tool.started', { tool_name: 'get' }], ['tool.completed', {}, 'name get']);
    expect(entries.map(({ open }) => open)).toEqual([true, false]);
  });

  it.each([
    ['run.released', { attempt: 1 }, 'Its worker gave the run back', 'queued for another'],
    ['run.requeued', { attempt: 2 }, 'Its worker went silent', 'queued for attempt 2'],
    ['run.error', { failure_reason: 'not_started' }, 'Run failed', 'No worker took it in time'],
    ['run.error', { failure_reason: null }, 'Run failed', ''],
    ['agent.handoff', { from: 'triage', to: 'billing' }, 'Handed over', 'from triage to billing'],
    ['agent.handoff', { to: 'billing' }, 'Handed over', 'to billing'],
    ['llm.completed', { model: 'small-1', input_tokens: 5 }, 'Model call', 'small-1 · 5 in'],
  ])('has words for %s with %j', (event_type, data, title, detail) => {
    expect(describeEvent({ event_type, data })).toMatchObject({ title, detail });
  });

  it('passes over payload fields of the wrong kind', () => {
    const { entries, usage } = fold(
      ['llm.completed', { input_tokens: '9', output_tokens: 4, cost_usd: {} }],
      ['message.delta', { text: { a: 1 } }],
    );
    expect(usage).toEqual({ output_tokens: 4 });
    expect(describeEvent(entries[0].events[0]).detail).toBe('4 out');
    expect(entries[1].text).toBe('');
  });
});

describe('invisible characters', () => {
  it.each(['0000', '000D', '00A0', '00AD', '200B', '202E', '2066', '2800', '3164', 'D800', 'FE0F', 'E0041'])(
    'spells out U+%s',
    (code) => {
      const shown = reveal(`a${String.fromCodePoint(parseInt(code, 16))}b`);
      expect(shown.map(({ text }) => text)).toEqual(['a', `U+${code}`, 'b']);
    },
  );

  it('leaves ordinary text of any script alone', () => {
    const text = 'é 日本語\tשלום\n😀';
    expect(reveal(text)).toEqual([{ text, invisible: false }]);
  });

  it.each([
    '❤️',
    '⚠️ Late',
    '👩🏽‍💻',
    '👨‍👩‍👧',
    '🏳️‍🌈',
    '1️⃣',
    '👍\uFE0F',
    '☺\uFE0E',
    '🏴\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}',
    'Dear Ann,\r\n\r\nThanks',
  ])('leaves %j alone', (text) => {
    expect(reveal(text)).toEqual([{ text, invisible: false }]);
  });

  it.each([
    ['❤\uFE0F\uFE0F', 'U+FE0F'],
    ['😀\uFE01\u{E0100}', 'U+FE01 U+E0100'],
    ['🏴\u{E0068}\u{E0069}\u{E007F}', 'U+E0068 U+E0069 U+E007F'],
    ['😀\u200D😀', 'U+200D'],
    ['4\uFE0F0', 'U+FE0F'],
    ['a\r\r\nb', 'U+000D'],
  ])('still spells out what hides in %j', (text, hidden) => {
    expect(reveal(text).filter(({ invisible }) => invisible)).toEqual([{ text: hidden, invisible: true }]);
  });

  it('puts none into the editor, whose text still parses to the same value', async () => {
    await fc.assert(
      fc.property(fc.string({ unit: 'binary' }), (text) => {
        const editable = editableJson({ [text]: text });
        expect(reveal(editable).some((stretch) => stretch.invisible)).toBe(false);
        expect(Object.entries(parseJson(editable))).toEqual([[text, text]]);
      }),
    );
  });
});

describe('drafts of answers', () => {
  const call = { id: 'a', params: { amount: 4 }, args_hidden: false };

  it('sends nothing while a call is undecided, hidden or badly edited', () => {
    expect(approvalOf([{ call, approved: true }, { call }], '')).toBeUndefined();
    expect(approvalOf([{ call: { ...call, args_hidden: true }, approved: true }], '')).toBeUndefined();
    for (const edit of ['', 'null', '{"a":1,"a":2}'])
      expect(approvalOf([{ call, approved: true, edit }], '')).toBeUndefined();
  });

  it('sends an edit only if it changes an approved call', () => {
    expect(editOf({ call, edit: '{ "amount": 4 }' })).toEqual({});
    const edit = '{"amount": 5}';
    const drafts = [
      { call, edit, approved: true },
      { call, edit, approved: false, reason: 'Its own' },
    ];
    expect(approvalOf(drafts, 'Shared').decisions).toEqual([
      { call_id: 'a', approved: true, params: { amount: 5 } },
      { call_id: 'a', approved: false, reason: 'Its own' },
    ]);
  });

  it.each([['text'], [[1]], [0], [false], ['']])('sends %j as edited arguments', (params) => {
    const { decisions } = approvalOf([{ call, approved: true, edit: editableJson(params) }], '');
    expect(decisions[0].params).toEqual(params);
    expect(editOf({ call: { ...call, params }, edit: editableJson(params) })).toEqual({});
  });

  it('gives the shared reason to every call of a uniform decision, and to the rejected ones of a mixed one', () => {
    const reasons = (...verdicts) =>
      approvalOf(
        verdicts.map((approved) => ({ call, approved })),
        'Why',
      ).decisions.map(({ reason }) => reason);
    expect(reasons(true, true)).toEqual(['Why', 'Why']);
    expect(reasons(false, false)).toEqual(['Why', 'Why']);
    expect(reasons(true, false)).toEqual([undefined, 'Why']);
  });

  it.each([
    [' ', 'No'],
    ['Yes', 'No'],
    ['Yes, but ', 'Yes, but\nNo'],
    ['Say Yes', 'Say Yes\nNo'],
    ['Mine\nYes', 'Mine\nNo'],
    ['Mine\nNo', 'Mine\nNo'],
  ])('adds a suggestion to %j, and loses nothing that was typed', (text, result) => {
    expect(withSuggestion(text, 'No', ['Yes', 'No'])).toBe(result);
  });

  it('takes null for a result only where it was typed', () => {
    expect(resultOf({ call, success: true, result: ' ', error: '' })).toEqual({});
    expect(resultOf({ call, success: true, result: 'null', error: '' }).value.result).toBeNull();
  });

  it('reports a result or an error, never both', () => {
    const draft = { call, result: 'false', error: 'Broke' };
    expect(resultOf({ ...draft, success: true }).value).toEqual({
      call_id: 'a',
      success: true,
      result: false,
    });
    expect(resultOf({ ...draft, success: false }).value).toEqual({
      call_id: 'a',
      success: false,
      error: 'Broke',
    });
    expect(resultOf({ ...draft, success: true, result: 'oops' }).value).toBeUndefined();
  });
});

describe("the console's source", () => {
  it('has no import cycle, even among types', () => {
    const root = fileURLToPath(new URL('../../src/console/ui', import.meta.url));
    const stem = (path) => path.replace(/\.(js|tsx?)$/, '');
    const files = readdirSync(root, { recursive: true }).filter((file) => /\.tsx?$/.test(file));
    const imports = new Map(
      files.map((file) => {
        const paths = readFileSync(join(root, file), 'utf8').matchAll(/'(\.[^']+\.js)'/g);
        return [stem(file), [...paths].map(([, path]) => stem(join(dirname(file), path)))];
      }),
    );
    expect(imports.get('main')).toContain('app');
    // Files are taken away once all that they import has been. Only a cycle, and what imports it, can stay.
    for (let round = 0; round < files.length; round++)
      for (const [file, others] of imports)
        if (!others.some((other) => imports.has(other))) imports.delete(file);
    expect([...imports.keys()]).toEqual([]);
  });
});

describe('addresses and times', () => {
  it('reads back the links that it makes, and ignores what it does not know', () => {
    const [filters, pause] = [{ label: ['a:b/c?d#e&f'] }, { run_id: 'r', pause_id: 'p' }];
    expect(readRunFilters(parseRoute(`${links.runs(filters)}&limit=1`).query)).toEqual(filters);
    expect(parseRoute(links.pause(pause))).toMatchObject({ screen: 'inbox', pause });
    expect(parseRoute('').screen).toBe('inbox');
    expect(parseRoute('#/elsewhere').screen).toBe('unknown');
  });

  it('writes a length of time in its two largest units', () => {
    expect([-5, 59_999, 3_600_000, 90_061_000].map((ms) => span(ms))).toEqual([
      '0s',
      '59s',
      '1h 0m',
      '1d 1h',
    ]);
    expect([12.4, 1_500, 61_000].map(duration)).toEqual(['12 ms', '1.5 s', '1m 1s']);
  });
});
