/** Prints the microseconds for each token of each round, bare and recorded. A recorded run counts from its start to its stored end. */
import assert from 'node:assert/strict';
import { devNull } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { AgentWorker, RunfeedClient } from '../../dist/src/client/index.js';
import { Stage } from '../../test/adapters/stage.js';

const { driver: name, rounds, runs, tokens } = JSON.parse(process.argv[2]);
const driver = await import(`../../test/adapters/drivers/${name}.js`);
const text = Array.from({ length: tokens }, (_, at) => `w${at % 1_000} `);
const stage = new Stage({ turns: [{ text }], saver: 'memory' }, devNull);
// A real model's tokens come through the event loop. Without that, bare runs that start together never return to it, which
// makes them over twice as slow, while recorded ones start one by one as the server answers.
stage.pace = setImmediate;
const client = new RunfeedClient({ url: process.env.RUNFEED_URL, token: process.env.RUNFEED_KEY });
const [worker, handler] = [new AgentWorker(client, { agent_name: 'bench' }), driver.handler(stage)];
const bareStream = driver.bareStream(stage);
const recordedIds = [];

async function bare() {
  let streamed = '';
  await bareStream('Go', (piece) => void (streamed += piece));
  assert.equal(streamed, text.join(''));
}

async function recorded() {
  const run = await worker.start({ input: 'Go' });
  recordedIds.push(run.id);
  await run.execute(handler);
}

async function time(play) {
  // Or one side would collect the other's garbage.
  globalThis.gc();
  const began = performance.now();
  await Promise.all(Array.from({ length: runs }, play));
  return ((performance.now() - began) * 1_000) / (runs * tokens);
}

const WARM_UP_ROUNDS = 2;
const times = [[], []];
const sides = [...[bare, recorded].entries()];
for (let round = 0; round < WARM_UP_ROUNDS + rounds; round++)
  for (const [at, play] of sides.reverse()) times[at].push(await time(play));
for (const id of recordedIds) assert.ok((await client.getRun(id)).last_sequence_index > tokens);
console.log(JSON.stringify(times.map((each) => each.slice(WARM_UP_ROUNDS))));
