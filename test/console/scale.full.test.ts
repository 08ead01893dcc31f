import pg from 'pg';
import { button, inboxRows, newTeam, sees, signIn, timeline, useBrowser } from '../support/browser.js';
import { useSpawnedService } from '../support/console-service.js';
import { range, until } from '../support/until.js';

const service = useSpawnedService();
const newTab = useBrowser();

/** Processor time on the page's thread, which a busy machine does not stretch as it does the clock's. */
const MAX_FRAME_CPU_MS = 33;
const FRAMES = 60;

/** Reports how long `action` took, by the clock and on the page's thread. `CONSOLE_FIGURES=1` prints it. */
async function measure(page, name, action) {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
  const metric = async (wanted) =>
    (await devtools.send('Performance.getMetrics')).metrics.find((each) => each.name === wanted).value;
  const [cpuBefore, startedAt] = [await metric('TaskDuration'), performance.now()];
  const more = await action();
  const figures = {
    wallMs: Math.round(performance.now() - startedAt),
    cpuMs: Math.round(((await metric('TaskDuration')) - cpuBefore) * 1000),
    heapMiB: Math.round((await metric('JSHeapUsedSize')) / 2 ** 20),
    elements: await page.locator('*').count(),
    ...more,
  };
  if (process.env.CONSOLE_FIGURES) process.stderr.write(`${name}: ${JSON.stringify(figures)}\n`);
  return figures;
}

/** Scrolls briskly through the middle of a list, a step each frame. */
async function expectSmoothScrolling(page, name, list) {
  const scroll = () =>
    list.evaluate(async (box, frames) => {
      const gaps = [];
      box.scrollTop = box.scrollHeight / 2;
      for (let last = await new Promise(requestAnimationFrame); gaps.length < frames;) {
        box.scrollTop += 120;
        const now = await new Promise(requestAnimationFrame);
        gaps.push(Math.round(now - last));
        last = now;
      }
      gaps.sort((a, b) => a - b);
      return { medianFrameMs: gaps[frames / 2], worstFrameMs: gaps.at(-1) };
    }, FRAMES);
  const { cpuMs, elements } = await measure(page, name, scroll);
  expect(elements).toBeLessThan(1_500);
  expect(cpuMs / FRAMES).toBeLessThan(MAX_FRAME_CPU_MS);
}

/** Copies a paused run in the database: 20,000 requests would take longer than the rest of the suite. */
async function copyPausedRun(runId, copies) {
  const database = new pg.Client(service.database.url);
  await database.connect();
  await database
    .query(
      `WITH copies AS (SELECT n, gen_random_uuid() AS run, gen_random_uuid() AS pause FROM generate_series(1, $2) n),
      runs AS (
        INSERT INTO runfeed.runs SELECT copy.* FROM runfeed.runs r, copies c,
          jsonb_populate_record(r, jsonb_build_object('id', c.run, 'last_pause_id', c.pause, 'agent_name', 'agent-' || c.n)) copy
        WHERE r.id = $1
      )
      INSERT INTO runfeed.pauses SELECT copy.* FROM runfeed.pauses p, copies c,
        jsonb_populate_record(p, jsonb_build_object('id', c.pause, 'run_id', c.run)) copy
      WHERE p.run_id = $1`,
      [runId, copies],
    )
    .then(() => database.query('ANALYZE'))
    .finally(() => database.end());
}

describe('the console at scale', () => {
  it('stays smooth on a run of 100,000 events, and follows its end unless the reader has left it', async () => {
    const { worker, reviewer } = await newTeam(service);
    const runId = await worker.startRun({ tools: ['search'] });
    const message = (message_id, text) => ({ event_type: 'message.delta', data: { message_id, text } });
    const step = (n) => [
      message(`m${n}`, `Step ${n} `),
      message(`m${n}`, 'goes on for a while. '.repeat(n % 12)),
      { event_type: 'tool.started', data: { tool_name: 'search' } },
      { event_type: 'tool.completed', data: { tool_name: 'search', success: true, duration_ms: n % 900 } },
      { event_type: 'llm.completed', data: { input_tokens: 10 } },
    ];
    for (const batch of range(100)) await worker.append(runId, ...range(200, batch * 200).flatMap(step));

    const page = await signIn(await newTab(), reviewer);
    await measure(page, 'run: open', async () => {
      await page.goto(`${service.url}/console/#/runs/${runId}`);
      await sees(timeline(page), 'Step 19999');
    });
    await sees(page, '200,000');
    await measure(page, 'run: 20 live steps', async () => {
      for (const n of range(20, 20_000)) {
        await worker.append(runId, ...step(n));
        await sees(timeline(page), `Step ${n}`);
      }
    });

    await expectSmoothScrolling(page, 'run: scroll', timeline(page));
    await worker.append(runId, message('last', 'The last word'));
    await sees(page, '100,102');
    expect(await page.getByText('The last word').count()).toBe(0);
    await button(page, 'Latest').click();
    await sees(timeline(page), 'The last word');
  }, 120_000);

  it('stays smooth on an inbox of 10,000', async () => {
    const { paused, reviewer } = await newTeam(service);
    await copyPausedRun((await paused()).runId, 9_999);
    const page = await signIn(await newTab(), reviewer);
    await sees(page, '10,000 waiting');
    await measure(page, 'inbox: reload', async () => {
      const startedAt = performance.now();
      await page.reload();
      await inboxRows(page).first().waitFor();
      const firstRowsMs = Math.round(performance.now() - startedAt);
      await sees(page, '10,000 waiting');
      return { firstRowsMs };
    });
    await expectSmoothScrolling(page, 'inbox: scroll', page.getByRole('region', { name: 'Waiting pauses' }));
    await measure(page, 'inbox: 10 live pauses', async () => {
      for (const n of range(10, 1)) {
        await paused();
        await sees(page, `${(10_000 + n).toLocaleString('en')} waiting`);
      }
    });
    await measure(page, 'inbox: filter', async () => {
      await page.getByLabel('Filter the inbox').pressSequentially('agent-9876');
      await until(async () => (await inboxRows(page).count()) === 1);
    });
  }, 120_000);
});
