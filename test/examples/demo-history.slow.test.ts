import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { planHistory } from '../../examples/demo/history-plan.js';

const DAY_MS = 86_400_000;

describe("the demo's history", () => {
  it('is the same for the same day, ends in the past, and is quiet at weekends', () => {
    const now = new Date(2030, 4, 15, 12);
    const plan = planHistory(now);
    expect(planHistory(now)).toEqual(plan);
    expect(plan.every(({ steps }) => steps.at(-1).at < now.getTime())).toBe(true);
    const starts = plan.map(({ steps }) => new Date(steps[0].at));
    const on = (weekday) => starts.filter((start) => start.getDay() === weekday).length;
    expect(2 * (on(0) + on(6))).toBeLessThan(on(2) + on(3));
    expect(now - starts[0]).toBeGreaterThan(29 * DAY_MS);
  });

  it('is refused for a folder that holds anything', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'runfeed-test-'));
    writeFileSync(join(folder, 'root-key'), '');
    const env = { ...process.env, RUNFEED_DATA_DIR: folder };
    const failure = await promisify(execFile)(process.execPath, ['examples/demo/history.js'], { env }).catch(
      (error) => error,
    );
    const left = readdirSync(folder);
    rmSync(folder, { recursive: true });
    expect(failure).toMatchObject({ code: 1, stderr: expect.stringContaining('only to an empty folder') });
    expect(left).toEqual(['root-key']);
  }, 30_000);
});
