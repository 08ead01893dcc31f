/** Large requests. Each body is built once, as text. */
import { now } from '../driver/measure.js';
import { approval, newRun, times } from '../wide/fixtures.js';

const MIB = 1024 * 1024;
/** Left free under a limit, for what surrounds the large value. */
const SLACK_BYTES = 1024;
const CHECKPOINT_BYTES = 8 * MIB - SLACK_BYTES;

const listOf = (item, count) => `[${`${item},`.repeat(count - 1)}${item}]`;
const emptyObjects = (bytes) => listOf('{}', Math.floor(bytes / 3));
const pauseWith = (fields) => Buffer.from(`${JSON.stringify(approval()).slice(0, -1)},${fields}}`);

/** Takes a run from its start to its end by way of `pause`. It stops at the first refusal. */
export async function lifecycle(load, pause) {
  const started = await load.call('start', 'worker', 'POST', '/runs', {
    agent_name: 'busy',
    owner_id: 'alice',
  });
  if (!started.ok) return;
  const post = (step, role, route, body) =>
    load.call(step, role, 'POST', `/runs/${started.json.run_id}/${route}`, body);
  const paused = await post('pause', 'worker', 'pauses', pause);
  if (!paused.ok) return;
  // A large answer is not parsed.
  const { json } = paused.json
    ? paused
    : await load.call('read', 'owner', 'GET', `/runs/${started.json.run_id}`);
  const decision = { expected_pause_id: json.pause_id, approved: true };
  if (!(await post('answer', 'owner', 'approval', decision)).ok) return;
  if (!(await post('claim', 'worker', 'claim', {})).ok) return;
  await post('finish', 'worker', 'finish', { status: 'success' });
}

const checkpoints = (title, lanes, makeFields) => ({
  title: `${title}, ${lanes} at a time`,
  async run(load) {
    const pause = pauseWith(makeFields());
    load.begin();
    await load.lanes(lanes, () => lifecycle(load, pause));
  },
});

/** `makeData()` gives the JSON of each event's data. */
const appends = (title, makeData) => ({
  title: `${title}, 4 at a time`,
  prepare: ({ door }) => Promise.all(times(4, () => newRun(door))),
  async run(load, runIds) {
    const events = makeData().map((data) => `{"event_type":"tool.completed","data":${data}}`);
    const body = Buffer.from(`{"events":[${events}]}`);
    load.begin();
    await load.lanes(runIds.length, (lane) =>
      load.call('append', 'worker', 'POST', `/runs/${runIds[lane]}/events`, body),
    );
  },
});

const distinctKeys = (first, count) => `{${times(count, (index) => `"k${(first + index).toString(36)}":0`)}}`;

export const BODY_LOADS = {
  checkpoints: checkpoints(
    '8 MiB checkpoints of `[{},…]`',
    4,
    () => `"checkpoint":${emptyObjects(CHECKPOINT_BYTES)}`,
  ),
  'checkpoints-digits': checkpoints(
    'The same with a 19-digit number',
    4,
    () => `"checkpoint":[1234567890123456789,${emptyObjects(CHECKPOINT_BYTES).slice(1)}`,
  ),
  'checkpoints-invalid': checkpoints(
    'The same in a body that gets 400',
    4,
    () => `"checkpoint":${emptyObjects(CHECKPOINT_BYTES)},"unknown":true`,
  ),
  'checkpoints-string': checkpoints(
    '8 MiB checkpoints of one string',
    16,
    () => `"checkpoint":"${'x'.repeat(CHECKPOINT_BYTES)}"`,
  ),
  'pause-keys': {
    title: 'Pauses of 99,000 distinct keys, 4 at a time, and their inbox',
    async run(load) {
      const pause = Buffer.from(
        `{"kind":"approval","tool_calls":[{"id":"c1","name":"n","params":${distinctKeys(0, 99_000)}}]}`,
      );
      const leavePaused = async () => {
        const { json } = await load.call('start', 'worker', 'POST', '/runs', {
          agent_name: 'busy',
          owner_id: 'alice',
        });
        await load.call('pause', 'worker', 'POST', `/runs/${json.run_id}/pauses`, pause);
      };
      await Promise.all(times(5, leavePaused));
      load.durationMs += now() - load.from;
      await load.lanes(5, (lane) =>
        lane > 0 ? lifecycle(load, pause) : load.call('inbox', 'owner', 'GET', '/pending'),
      );
    },
  },
  'append-objects': appends('8 MiB appends of `[{},…]`', () =>
    times(8, () => `{"result":${emptyObjects(MIB - SLACK_BYTES)}}`),
  ),
  // The next two are just inside the limits on a request's values, and need two events to stay under 1 MiB each.
  'append-keys': appends('Appends of 199,000 distinct keys', () =>
    times(2, (half) => `{"result":${distinctKeys(half * 99_500, 99_500)}}`),
  ),
  'append-numbers': appends('Appends of 990,000 numbers', () =>
    times(2, () => `{"result":${listOf('7', 495_000)}}`),
  ),
};
