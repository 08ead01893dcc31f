/** Whether `GET /stats` and `GET /pauses` agree with the runs that the actors know, and with their logs. */
import { isDeepStrictEqual } from 'node:util';
import { ofType } from './queue-audit.js';

const USAGE = ['input_tokens', 'output_tokens', 'cost_usd'];

/** A pause that no `run.resumed` names still waits, unless its run was cancelled. */
function pausesOf({ run, log }) {
  const outcomes = new Map(ofType(log, 'run.resumed').map(({ data }) => [data.pause_id, data.outcome]));
  const unanswered = ofType(log, 'run.cancelled').length > 0 ? 'cancelled' : null;
  return ofType(log, 'run.paused').map(({ data: { pause_id } }) => ({
    run_id: run.run_id,
    pause_id,
    outcome: outcomes.get(pause_id) ?? unanswered,
  }));
}

const countsOf = (values) =>
  Object.fromEntries([...Map.groupBy(values, String)].map(([value, { length }]) => [value, length]));
const withoutZeros = (counts) => Object.fromEntries(Object.entries(counts).filter(([, count]) => count > 0));
/** The server adds in decimal, and this in doubles. */
const rounded = (sum) => sum.toFixed(6);

function recount(known) {
  const outcomes = known.flatMap(pausesOf).map(({ outcome }) => outcome);
  return [
    [known.length, countsOf(known.map(({ run }) => run.status))],
    [outcomes.length, countsOf(outcomes.filter(Boolean))],
    USAGE.map((figure) => rounded(known.reduce((sum, { run }) => sum + run.usage[figure], 0))),
  ];
}

const figuresOf = (group) => [
  [group.runs, withoutZeros(group.by_status)],
  [group.pauses, withoutZeros(group.by_outcome)],
  USAGE.map((figure) => rounded(group[figure])),
];

/** `known` has `{run, log}` for every run of the tenant, `stats` is by agent, and `entries` is the whole audit trail. */
export function auditOverviews({ known, stats, entries }) {
  const byAgent = Map.groupBy(known, ({ run }) => run.agent_name);
  const groups = new Map(stats.items.map((group) => [group.agent_name, group]));
  const compared = [...new Set([...byAgent.keys(), ...groups.keys()])]
    .map((agent) => [groups.get(agent), byAgent.get(agent) ?? []])
    .concat([[stats.total, known]]);

  const keyOf = ({ run_id, pause_id, outcome }) => `${run_id} ${pause_id} ${outcome}`;
  const listed = new Set(entries.map(keyOf));
  const logged = new Set(known.flatMap(pausesOf).map(keyOf));
  return {
    wrongFigures: compared.filter(
      ([group, runs]) => !group || !isDeepStrictEqual(figuresOf(group), recount(runs)),
    ).length,
    wrongEntries: listed.symmetricDifference(logged).size + entries.length - listed.size,
  };
}

/** Gives what `auditOverviews` takes, once nothing changes any more. `logs` has `[run_id, log]`, and `auditor` reaches every run. */
export async function readOverviews(auditor, logs) {
  const get = async (path) => (await auditor.call('GET', path)).body;
  const known = [];
  for (const [runId, log] of logs) known.push({ run: await get(`/runs/${runId}`), log });
  const entries = [];
  for (let cursor = ''; cursor !== null;) {
    const page = await get(`/pauses${cursor && `?cursor=${cursor}`}`);
    entries.push(...page.items);
    cursor = page.next_cursor;
  }
  return { known, entries, stats: await get('/stats?group_by=agent_name') };
}
