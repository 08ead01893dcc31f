/** One request or one moment that leaves the server a great deal to do. Each lasts until that is done. */
import { newRun } from '../wide/fixtures.js';
import { TENANT } from '../wide/people.js';
import { caller } from './caller.js';
import { countWaiting, fallDue, storeDeadlines } from './deadlines.js';
import { isErased, keyRemovalMs, longRun, multiplyRun, prolificKey } from './seed.js';

const dueTogether = (kind) => ({
  title: `10,000 ${kind} due together`,
  prepare: (site, sized) => storeDeadlines(site, kind, sized(10_000)),
  async run(load) {
    await fallDue(load, kind, { [TENANT]: 0 });
    load.begin();
    await load.finished('cleared', async () => (await countWaiting(load, kind, TENANT)) === 0);
  },
});

export const UPKEEP_LOADS = {
  pauses: dueTogether('pauses'),
  leases: dueTogether('leases'),

  revoke: {
    title: 'Revoking a key that issued 500,000',
    prepare: (site, sized) => prolificKey(site, sized(500_000)),
    async run(load, key) {
      const tryKeys = () =>
        Promise.all(
          key.secrets.map(async (secret) => (await caller(load.port, secret)('GET', '/me')).status),
        );
      // Used first, so that any cache holds them.
      if ((await tryKeys()).some((status) => status !== 200)) throw new Error('The keys never worked.');
      load.begin();
      const { ok } = await load.call('revoke', 'keeper', 'DELETE', `/keys/${key.id}`);
      load.notes.push(`answered after ${load.seconds}`);
      const statuses = await tryKeys();
      load.notes.push(`then the key and one that it issued got ${statuses.join(' and ')}`);
      if (statuses.some((status) => status !== 401)) load.misses.push('not revoked');
      if (ok) await load.finished('removed', async () => (await keyRemovalMs(load, key)) !== undefined);
    },
  },

  erase: {
    title: 'Erasing a run of 1,000,000 events',
    prepare: (site, sized) => longRun(site, sized(1_000_000)),
    async run(load, runId) {
      const { ok } = await load.call('erase', 'owner', 'DELETE', `/runs/${runId}`);
      if (!ok) load.misses.push('refused');
      await load.finished('removed', () => isErased(load, runId));
    },
  },

  cancel: {
    title: 'Cancelling a run with 10,000 children',
    async prepare(site, sized) {
      const parent = await newRun(site.door);
      await multiplyRun(site, await newRun(site.door, { parent_run_id: parent }), sized(10_000));
      return parent;
    },
    async run(load, parent) {
      const untold = `SELECT FROM runfeed.runs WHERE parent_run_id = $1 AND status = 'running' AND NOT cancel_requested LIMIT 1`;
      const { ok } = await load.call('cancel', 'responder', 'POST', `/runs/${parent}/cancel`, {});
      if (!ok) load.misses.push('refused');
      await load.finished(
        'passed to every child',
        async () => (await load.query(untold, [parent])).length === 0,
      );
    },
  },
};
