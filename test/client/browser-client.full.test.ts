import { build } from 'esbuild';
import { delta } from '../support/api.js';
import { useBrowser } from '../support/browser.js';
import { useSpawnedService } from '../support/console-service.js';

const service = useSpawnedService();
const newTab = useBrowser();

describe('runfeed/client in Chromium', () => {
  it('follows a run across a server restart, with each event once and in order', async () => {
    const api = await service.root.issue();
    const runId = await api.startRun();
    await api.append(runId, delta('before'));
    const { outputFiles } = await build({
      entryPoints: ['runfeed/client'],
      bundle: true,
      globalName: 'runfeed',
      write: false,
    });
    const page = await newTab();
    await page.goto(`${service.url}/health`);
    await page.addScriptTag({ content: outputFiles[0].text });
    await page.evaluate(
      ([url, token, runId]) => {
        const client = new window.runfeed.RunfeedClient({
          url,
          token,
          backoff: { minMs: 50, maxMs: 500 },
        });
        const onState = ({ status }) => (window.feedStatus = status);
        window.seen = [];
        window.done = (async () => {
          for await (const event of client.follow(runId, { onState }))
            window.seen.push([event.sequence_index, event.data.text ?? event.event_type]);
        })();
      },
      [new URL(service.url).pathname, api.key, runId],
    );
    await page.waitForFunction(() => window.seen.length === 2);

    await service.restart(() => page.waitForFunction(() => window.feedStatus === 'reconnecting'));
    await api.append(runId, delta('after'));
    await api.finish(runId);
    expect(await page.evaluate(() => window.done.then(() => window.seen))).toEqual([
      [0, 'run.started'],
      [1, 'before'],
      [2, 'after'],
      [3, 'run.completed'],
    ]);
  });
});
