/** Whether one tenant can stop an instance or hold up another, in three tables. */
import { startCluster } from '../../tools/postgres-cluster.js';
import { figure, printTable, progress } from '../report.js';
import { DEADLINE_COLUMNS, DEADLINE_LEGEND, measureDeadlines } from './deadlines.js';
import { GROWTH_COLUMNS, GROWTHS, measureGrowth } from './growth.js';
import { HARM_COLUMNS, HARM_LEGEND, measureHarm } from './harm.js';
import { LOADS } from './loads.js';
import { DEADLINES } from './seed.js';

/** `measure(cluster, name, options)` gives the rows for one of the `names`. A table's own name picks them all. */
const TABLES = {
  loads: {
    columns: HARM_COLUMNS,
    legend: HARM_LEGEND,
    names: Object.keys(LOADS),
    measure: async (cluster, name, options) => [
      [LOADS[name].title, ...(await measureHarm(cluster, name, options))],
    ],
  },
  deadlines: {
    columns: DEADLINE_COLUMNS,
    legend: DEADLINE_LEGEND,
    names: Object.keys(DEADLINES).map((kind) => `due-${kind}`),
    async measure(cluster, name, options) {
      const kind = name.replace('due-', '');
      return [
        [`${figure(options.sized(10_000))} ${kind}`, ...(await measureDeadlines(cluster, kind, options))],
      ];
    },
  },
  growth: { columns: GROWTH_COLUMNS, names: Object.keys(GROWTHS), measure: measureGrowth },
};

export const ROW_NAMES = Object.entries(TABLES).flatMap(([table, { names }]) => [table, ...names]);

export async function neighbours({ workloads, shrink, ...settings }) {
  const options = { ...settings, sized: (count) => Math.ceil(count / shrink) };
  const cluster = await startCluster();
  for (const [table, { columns, legend, names, measure }] of Object.entries(TABLES)) {
    const rows = [];
    for (const name of names.filter((one) => workloads.includes(table) || workloads.includes(one))) {
      if (options.main && name === 'grow-resume') {
        progress(`${name} is left out: it runs this checkout's library, whatever --main says.`);
        continue;
      }
      const measured = await measure(cluster, name, options).catch((error) => {
        progress(`${name} failed: ${error.stack}`);
        process.exitCode = 1;
        return [[name, ...columns.slice(2).map(() => ''), '**not measured**']];
      });
      for (const row of measured) progress(`${name}: ${row.slice(1).join(' | ')}`);
      rows.push(...measured);
    }
    if (rows.length === 0) continue;
    printTable(columns, rows);
    if (legend) console.log(`\n${legend}`);
  }
  if (shrink > 1) console.log(`\nWhat was stored is ${shrink} times less than the loads' titles say.`);
  await cluster.stop();
}
