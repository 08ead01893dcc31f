/**
 * Each load by its name on the command line.
 *
 * - `prepare(site, sized)` stores what it needs, and gives plain data. `sized(count)` applies `--shrink`.
 * - `run(load, data)` is the load itself, in another process.
 * - `settings` give it a cluster of its own, and `route` goes between the server and the database.
 * - `countsConnections` adds the peak of the server's connections to its row.
 */
import { BODY_LOADS } from './body-loads.js';
import { DATABASE_LOADS } from './database-loads.js';
import { READ_LOADS } from './read-loads.js';
import { UPKEEP_LOADS } from './upkeep-loads.js';

export const LOADS = { ...BODY_LOADS, ...READ_LOADS, ...UPKEEP_LOADS, ...DATABASE_LOADS };
