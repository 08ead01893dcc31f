/** How fast deadlines that fall together are cleared, and what they do to another tenant's. */
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../driver/measure.js';
import { figure, verdict } from '../report.js';
import { TENANT } from '../wide/people.js';
import { DEADLINES, multiplyRun } from './seed.js';
import { poll, withSite } from './site.js';

/** Time to move the deadlines in. It also lets the service be up for longer than a lease, as it must to end one. */
const LEAD_MS = 2500;
const NEIGHBOUR_AFTER_MS = 100;
const MOST_LATE_MS = 2000;
const BOUND_MS = 120_000;

export const DEADLINE_COLUMNS = [
  'Due together',
  'Cleared',
  'In, s',
  'A second',
  "The neighbour's was late by, s",
  `Under ${MOST_LATE_MS / 1000} s`,
];

export const DEADLINE_LEGEND = `Times count from the deadline, and so include the wait for the next sweep. The neighbour's falls ${NEIGHBOUR_AFTER_MS} ms after the others.`;

export async function storeDeadlines(site, kind, count) {
  await multiplyRun(site, await DEADLINES[kind].create(site.door), count);
}

/** Moves each tenant's deadlines to its offset from one moment, and waits for that moment. */
export async function fallDue({ query }, kind, offsetsMs) {
  const due = Date.now() + LEAD_MS;
  for (const [tenant, offsetMs] of Object.entries(offsetsMs)) {
    await query(DEADLINES[kind].move, [tenant, new Date(due + offsetMs)]);
  }
  if (Date.now() > due) throw new Error('The deadlines came before they were all stored.');
  await sleep(due - Date.now());
}

export async function countWaiting({ query }, kind, tenant) {
  const text = 'SELECT count(*)::integer FROM runfeed.runs WHERE tenant = $1 AND status = $2';
  return (await query(text, [tenant, DEADLINES[kind].waiting]))[0].count;
}

/** The cells after the first under `DEADLINE_COLUMNS`. */
export function measureDeadlines(cluster, kind, options) {
  return withSite(cluster, options, async (site) => {
    const count = options.sized(10_000);
    await storeDeadlines(site, kind, count);
    await DEADLINES[kind].create({ worker: site.door.neighbour });
    await fallDue(site, kind, { [TENANT]: 0, neighbour: NEIGHBOUR_AFTER_MS });
    const due = now();

    async function clearing(tenant) {
      let left;
      const isOver = async () =>
        (left = await countWaiting(site, kind, tenant)) === 0 || !site.server.isRunning;
      await poll(isOver, due + BOUND_MS);
      return { left, ms: now() - due };
    }
    const [theirs, neighbours] = await Promise.all([clearing(TENANT), clearing('neighbour')]);
    const lateMs = neighbours.ms - NEIGHBOUR_AFTER_MS;
    return [
      (count - theirs.left).toLocaleString('en-US') + (site.server.isRunning ? '' : ', and the server died'),
      figure(theirs.ms / 1000),
      figure(((count - theirs.left) * 1000) / theirs.ms),
      (neighbours.left > 0 ? 'over ' : '') + figure(lateMs / 1000),
      verdict(neighbours.left === 0 && lateMs < MOST_LATE_MS),
    ];
  });
}
