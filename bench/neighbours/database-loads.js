/** Ordinary calls that compete for the database, or that meet it in a bad state. */
import { setTimeout as sleep } from 'node:timers/promises';
import { startRelay } from '../../tools/tcp-relay.js';
import { deltaEvent } from '../driver/events.js';
import { now } from '../driver/measure.js';
import { startSlowLink } from '../targets/slow-link.js';
import { approval, times } from '../wide/fixtures.js';
import { lifecycle } from './body-loads.js';
import { connect } from './site.js';

const TOKEN_EVERY_MS = 20;
const ROUND_TRIP_MS = 20;
const CONNECTIONS = { max: 12, server: 6 };
/** Long enough for the statement timeout to pass twice. */
const LOCK_MS = 14_000;
const CANCEL_REQUEST_CODE = 80877102;

const isCancelRequest = (bytes) => bytes.length === 16 && bytes.readInt32BE(4) === CANCEL_REQUEST_CODE;

const lifecycles = (workers) => (load) => load.lanes(workers, () => lifecycle(load, approval()));

export const DATABASE_LOADS = {
  lifecycles: { title: '64 lifecycle workers', run: lifecycles(64) },

  snapshot: {
    title: 'A snapshot held open under 100 streaming runs',
    prepare: ({ door }) => Promise.all(times(100, () => door.worker.createRun({ agent_name: 'streamer' }))),
    async run(load, runs) {
      const events = [deltaEvent('token')];
      const appends = runs.map(({ run_id, claim_id }) => ({ run_id, claim_id, batch: 1, events }));
      await load.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM runfeed.runs');
      load.begin();
      await load.lanes(1, async () => {
        const next = now() + TOKEN_EVERY_MS;
        const { json } = await load.call('request', 'worker', 'POST', '/appends', { appends });
        json?.results?.forEach(({ problem }, index) => {
          load.tally.add('token', problem?.status ?? 'stored');
          if (!problem) appends[index].batch++;
        });
        if (next > now()) await sleep(next - now());
      });
    },
  },

  claims: {
    title: `200 idle workers claim together, ${ROUND_TRIP_MS} ms to the database and back`,
    async route(databaseUrl, defer) {
      const link = await startSlowLink(databaseUrl, ROUND_TRIP_MS / 2);
      defer(link.stop);
      return link.url;
    },
    run: (load) =>
      load.lanes(1, () =>
        Promise.all(
          times(200, () => load.call('claim', 'worker', 'POST', '/claims', { agent_name: 'idle' })),
        ),
      ),
  },

  'max-connections': {
    title: `\`max_connections\` reached while the server holds ${CONNECTIONS.server}, 32 lifecycle workers`,
    settings: { max_connections: CONNECTIONS.max },
    countsConnections: true,
    async route(databaseUrl, defer) {
      // The site has one already.
      for (let held = 1; held < CONNECTIONS.max - CONNECTIONS.server; held++)
        defer((await connect(databaseUrl)).end);
      return databaseUrl;
    },
    run: lifecycles(32),
  },

  'dropped-cancels': {
    title: 'Cancel requests dropped, 20 inbox readers behind a table lock',
    countsConnections: true,
    async route(databaseUrl, defer) {
      const relay = await startRelay(databaseUrl);
      relay.onSend = (bytes) => !isCancelRequest(bytes);
      defer(relay.stop);
      return relay.url;
    },
    async run(load) {
      await load.query('BEGIN; LOCK TABLE runfeed.pauses');
      load.durationMs = Math.max(load.durationMs, LOCK_MS);
      load.begin();
      const unlocked = sleep(load.durationMs).then(() => load.query('ROLLBACK'));
      await Promise.all([unlocked, load.lanes(20, () => load.call('page', 'owner', 'GET', '/pending'))]);
    },
  },
};
