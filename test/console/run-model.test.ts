import { labelChanges } from '../../src/console/ui/model/label-drafts.js';
import { isGuestOf, mayCancel, mayEditLabels } from '../../src/console/ui/model/person.js';
import { latestFigure, newer, timeTaken } from '../../src/console/ui/model/runs.js';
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
