import os from 'node:os';
import { sql } from './targets/database.js';

const numbers = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });

export const figure = (value) => (value === undefined ? '' : numbers.format(value));
export const ratio = (value) => `${value.toFixed(2)}x`;
export const verdict = (met) => (met ? 'met' : '**missed**');

/** Progress goes to stderr, so that stdout is only the Markdown. */
export const progress = (line) => console.error(line);

export function printTable(head, rows) {
  const widths = head.map((_, column) => Math.max(3, ...[head, ...rows].map((row) => row[column].length)));
  const line = (row) => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`;
  console.log(`\n${[head, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n')}`);
}

export async function describeMachine(cluster) {
  const { rows } = await sql(
    cluster.url,
    `SELECT split_part(current_setting('server_version'), ' ', 1) AS version, current_setting('fsync') AS fsync`,
  );
  return (
    `${os.availableParallelism()} cores (${os.cpus()[0].model}) and ${Math.round(os.totalmem() / 2 ** 30)} GiB, ` +
    `shared by server, database and driver; ${os.type()} ${os.arch()}; Node ${process.versions.node}; ` +
    `PostgreSQL ${rows[0].version} with its default settings, fsync ${rows[0].fsync}.`
  );
}
