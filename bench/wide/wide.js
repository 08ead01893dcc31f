import { startCluster } from '../../tools/postgres-cluster.js';
import { figure, printTable, progress, ratio } from '../report.js';
import { createDatabase } from '../targets/database.js';
import { CASES } from './cases.js';
import { startLibrarySite } from './library-site.js';
import { FLOOD_COLUMNS, FLOODS, measureFloods } from './neighbours.js';
import { startServerSite } from './server-site.js';
import { timeInTurn } from './timing.js';

const SCALES = [1, 10];
const DOOR_TITLES = { http: 'HTTP', client: 'Client', library: 'Library' };
const HOSTS = [
  { start: startServerSite, doors: ['http', 'client'] },
  { start: startLibrarySite, doors: ['library'] },
];
/** Growth is flagged past this many times the job's own. */
const TOLERANCE = 1.5;

function cell([usual, large], { linear }) {
  const growth = large / usual;
  const text = `${figure(usual)} → ${figure(large)} (${ratio(growth)})`;
  return growth > TOLERANCE * (linear ? SCALES[1] : 1) ? `**${text}**` : text;
}

/** Each size has a database of its own, so that a scan of a whole table shows. Fills `cells[case][door]`. */
async function measureHost(host, cases, newDatabase, cells, options) {
  const doorsOf = (one) =>
    host.doors.filter((door) => options.doors.includes(door) && (one.doors?.includes(door) ?? true));
  const chosen = cases.filter((one) => doorsOf(one).length > 0);
  if (chosen.length === 0) return;
  const sites = await Promise.all(SCALES.map(async () => host.start(await newDatabase())));
  for (const one of chosen) {
    try {
      const jobs = await Promise.all(sites.map((site, index) => one.prepare(site, one.size * SCALES[index])));
      for (const door of doorsOf(one)) {
        const entrants = sites.map((site, index) => [jobs[index], site.doors[door]]);
        cells[one.name][door] = cell(await timeInTurn(one.name, entrants, options), one);
        progress(`${one.name}, ${door}: ${cells[one.name][door]}`);
      }
    } catch (error) {
      progress(`${one.name} failed: ${error.stack}`);
      for (const door of doorsOf(one)) cells[one.name][door] ??= '**failed**';
      process.exitCode = 1;
    }
  }
  for (const site of sites) await site.stop();
}

/** Times the chosen features at two sizes, then the chosen floods, and prints a table of each. */
export async function wide(options) {
  const matching = ({ name }) => options.filter.test(name);
  const [cases, floods] = [CASES.filter(matching), FLOODS.filter(matching)];
  if (cases.length + floods.length === 0) {
    throw new Error(
      `The filter matches none of:\n${[...CASES, ...FLOODS].map(({ name }) => name).join('\n')}`,
    );
  }
  const [caseRows, floodRows] = [[], []];
  for (const database of options.databases) {
    progress(`On ${database}:`);
    const cluster = database === 'postgres' ? await startCluster() : undefined;
    const newDatabase = () => cluster && createDatabase(cluster);
    const cells = Object.fromEntries(cases.map(({ name }) => [name, {}]));
    for (const host of HOSTS) await measureHost(host, cases, newDatabase, cells, options);
    for (const { name, size, unit, linear } of cases) {
      const sizes = `${SCALES.map((scale) => figure(size * scale)).join(' → ')} ${unit}`;
      const timings = options.doors.map((door) => cells[name][door] ?? '');
      caseRows.push([name, database, sizes, `${linear ? SCALES[1] : 1}x`, ...timings]);
    }
    if (floods.length > 0) {
      const rows = await measureFloods(floods, await newDatabase(), options);
      floodRows.push(...rows.map((row, index) => [floods[index].name, database, ...row]));
    }
    await cluster?.stop();
  }
  if (cases.length > 0) {
    const doors = options.doors.map((door) => `${DOOR_TITLES[door]}, ms`);
    printTable(['Feature', 'Database', 'Size', 'Its job grows', ...doors], caseRows);
    console.log(`\nThe median call, one at a time. In bold: growth past ${TOLERANCE} times the job's own.`);
  }
  if (floods.length > 0) printTable(['A tenant at 50 events/s', 'Database', ...FLOOD_COLUMNS], floodRows);
}
