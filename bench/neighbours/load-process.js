/** Runs the one load that it is sent, reports, and exits, which closes whatever the load left open. */
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../driver/measure.js';
import { Load, WORK_BOUND_MS } from './load.js';
import { LOADS } from './loads.js';
import { connect } from './site.js';

/** Allows for a load's set-up. */
const MARGIN_MS = 5000;

process.on('disconnect', () => process.exit());
const [{ name, data, ...settings }] = await once(process, 'message');

// Only when it is first needed, as one load leaves the database no connection to give.
let connection;
const query = async (...args) => (await (connection ??= connect(settings.databaseUrl))).query(...args);

const load = new Load(settings, query);
const tooLong = sleep(Math.max(WORK_BOUND_MS, settings.durationMs) + MARGIN_MS, 'cut short');
const cut = await Promise.race([LOADS[name].run(load, data).then(() => []), tooLong]);
const got = [...load.tally.phrases(), ...load.notes].concat(cut);
process.send({ from: load.from, to: now(), got, misses: load.misses }, () => process.exit());
