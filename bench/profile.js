import fs from 'node:fs';
import { progress } from './report.js';

const TOP_FUNCTIONS = 20;

function printBusiest({ nodes }) {
  const hits = new Map();
  for (const { callFrame, hitCount = 0 } of nodes) {
    const file = callFrame.url.replace(/.*\/(node_modules|dist)\//, '');
    const name = `${callFrame.functionName || '(anonymous)'} ${file && `${file}:${callFrame.lineNumber + 1}`}`;
    hits.set(name, (hits.get(name) ?? 0) + hitCount);
  }
  const total = [...hits.values()].reduce((sum, count) => sum + count);
  for (const [name, count] of [...hits].sort((a, b) => b[1] - a[1]).slice(0, TOP_FUNCTIONS)) {
    progress(`${((100 * count) / total).toFixed(1).padStart(7)}%  ${name}`);
  }
}

/** Runs `job` while profiling each server, then writes the profiles and prints the busiest functions. */
export async function profiled(name, servers, job) {
  for (const server of servers) {
    await server.inspect('Profiler.enable');
    await server.inspect('Profiler.start');
  }
  const result = await job();
  for (const [index, server] of servers.entries()) {
    const { profile } = await server.inspect('Profiler.stop');
    const file = `runfeed-${name}${index > 0 ? `-${index + 1}` : ''}.cpuprofile`;
    fs.writeFileSync(file, JSON.stringify(profile));
    progress(`Wrote ${file}. Self time:`);
    printBusiest(profile);
  }
  return result;
}
