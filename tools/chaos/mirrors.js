/** Runs that are shared, handed on, labelled and erased, and followers of `GET /live` who each keep a copy of their list. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { between } from './caller.js';

const PEOPLE = ['maya', 'omar', 'lena'];

const pick = (choices) => choices[between(0, choices.length - 1)];
const accessOf = ({ owner_id, shared_with, labels }) => JSON.stringify([owner_id, shared_with, labels]);

/** Resolves once the feed is open. */
function openMirror(subject, caller, report) {
  const mirror = { subject, caller, runs: new Map(), named: new Set(), changed: 0, removed: 0 };
  return new Promise((resolve) => {
    function onFrame({ event, data }) {
      if (event === 'ready') return resolve(mirror);
      const { run } = JSON.parse(data);
      mirror.named.add(run.run_id);
      if (event) mirror[event]++;
      if (event === 'removed') mirror.runs.delete(run.run_id);
      else mirror.runs.set(run.run_id, accessOf(run));
    }
    caller.follow('/live', onFrame).catch(report);
  });
}

/** How many runs a mirror has wrong: missing, stale or left over. */
async function countWrong({ caller, runs }) {
  const listed = new Map();
  for (let cursor = ''; cursor !== null;) {
    const { body } = await caller.call('GET', `/runs?limit=1000${cursor && `&cursor=${cursor}`}`);
    for (const run of body.items) listed.set(run.run_id, accessOf(run));
    cursor = body.next_cursor;
  }
  return [...new Set([...listed.keys(), ...runs.keys()])].filter((id) => listed.get(id) !== runs.get(id))
    .length;
}

export async function startMirrors({ callerFor, report }) {
  const keeper = await callerFor('keeper', ['runs:write', 'runs:erase'], []);
  const mirrors = [];
  for (const subject of PEOPLE)
    mirrors.push(await openMirror(subject, await callerFor(subject, ['runs:read'], []), report));
  /** `subject run_id` for each run that a person was ever given. */
  const given = new Set();
  /** The runs that were not erased. */
  const kept = [];

  async function shuffleOneRun() {
    const request = { agent_name: 'shuffled', request_id: randomUUID() };
    const { run_id } = (await keeper.call('POST', '/runs', request)).body;
    for (let steps = between(1, 4); steps > 0; steps--) {
      const [owner_id, sharer] = [pick([...PEOPLE, 'keeper']), pick([...PEOPLE, 'keeper'])];
      given.add(`${owner_id} ${run_id}`).add(`${sharer} ${run_id}`);
      await Promise.all([
        keeper.call('PUT', `/runs/${run_id}/access`, { owner_id, shared_with: [`user:${sharer}`] }),
        keeper.call('PATCH', `/runs/${run_id}/labels`, { labels: { step: `${steps}` } }),
      ]);
      await sleep(between(20, 200));
    }
    // A repeat of an erasure that had gone through finds no run.
    if (between(0, 1)) await keeper.call('DELETE', `/runs/${run_id}`, undefined, [204, 404]);
    else kept.push(run_id);
  }

  return {
    mirrors,
    kept,
    async work(shouldStop) {
      while (!shouldStop()) await shuffleOneRun();
    },
    /** Gives the mirrors that long to catch up. */
    async audit(waitMs) {
      const deadline = performance.now() + waitMs;
      const countAll = async () => (await Promise.all(mirrors.map(countWrong))).reduce((a, b) => a + b);
      let wrong;
      while ((wrong = await countAll()) > 0 && performance.now() < deadline) await sleep(250);
      const leaks = mirrors.flatMap(({ subject, named }) =>
        [...named].filter((id) => !given.has(`${subject} ${id}`)),
      );
      return { wrong, leaked: leaks.length };
    },
  };
}
