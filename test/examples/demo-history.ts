import type { Run, RunfeedClient } from '../../src/client/index.js';

/** The demo's past runs span a month, end in every way, and have times that agree with each other. */
export async function expectHistory(client: RunfeedClient, demoStartedAt: Date): Promise<void> {
  const runs: Run[] = [];
  const created_before = demoStartedAt.toISOString();
  let cursor: string | undefined;
  do {
    const page = await client.listRuns({ created_before, cursor, limit: 100 });
    runs.push(...page.items);
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
  expect(new Set(runs.map((run) => run.created_at.slice(0, 10))).size).toBeGreaterThan(24);
  expect(new Set(runs.map((run) => run.status))).toEqual(new Set(['success', 'error', 'cancelled']));
  expect(runs.every((run) => run.failure_reason ?? run.usage.cost_usd)).toBe(true);

  const outcomes = new Set();
  for (const run of runs.filter(({ agent_name }) => /^(payments|release)/.test(agent_name))) {
    const times = [run.created_at];
    for (const pause of (await client.listPauses(run.run_id)).items) {
      outcomes.add(pause.outcome);
      expect(Date.parse(pause.answered_at!) - Date.parse(pause.created_at)).toBeGreaterThan(5_000);
      times.push(pause.created_at, ...pause.answers.map((answer) => answer.answered_at), pause.answered_at!);
    }
    times.push(run.finished_at!);
    expect(times).toEqual(times.toSorted());
    expect(Date.parse(run.finished_at!)).toBeLessThan(Date.now());
  }
  expect([...outcomes]).toEqual(expect.arrayContaining(['approved', 'rejected', 'expired']));
}
