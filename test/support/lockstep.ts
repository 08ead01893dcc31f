import { delta } from './api.js';
import { range, until } from './until.js';

/**
 * Takes a run through appends, a pause, an answer and a waiting claim to its end. `writer` changes it, and each step
 * must reach `reader` before the next is taken. `readerRoot` reads the metrics of the reader's instance. Returns the
 * median time from an append to its arrival.
 */
export async function followInLockstep({ writer, reader, readerRoot, appends = 9 }) {
  const runId = await writer.startRun();
  const [feed, all] = [await reader.feed(`/runs/${runId}/live`), await reader.feed('/live')];
  const delays = [];
  for (const index of range(appends, 1)) {
    const startedAt = performance.now();
    await writer.append(runId, delta(`${index}`));
    await feed.received(index + 1);
    delays.push(performance.now() - startedAt);
  }

  const pauseId = await writer.pause(runId);
  await Promise.all([feed.received(appends + 2), all.received(1)]);
  expect(feed.events.at(-1).data.pending_tool_calls[0].params).toEqual({ amount: 40 });
  const claim = reader.claim(runId, { wait_s: 60 });
  await until(async () => (await readerRoot.metric('runfeed_waiting_claims')) === 1);
  const answeredAt = performance.now();
  await writer.approve(runId, pauseId);
  expect((await claim).pause).toMatchObject({ pause_id: pauseId, outcome: 'approved' });
  expect(performance.now() - answeredAt).toBeLessThan(10_000);

  await writer.finish(runId);
  await Promise.all([feed.done, all.received(4)]);
  all.close();
  expect(feed.indexes).toEqual(range(appends + 5));
  expect(feed.end.reason).toBe('terminal');
  expect(all.indexes).toEqual(range(4, appends + 1));
  return delays.sort((a, b) => a - b)[Math.floor(appends / 2)];
}
