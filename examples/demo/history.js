// Gives the demo's new database 30 days of finished runs, which are written through the library like any others and then
// moved into the past. It is loaded with `node --import` ahead of the service, so that they start PGlite and Nest only once.
import 'reflect-metadata';
import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { NestFactory } from '@nestjs/core';
import { RunfeedModule, RunStore, UNSCOPED } from 'runfeed';
import { Database } from '../../dist/src/database/database.js';
import { backdate } from './backdate.js';
import { planHistory } from './history-plan.js';

/** A little over the second that a planned pause or queued run is given to lapse. */
const LAPSE_MS = 1_050;

const dataDir = process.env.RUNFEED_DATA_DIR;
// No real record may ever be backdated, so there must be none.
if (!dataDir || readdirSync(dataDir).length > 0) {
  console.error('The demo adds its history only to an empty folder.');
  process.exit(1);
}

// The application is never initialised, so no sweep sees a run before it has been moved.
const app = await NestFactory.create(RunfeedModule.forRoot({ dataDir }), { logger: ['error'] });
const store = app.get(RunStore);
const marks = [];
// All runs take each step together, so that they share a few large statements.
for (let writers = planHistory(new Date()).map(write); writers.length > 0;) {
  const results = await Promise.all(writers.map((writer) => writer.next()));
  writers = writers.filter((_, at) => !results[at].done);
}
await backdate(app.get(Database), marks);
await app.close();

/** Takes a run through its steps, one at each call, and marks when each one's first event is to have happened. */
async function* write({ tenant, worker, steps }) {
  let [runId, claimId, pause] = [];
  let index = 0;
  const actions = {
    async start(request, options) {
      const { run, claim_id } = await store.createRun(tenant, request, options);
      [runId, claimId] = [run.run_id, claim_id];
    },
    append: (request, options) => store.append(tenant, runId, request, options),
    pause: async (request, options) => (pause = await store.pause(tenant, runId, request, options)),
    decide: (request, options) =>
      store.submitApproval(tenant, runId, { ...request, expected_pause_id: pause.pause_id }, options),
    claim: async (request, options) =>
      (claimId = (await store.claim(tenant, runId, request, options)).claim_id),
    cancel: (request, options) => store.cancel(tenant, runId, request, options),
    finish: (request, options) => store.finish(tenant, runId, request, options),
    async lapse() {
      while (await store.sweep(UNSCOPED, pause ? 'expire pauses' : 'end unstarted runs'));
    },
  };
  for (const { at, action, request, actor = worker } of steps) {
    const dueAt = action === 'lapse' ? Date.now() + LAPSE_MS : 0;
    while (Date.now() < dueAt) yield sleep(10);
    await actions[action](request, { actor, claimId });
    const deadline = action === 'lapse' ? pause?.expires_at : undefined;
    marks.push({ run_id: runId, index, deadline, planned: new Date(at) });
    index += request?.events?.length ?? 1;
    yield;
  }
}
