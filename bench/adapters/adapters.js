/** What recording costs an agent: the same scripted tokens through each framework, bare and under its adapter. */
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { startCluster } from '../../tools/postgres-cluster.js';
import { median } from '../driver/measure.js';
import { figure, printTable } from '../report.js';
import { startRunfeed } from '../targets/runfeed-server.js';
import { PEOPLE } from '../wide/people.js';

const pathOf = (file) => fileURLToPath(new URL(file, import.meta.url));

const FRAMEWORKS = {
  'AI SDK 6': { driver: 'ai-sdk', flags: ['--import', pathOf('../../test/adapters/drivers/ai-sdk-as-6.js')] },
  'AI SDK 7': { driver: 'ai-sdk' },
  LangGraph: { driver: 'langgraph' },
  'OpenAI Agents': { driver: 'openai-agents' },
};
const SHAPES = [
  { runs: 1, tokens: 5_000 },
  { runs: 50, tokens: 200 },
];

export async function adapters({ rounds }) {
  const cluster = await startCluster();
  const { servers, issueKey } = await startRunfeed({ databaseUrl: cluster.url });
  const env = { RUNFEED_URL: servers[0].url, RUNFEED_KEY: await issueKey(PEOPLE.worker) };
  const rows = [];
  for (const [name, { driver, flags = [] }] of Object.entries(FRAMEWORKS)) {
    for (const shape of SHAPES) {
      const args = [
        '--expose-gc',
        ...flags,
        pathOf('worker.js'),
        JSON.stringify({ driver, rounds, ...shape }),
      ];
      const { stdout } = await promisify(execFile)(process.execPath, args, { env });
      const [bare, recorded] = JSON.parse(stdout).map(median);
      rows.push([name, `${shape.runs} x ${shape.tokens}`, ...[bare, recorded, recorded - bare].map(figure)]);
    }
  }
  printTable(['Framework', 'Runs x tokens', 'Bare, µs a token', 'Recorded', 'Cost'], rows);
  await servers[0].stop();
  await cluster.stop();
}
