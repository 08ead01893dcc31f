import * as fc from 'fast-check';
import { dollars, duration } from '../../src/console/ui/model/format.js';
import { labelChanges } from '../../src/console/ui/model/label-drafts.js';
import { localTime } from '../../src/console/ui/model/local-time.js';
import { isGuestOf, mayCancel, mayEditLabels } from '../../src/console/ui/model/person.js';
import { mayMatch, withEdits } from '../../src/console/ui/model/run-filters.js';
import { latestFigure, newer, timeTaken } from '../../src/console/ui/model/runs.js';
import { Timeline } from '../../src/console/ui/model/timeline.js';
import { isInDoubt, statusNote } from '../../src/console/ui/model/words.js';

const at = (seconds) => new Date(seconds * 1000).toISOString();
const run = {
  agent_name: 'billing',
  status: 'queued',
  owner_id: 'olga',
  created_by: 'Cy@example.com',
  shared_with: ['group:support', 'user:sam'],
  started_queued: true,
  failure_reason: null,
  last_sequence_index: 0,
  created_at: at(0),
  updated_at: at(90),
  finished_at: null,
};

describe('what the console offers a person', () => {
  const WORK = ['runs:respond', 'runs:write'];

  it.each([
    ['the owner', 'olga', [], WORK, 'cancel labels'],
    ['the creator, in another letter case', 'cy@EXAMPLE.com', [], WORK, 'cancel labels'],
    ['the creator with runs:start', 'Cy@example.com', [], ['runs:start'], 'cancel'],
    ['the owner with runs:start', 'olga', [], ['runs:start'], ''],
    ['someone it is shared with', 'sam', [], WORK, 'cancel'],
    ['a group it is shared with', 'gil', ['support'], WORK, 'cancel'],
    ["the agent's group", 'gil', ['agent:billing'], WORK, 'cancel'],
    ["another agent's group", 'gil', ['agent:other'], WORK, 'guest'],
    ["the owner's name in another letter case", 'Olga', ['Support'], WORK, 'guest'],
    ['a holder of runs:all', 'gil', [], ['runs:all', ...WORK], 'cancel labels'],
  ])('%s', (_, subject, groups, scopes, expected) => {
    const checks = { guest: isGuestOf, cancel: mayCancel, labels: mayEditLabels };
    const passed = Object.keys(checks).filter((name) => checks[name]({ subject, groups, scopes }, run));
    expect(passed.join(' ')).toBe(expected);
  });
});

describe('what the console says of a run', () => {
  it('times it to its end, and not to a later change', () => {
    expect([timeTaken(run), timeTaken({ ...run, finished_at: at(5) })]).toEqual([undefined, '5s']);
  });

  it('tells a run that no worker has had from one that waits to go on', () => {
    expect(statusNote(run)).toBe('No worker has had it yet');
    expect(statusNote({ ...run, last_sequence_index: 2 })).toBe('Waiting for a worker to continue');
    expect(statusNote({ ...run, status: 'running' })).toBeUndefined();
  });

  it('takes the later sum of a figure, and none that is hidden', () => {
    const [usage, counted] = [{ input_tokens: 5, output_tokens: 0 }, { input_tokens: 9 }];
    const figures = ['input_tokens', 'output_tokens', 'cost_usd'];
    expect(figures.map((figure) => latestFigure(figure, { usage }, counted))).toEqual([9, 0, undefined]);
  });

  it('keeps changed labels when an earlier state of the run arrives', () => {
    const changed = { ...run, updated_at: at(91) };
    expect([newer(changed, run), newer(run, changed)]).toEqual([changed, changed]);
  });

  it('finds doubt only at the start of the message of an approval', () => {
    const pauses = [
      { kind: 'approval', message: 'In doubt: it may have run.' },
      { kind: 'approval', message: 'Not "In doubt"' },
      { kind: 'approval', message: null },
      { kind: 'input', message: 'In doubt about the colour' },
    ];
    expect(pauses.map(isInDoubt)).toEqual([true, false, false, false]);
  });
});

describe('an edit of labels', () => {
  const before = { kept: 'a', changed: 'b', removed: 'c' };

  it('sends only what differs, with null for what is gone', () => {
    const drafts = Object.entries({ kept: 'a', changed: '', constructor: 'new', '': '' });
    expect(labelChanges(before, drafts)).toEqual({
      value: { changed: '', removed: null, constructor: 'new' },
    });
    expect(labelChanges(before, Object.entries(before))).toEqual({});
  });

  it.each([
    [[''], /needs a name/],
    [['a', 'a'], /same name/],
    [['a:b'], /colon/],
  ])('sends nothing for the names %j', (names, problem) => {
    const drafts = names.map((name) => [name, 'value']);
    expect(labelChanges(before, drafts)).toEqual({ problem: expect.stringMatching(problem) });
  });
});

describe('figures', () => {
  it('shows no cost as nothing, and rounds before it chooses the decimals', () => {
    expect([0, -0, 0.000012, 0.0001, 0.25, 0.99996, 1234.5, -0.5].map(dollars).join(' ')).toBe(
      '$0.00 $0.00 $0.000012 $0.0001 $0.2500 $1.00 $1,234.50 -$0.5000',
    );
  });

  it('rounds a duration before it chooses the unit', () => {
    expect([-0.2, 999.4, 999.6, 59_940, 59_960].map(duration).join()).toBe('0 ms,999 ms,1.0 s,59.9 s,1m 0s');
  });
});

describe("the run list's filters", () => {
  it('keep an instant exact until its field is edited', () => {
    const filters = { created_after: '2027-01-31T09:30:12.345Z', created_before: '2027-02-01T00:00:00Z' };
    expect(withEdits(filters, { agent_name: ' a ' })).toEqual({ ...filters, agent_name: 'a' });
    expect(
      withEdits(filters, { created_after: localTime(filters.created_after), created_before: '' }),
    ).toEqual({
      created_after: '2027-01-31T09:30:12.000Z',
      created_before: '',
    });
    expect([localTime(undefined), localTime('soon')]).toEqual(['', '']);
  });

  it.each([
    [{ status: 'error,queued', owner_id: 'Olga', label: ['url:a:b'], run_id: 'BC' }, true],
    [{ created_after: at(-1), created_before: at(1) }, true],
    [{ status: 'error' }, false],
    [{ failure_reason: 'worker_lost' }, false],
    [{ agent_name: 'billing-eu' }, false],
    [{ label: ['url:a:b', 'team:red'] }, false],
    [{ created_after: at(1) }, false],
    [{ created_before: at(-1) }, false],
  ])('%j may match a run: %s', (filters, expected) => {
    expect(mayMatch({ ...run, run_id: 'abcd', labels: { url: 'a:b' } }, filters)).toBe(expected);
  });
});

describe('events whose ids do not tell them apart', () => {
  function fold(events) {
    const timeline = new Timeline();
    for (const [sequence_index, [event_type, data = {}, correlation_id = null]] of events.entries())
      timeline.add({ sequence_index, event_type, data, correlation_id, created_at: at(sequence_index) });
    return timeline.entries;
  }
  const texts = (events) => fold(events).flatMap((entry) => (entry.type === 'message' ? entry.text : []));
  const delta = (text, message_id?) => ['message.delta', { text, message_id }];
  const completed = (text, message_id?) => ['message.completed', { text, message_id }];
  const OTHER = ['llm.completed'];

  it.each([
    ['completed after another event', [delta('Hi'), OTHER, completed('Hi')], ['Hi']],
    ['cut by another event', [delta('He'), OTHER, delta('l'), completed('Hello')], ['He', 'llo']],
    ['trimmed when completed', [delta(' Hi\n'), OTHER, completed('Hi')], [' Hi\n']],
    ['never completed', [delta('One'), completed('Two')], ['One', 'Two']],
    [
      'completed after a later one',
      [delta('One'), delta('Two'), completed('Two'), completed('One')],
      ['One', 'Two'],
    ],
    ['mixed with another', [delta('a'), delta('x'), delta('b'), delta('y'), completed('ab')], ['ab', 'xy']],
    ['said twice', [delta('Ok'), completed('Ok'), completed('Ok')], ['Ok', 'Ok']],
    ['named only at its end', [delta('Hi'), completed('Hi', 'm')], ['Hi']],
    ['named only in its deltas', [delta('Hi', 'm'), completed('Hi!')], ['Hi!']],
    ['numbered', [delta('a', 1), delta('b', 2), delta('c', 1), completed('B', 2)], ['ac', 'B']],
    [
      'mixed with one of the same words',
      [...['x', 'y', 'x', 'y', 'z'].map((word) => delta(word)), completed('xy'), completed('yxz')],
      ['xy', 'yxz'],
    ],
  ])('shows once a message that is %s', (_, events, expected) => {
    expect(texts(events)).toEqual(expected);
  });

  it('neither doubles nor drops a word of messages that follow one another', async () => {
    const message = fc.record({
      words: fc.array(fc.record({ isCut: fc.boolean() }), { minLength: 1, maxLength: 4 }),
      shape: fc.constantFrom('streamed', 'completed', 'both'),
      id: fc.constantFrom(undefined, 'named'),
    });
    await fc.assert(
      fc.property(fc.array(message, { maxLength: 5 }), (messages) => {
        const said = messages.map(({ words }, m) => words.map((_, w) => `${'ABCDE'[m]}${w};`));
        const events = messages.flatMap(({ words, shape, id }, m) => {
          const name = id && `${id}${m}`;
          const deltas = words.flatMap(({ isCut }, w) => [
            delta(said[m][w], name),
            ...(isCut ? [OTHER] : []),
          ]);
          const end = [completed(said[m].join(''), name)];
          return { streamed: deltas, completed: end, both: [...deltas, ...end] }[shape];
        });
        expect(texts(events).join('')).toBe(said.flat().join(''));
      }),
      { seed: 18, numRuns: 1_000 },
    );
  });

  it('gives each of two calls with one id its own result, and says so where only their order tells', () => {
    const call = (type, tool_name, success?) => [`tool.${type}`, { tool_name, success }, 'call_0'];
    const entries = fold([
      ...['read', 'pay', 'mail', 'mail'].map((name) => call('started', name)),
      call('completed', 'pay', false),
      ...['mail', 'mail', 'read'].map((name) => call('completed', name, true)),
    ]);
    expect(entries.map(({ name, failed, isPairedByOrder }) => [name, failed, isPairedByOrder])).toEqual([
      ['read', false, undefined],
      ['pay', true, undefined],
      ['mail', false, true],
      ['mail', false, true],
    ]);
  });
});
