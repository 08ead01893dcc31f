/** What `GET /stats` must answer, worked out plainly from the run list and each run's audit trail. */
import { ANSWER_OUTCOMES, PAUSE_OUTCOMES, RUN_STATUSES, USAGE_FIGURES } from '../../src/wire.js';

export const queryOf = (query) =>
  new URLSearchParams(
    Object.entries(query).flatMap(([name, values = []]) => [values].flat().map((value) => [name, value])),
  ).toString();

async function everyItem(api, path) {
  const items = [];
  for (let cursor = ''; cursor !== null;) {
    const page = await api.ok('GET', path + (cursor && `&cursor=${cursor}`));
    items.push(...page.items);
    cursor = page.next_cursor;
  }
  return items;
}

/** The runs that a caller lists, each with its pauses. `trails` keeps those for the next call. */
export async function listedRuns(api, filters = {}, { auditor = api, trails = new Map() } = {}) {
  const runs = await everyItem(api, `/runs?${queryOf({ ...filters, limit: 1000 })}`);
  for (const { run_id } of runs)
    if (!trails.has(run_id))
      trails.set(run_id, await everyItem(auditor, `/runs/${run_id}/pauses?limit=1000`));
  return runs.map((run) => ({ ...run, pauses: trails.get(run.run_id) }));
}

const clocks = new Map();

/** By `Intl`, which shares no code with the server's arithmetic. */
export function onTheClock(time, timeZone = 'UTC') {
  const options = { year: 'numeric', month: '2-digit', day: '2-digit', hour: '2-digit', hourCycle: 'h23' };
  if (!clocks.has(timeZone))
    clocks.set(timeZone, new Intl.DateTimeFormat('en', { ...options, timeZone, timeZoneName: 'longOffset' }));
  const parts = clocks.get(timeZone).formatToParts(new Date(time));
  const { year, month, day, hour, timeZoneName } = Object.fromEntries(
    parts.map(({ type, value }) => [type, value]),
  );
  const date = `${year}-${month}-${day}`;
  return { day: date, hour: `${date}T${hour}:00:00${timeZoneName.slice(3) || '+00:00'}` };
}

const tally = (names, values) =>
  Object.fromEntries(names.map((name) => [name, values.filter((value) => value === name).length]));

/** In whole trillionths, so that nothing is rounded before the end. */
const exactSum = (values) =>
  Number(`${values.reduce((sum, value) => sum + BigInt(value.toFixed(12).replace('.', '')), 0n)}e-12`);

function figuresOf(runs, usage) {
  const pauses = runs.flatMap((run) => run.pauses);
  const times = pauses
    .filter(({ outcome }) => ANSWER_OUTCOMES.includes(outcome))
    .map((pause) => Math.max(0, Date.parse(pause.answered_at) - Date.parse(pause.created_at)) / 1000)
    .sort((one, other) => one - other);
  const percentile = (percent) => times.find((_, at) => (at + 1) * 100 >= times.length * percent) ?? null;
  return {
    runs: runs.length,
    by_status: tally(
      RUN_STATUSES,
      runs.map(({ status }) => status),
    ),
    ...Object.fromEntries(
      usage.map((figure) => [figure, exactSum(runs.map((run) => run.usage[figure] ?? 0))]),
    ),
    pauses: pauses.length,
    by_outcome: tally(
      PAUSE_OUTCOMES,
      pauses.map(({ outcome }) => outcome),
    ),
    answer_p50_s: percentile(50),
    answer_p95_s: percentile(95),
  };
}

/** `items` and `total`. `from` and `to` are times with their zone, and `usage` the figures that the caller may see. */
export function recount(listed, { from, to, group_by = [], time_zone }, usage = USAGE_FIGURES) {
  const runs = listed
    .filter(
      ({ created_at }) =>
        !(Date.parse(created_at) < Date.parse(from) || Date.parse(created_at) >= Date.parse(to)),
    )
    .sort((one, other) => Date.parse(one.created_at) - Date.parse(other.created_at));
  const total = figuresOf(runs, usage);
  if (group_by.length === 0) return { items: [total], total };

  const fieldsOf = ({ agent_name, created_at }, names) => {
    const fields = { agent_name, ...onTheClock(created_at, time_zone) };
    return JSON.stringify(Object.fromEntries(names.map((name) => [name, fields[name]])));
  };
  const ofTime = group_by.filter((name) => name !== 'agent_name');
  const items = [...Map.groupBy(runs, (run) => fieldsOf(run, ofTime)).values()].flatMap((period) => {
    const byAgent = period.toSorted((one, other) => (one.agent_name < other.agent_name ? -1 : 1));
    const groups = Map.groupBy(byAgent, (run) => fieldsOf(run, group_by));
    return [...groups].map(([fields, group]) => ({ ...JSON.parse(fields), ...figuresOf(group, usage) }));
  });
  return { items, total };
}
