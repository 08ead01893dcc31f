import { resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { startCluster } from '../tools/postgres-cluster.js';
import { adapters } from './adapters/adapters.js';
import { compare, TARGETS, WORKLOADS } from './compare/compare.js';
import { neighbours, ROW_NAMES } from './neighbours/neighbours.js';
import { describeMachine } from './report.js';
import { audit } from './wide/audit.js';
import { scale } from './wide/scale.js';
import { stats } from './wide/stats.js';
import { upgrade } from './wide/upgrade.js';

function numberIn(least, most, parse = Number) {
  return (text) => {
    if (parse(text) >= least && parse(text) <= most) return parse(text);
    throw new InvalidArgumentError(`Give a number from ${least} to ${most}.`);
  };
}

/** The arguments of an option that picks some of `choices`, and by default all. */
function someOf(flags, choices) {
  const parse = (text) => {
    if (text.split(',').every((name) => choices.includes(name))) return text.split(',');
    throw new InvalidArgumentError(`Choose from ${choices.join(', ')}.`);
  };
  return [`${flags} <names>`, 'separated by commas', parse, choices];
}

const program = new Command('npm run bench --');

function command(name, description, durationS, job) {
  return program
    .command(name, { isDefault: name === 'compare' })
    .description(description)
    .option('-r, --rounds <count>', 'rounds to take the median of', numberIn(1, 25, parseInt), 3)
    .option('-d, --duration <seconds>', 'length of a round', numberIn(0.01, 20), durationS)
    .action(async (options) => {
      const cluster = await startCluster();
      const machine = await describeMachine(cluster);
      await cluster.stop();
      await job({ ...options, durationMs: options.duration * 1000 });
      console.log(`\n${machine}`);
    });
}

command('compare', 'Runfeed beside its peers', 2, compare)
  .option(...someOf('-w, --workloads', Object.keys(WORKLOADS)))
  .option(...someOf('-t, --targets', Object.keys(TARGETS)))
  .option(
    '--nchan-workers <count>',
    'by default one event loop, as the others have',
    numberIn(1, 16, parseInt),
    1,
  )
  .option('--cpu-prof', "profile Runfeed's last round of each workload, which slows that round");

// This imports the build, which `compare` does not need for the peers alone.
command('wide', 'every other feature at two sizes, and noisy neighbours', 0.05, async (options) =>
  (await import('./wide/wide.js')).wide(options),
)
  .option(
    '-f, --filter <pattern>',
    'only the features whose name matches',
    (text) => new RegExp(text, 'i'),
    /./,
  )
  .option(...someOf('--databases', ['postgres', 'embedded']))
  .option(...someOf('--doors', ['http', 'client', 'library']));

command('adapters', 'what recording costs for each token, against each bare framework', 0, adapters);

const storedRuns = (most) => ['--runs <count>', 'how many', numberIn(10_000, most, parseInt), 1_000_000];

command('scale', 'list pages with many runs stored, against 10,000', 0.5, scale).option(
  ...storedRuns(10_000_000),
);

command('stats', 'statistics of 30 days, against a page of the run list', 1, stats).option(
  ...storedRuns(5_000_000),
);

command('audit', "the audit trail's pages against 10,000 runs, and an export's memory", 0.1, audit).option(
  ...storedRuns(10_000_000),
);

command('upgrade', 'the migrations, once, on a database of version 0.1.0', 0, upgrade).option(
  ...storedRuns(10_000_000),
);

command('neighbours', "what one tenant's load costs another; only growth takes rounds", 4, neighbours)
  .option(...someOf('-w, --workloads', ROW_NAMES))
  .option('--main <path>', "another build's dist/src/main.js, to measure instead", (path) => resolve(path))
  .option(
    '--shrink <factor>',
    'store this many times less, to try the harness',
    numberIn(1, 100, parseInt),
    1,
  );

// Exit handlers stop the servers and remove their files.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
try {
  await program.parseAsync();
  // A load may have left a socket open.
  process.exit();
} catch (error) {
  console.error(error.cause?.stack ?? '', `\n${error.message}`);
  process.exit(1);
}
