import { EventEmitter, on } from 'node:events';
import { NestFactory } from '@nestjs/core';
import { defaultReach, EventFeed, RunfeedModule, RunStore } from '../../dist/src/index.js';
import { scratchDirectory } from '../targets/server-process.js';
import { forEveryone } from './people.js';

/** `RunStore` and `EventFeed` under the client's method names. `app()` gives the current pair. */
function libraryDoor(app, { tenant_id: tenant, ...who }) {
  const actor = { ...who, tenant };
  const caller = { actor, reach: defaultReach(actor) };
  const inTenant = (method) => (body) => app().store[method](tenant, body, caller);
  const onRun = (method) => (runId, body, options) =>
    app().store[method](tenant, runId, body, { actor, ...options });
  return {
    async createRun(body) {
      const { run, claim_id } = await inTenant('createRun')(body);
      return { ...run, claim_id };
    },
    append: onRun('append'),
    pause: onRun('pause'),
    decide: onRun('submitApproval'),
    claim: onRun('claim'),
    claimNext: inTenant('claimNext'),
    finish: onRun('finish'),
    deleteRun: onRun('eraseRun'),
    getPending: onRun('getPending'),
    getEvents: onRun('getEventViews'),
    listRuns: inTenant('listRuns'),
    listPending: inTenant('listPending'),
    async *follow(runId, query) {
      const following = await app().feed.follow(tenant, runId, query);
      const emitter = new EventEmitter();
      const items = on(emitter, 'item');
      following.items$.subscribe((item) => emitter.emit('item', item));
      try {
        for await (const [item] of items) {
          if (item.type === 'end') return;
          if (item.type === 'event') yield item.data;
        }
      } finally {
        following.close();
      }
    },
  };
}

/** The library inside this process. */
export async function startLibrarySite(databaseUrl) {
  const storage = databaseUrl ? { databaseUrl } : { dataDir: scratchDirectory() };
  let app;
  async function start() {
    const module = RunfeedModule.forRoot({ ...storage, maxFollowers: 1000, maxFollowersPerTenant: 'none' });
    const context = await NestFactory.createApplicationContext(module, { logger: ['error'] });
    app = { context, store: context.get(RunStore), feed: context.get(EventFeed) };
  }
  const halt = () => app.context.close();
  await start();
  const library = await forEveryone((who) => libraryDoor(() => app, who));
  return { doors: { library }, seeder: library, start, halt, stop: halt };
}
