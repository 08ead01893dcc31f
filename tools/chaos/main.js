/** Breaks a busy pair of instances and their workers, then audits what everyone was told. See docs/performance.md. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, InvalidArgumentError } from 'commander';
import { cancelFamily, followAll, followRun, raceToAnswer, readLog, startRun, work } from './actors.js';
import { audit } from './audit.js';
import { between, Caller } from './caller.js';
import { startFleet } from './fleet.js';
import { startMirrors } from './mirrors.js';
import { auditOverviews, readOverviews } from './overviews.js';
import { auditQueued, isAskedAgain, ofType } from './queue-audit.js';
import { startQueue } from './queue.js';
import { auditQuorum, startQuorums } from './quorums.js';
import { startWebhooks } from './webhooks.js';

const WORKERS = 20;
const DASHBOARDS = 10;
const CALM_MS = [1_000, 2_000];
/** How long everyone has to finish once the faults stop. */
const SETTLE_MS = 60_000;
const VIOLATIONS = {
  lost: 'acknowledged or delivered events lost',
  undelivered: 'events that a follower missed',
  repeated: 'events repeated',
  outOfOrder: 'events out of order',
  twoOutcomes: 'pauses with two outcomes',
  unfenced: 'writes stored under a lost claim',
};
const QUEUED_VIOLATIONS = {
  unended: 'queued runs that did not end',
  wrongResult: 'results that were missed or differ from the log',
  repeatedEffect: 'side effects repeated without a new approval',
  unapproved: 'side effects that were not approved',
  hiddenDoubt: 'calls in doubt that were hidden',
  fencedWrite: 'writes stored from a fenced worker process',
  wrongAttempt: 'runs whose attempt differs from the log',
  wrongUsage: 'runs whose usage differs from the log',
};
const QUORUM_VIOLATIONS = {
  closedAlone: "two-person approvals that closed on one person's answers",
  miscounted: 'two-person approvals whose answers were lost or counted twice',
};
const MIRROR_VIOLATIONS = {
  wrong: "runs on which a follower's copy differs from its list",
  leaked: 'runs named to someone who never reached them',
};
const OVERVIEW_VIOLATIONS = {
  wrongFigures: 'groups of the statistics that differ from their runs',
  wrongEntries: 'entries of the audit trail that are missing, repeated or differ from the log',
};

function upTo(most) {
  return (text) => {
    if (!/^[1-9]\d*$/.test(text) || Number(text) > most) throw new InvalidArgumentError(`Give 1 to ${most}.`);
    return Number(text);
  };
}

const { seconds, followers } = new Command('npm run chaos --')
  .option('--seconds <n>', 'how long faults go on; each happens at least once', upTo(3_600), 110)
  .option('--followers <n>', 'followers of single runs', upTo(5_000), 1_000)
  .parse()
  .opts();

const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const tally = (labels, audits) =>
  Object.entries(labels).map(([kind, label]) => [sum(audits.map((each) => each[kind])), label]);
const show = (count, label) => console.log(`${count.toLocaleString('en').padStart(11)}  ${label}`);

const surprises = [];
const report = (problem) => void surprises.push(problem.message ?? problem);
const counts = { retries: 0, reconnects: 0 };
const runs = new Map();
const cancelled = [];
let faultsAreOver = false;
let workIsOver = false;

// Exiting, unlike dying of the signal, stops the instances and removes the cluster.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
setTimeout(
  () => {
    console.error('The chaos run is stuck.', surprises);
    process.exit(1);
  },
  seconds * 1000 + 4 * SETTLE_MS,
);

const fleet = await startFleet({ followers, report });
const root = new Caller(fleet.urls, fleet.rootKey, counts);

async function callerFor(subject, scopes, groups = ['staff']) {
  const { body } = await root.call('POST', '/keys', {
    subject,
    scopes,
    groups,
    tenant_id: 'chaos',
  });
  return new Caller(fleet.urls, body.key, counts);
}
const worker = await callerFor('worker', ['runs:write']);
const reader = await callerFor('reader', ['runs:read']);
const parent = await callerFor('parent', ['runs:read', 'runs:write', 'runs:respond'], []);
const approvers = [await callerFor('yes', ['runs:approve']), await callerFor('no', ['runs:approve'])];
const queue = await startQueue({ urls: fleet.urls, callerFor, report });
const quorums = await startQuorums({ callerFor });
const shuffling = await startMirrors({ callerFor, report });
const webhooks = await startWebhooks({ callerFor, report });

/** One run after another, each with this worker's share of the followers. */
async function keepWorking(place) {
  const audience = Math.ceil((followers - place) / WORKERS);
  while (!faultsAreOver) {
    const run = await startRun(worker);
    runs.set(run.id, run);
    await Promise.all([
      work(worker, run, () => faultsAreOver),
      ...times(audience, () => followRun(reader, run)),
    ]);
  }
}

async function keepCancelling() {
  while (!faultsAreOver) cancelled.push(...(await cancelFamily(parent)));
}

async function keepAnswering() {
  const races = new Map();
  while (!workIsOver) {
    for (const { run, pause } of (await reader.call('GET', '/pending')).body.items) {
      if (!races.has(pause.pause_id))
        races.set(
          pause.pause_id,
          raceToAnswer(approvers, runs.get(run.run_id), pause.pause_id).catch(report),
        );
    }
    await sleep(100);
  }
  await Promise.all(races.values());
}

async function breakThings() {
  const faults = Object.entries(fleet.faults).map(([name, inject]) => ({ name, inject, count: 0 }));
  const startedAt = performance.now();
  const elapsedS = () => (performance.now() - startedAt) / 1000;
  for (let turn = 0; turn < faults.length || elapsedS() < seconds; turn++) {
    const fault = faults[turn % faults.length];
    await sleep(between(...CALM_MS));
    console.error(`${elapsedS().toFixed(0).padStart(4)} s  ${fault.name}`);
    await fault.inject(fleet.instances[turn % 2]);
    fault.count++;
  }
  return faults;
}

async function settle(working, answering, dashboards) {
  await working;
  workIsOver = true;
  await answering;
  const hasHeardEnd = (heard, run) => heard.get(run.id)?.includes(run.acknowledged.at(-1)[0]);
  while (!dashboards.every((heard) => [...runs.values()].every((run) => hasHeardEnd(heard, run))))
    await sleep(100);
  return true;
}

const dashboards = await Promise.all(times(DASHBOARDS, () => followAll(reader, report)));
const breaking = breakThings();
const working = Promise.all(
  [
    ...times(WORKERS, keepWorking),
    keepCancelling(),
    ...times(2, () => quorums.work(() => faultsAreOver)),
    shuffling.work(() => faultsAreOver),
    queue.work(seconds, breaking),
  ].map((actor) => actor.catch(report)),
);
const answering = keepAnswering().catch(report);
const faults = await breaking;
faultsAreOver = true;
if (!(await Promise.race([settle(working, answering, dashboards), sleep(SETTLE_MS)])))
  report(`Not everyone had finished ${SETTLE_MS / 1000} s after the last fault.`);

const records = [...runs.values()];
const audits = [];
const logs = [];
for (const run of records) {
  run.readings.push(
    ...dashboards.map((heard) => ({ indexes: heard.get(run.id) ?? [], lifecycleOnly: true })),
  );
  const log = await readLog(reader, run.id);
  logs.push([run.id, log]);
  audits.push(audit(run, log));
}
let survivors = 0;
for (const runId of cancelled) {
  if ((await parent.call('GET', `/runs/${runId}`)).body.status !== 'cancelled') survivors++;
  logs.push([runId, await readLog(parent, runId)]);
}
const queued = await queue.stop();
const raced = await quorums.read();
logs.push(...queued.map(({ run, log }) => [run.run_id, log]), ...raced.map(({ runId, log }) => [runId, log]));
const missedByWebhooks = await webhooks.countMissed(logs, SETTLE_MS);
const mirrored = await shuffling.audit(SETTLE_MS);
const overseer = await callerFor('overseer', ['runs:read', 'runs:all'], []);
for (const runId of shuffling.kept) logs.push([runId, await readLog(overseer, runId)]);
const overviews = await readOverviews(overseer, logs);
await fleet.stop();

const pauses = sum(records.map((run) => new Map(run.outcomes).size));
if (pauses === 0) report('No pause was answered, so the run proves too little.');
if (raced.length === 0) report('No two-person approval was raced, so the run proves too little.');
const ofMirrors = (frame) => sum(shuffling.mirrors.map((mirror) => mirror[frame]));
if (ofMirrors('removed') === 0) report('No run was removed from a follower, so the run proves too little.');
const ofReceivers = (count) => sum(webhooks.receivers.map(count));
if (ofReceivers(({ failures }) => failures) === 0)
  report('No delivery failed, so the run proves too little.');
for (const { name, count } of queue.faults) if (count === 0) report(`This never happened: ${name}.`);
const queuedEvents = queued.flatMap(({ log }) => log);
const violations = [
  ...tally(VIOLATIONS, audits),
  [survivors, 'descendants that outlived a cancel'],
  ...tally(QUEUED_VIOLATIONS, queued.map(auditQueued)),
  ...tally(QUORUM_VIOLATIONS, raced.map(auditQuorum)),
  ...tally(MIRROR_VIOLATIONS, [mirrored]),
  ...tally(OVERVIEW_VIOLATIONS, [auditOverviews(overviews)]),
  [missedByWebhooks, 'events that a webhook never delivered'],
];

console.log(
  `\n${WORKERS} workers, 2 approvers, ${followers} followers of runs and ${DASHBOARDS} of all runs\n`,
);
for (const { name, count } of [...faults, ...queue.faults]) show(count, name);
console.log();
show(records.length, 'runs');
show(sum(records.map((run) => run.acknowledged.length)), 'events acknowledged');
show(pauses, 'pauses, each answered both ways at once');
show(cancelled.length, 'runs in families that were cancelled as they grew');
show(sum(records.flatMap((run) => run.readings.map(({ indexes }) => indexes.length))), 'events delivered');
show(queued.length, 'runs that a service queued and waited for');
show(
  queued.filter(({ run }) => run.failure_reason === 'worker_lost').length,
  'of those that used up their attempts',
);
show(ofType(queuedEvents, 'run.requeued').length, 'times that one was queued again after a lost lease');
show(ofType(queuedEvents, 'run.released').length, 'times that one was released');
show(sum(queued.map(({ effects }) => effects.length)), 'side effects of approved calls');
show(
  ofType(queuedEvents, 'run.paused').filter(isAskedAgain).length,
  'approvals asked again for calls in doubt',
);
show(raced.length, 'two-person approvals, each raced by three people with five keys');
show(ofMirrors('changed'), 'changes of access or labels delivered');
show(ofMirrors('removed'), 'removals delivered');
show(
  ofReceivers(({ accepted }) => accepted.size),
  'events that two webhooks delivered',
);
show(
  ofReceivers(({ failures }) => failures),
  'attempts that their receiver failed',
);
show(
  ofReceivers(({ repeats }) => repeats),
  'deliveries that came again, as they may',
);
show(overviews.stats.total.runs, 'runs in the statistics');
show(overviews.entries.length, 'pauses in the audit trail');
show(counts.retries, 'requests repeated');
show(counts.reconnects, 'attempts to reconnect a feed');
console.log();
for (const [count, label] of violations) show(count, label);
show(surprises.length, 'unexpected answers, crashes or logged errors');
for (const surprise of surprises.slice(0, 10)) console.log(surprise);
process.exit(surprises.length > 0 || violations.some(([count]) => count > 0) ? 1 : 0);
