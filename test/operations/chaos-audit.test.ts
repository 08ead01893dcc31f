import { FENCED } from '../../tools/chaos/actors.js';
import { audit } from '../../tools/chaos/audit.js';

const CLEAN = { lost: 0, undelivered: 0, repeated: 0, outOfOrder: 0, twoOutcomes: 0, unfenced: 0 };
const LOG = [
  { sequence_index: 0, event_type: 'message.delta', data: { text: 'a' } },
  { sequence_index: 1, event_type: 'run.resumed', data: { pause_id: 'p', outcome: 'approved' } },
];
const RECORD = {
  acknowledged: [[0, 'a']],
  outcomes: [['p', 'approved']],
  readings: [{ indexes: [0, 1] }, { indexes: [1], lifecycleOnly: true }],
  seen: ['0 a'],
};

test.each([
  ['nothing in a faithful record', {}, {}],
  ['an acknowledged event that is not stored', { acknowledged: [[2, 'b']] }, { lost: 1 }],
  ['a delivered event that differs from the stored one', { seen: ['0 b'] }, { lost: 1 }],
  ['an event that a follower missed', { readings: [{ indexes: [0] }] }, { undelivered: 1 }],
  ['an event delivered twice', { readings: [{ indexes: [0, 0, 1] }] }, { repeated: 1 }],
  ['events delivered out of order', { readings: [{ indexes: [1, 0] }] }, { outOfOrder: 1 }],
  [
    'an event stored twice',
    { readings: [], log: [...LOG, { ...LOG[0], sequence_index: 2 }] },
    { repeated: 1 },
  ],
  ['a gap in the log', { readings: [], log: [LOG[0], { ...LOG[1], sequence_index: 2 }] }, { outOfOrder: 1 }],
  [
    'a write under a lost claim',
    { readings: [], log: [...LOG, { sequence_index: 2, event_type: FENCED, data: {} }] },
    { unfenced: 1 },
  ],
  ['a pause with two outcomes', { outcomes: [['p', 'rejected']] }, { twoOutcomes: 1 }],
])('the chaos audit finds %s', (_, { log = LOG, ...changes }, found) => {
  expect(audit({ ...RECORD, ...changes }, log)).toEqual({ ...CLEAN, ...found });
});
