import { RunStore, UNSCOPED } from '../../src/index.js';
import { until } from './until.js';

/** Makes a running run's lease run out now. */
export async function loseWorker(service, runId) {
  const hourAgo = "now() - interval '1 hour'";
  await service.sql(`UPDATE runfeed.event_chunks SET created_at = ${hourAgo} WHERE run_id = $1`, [runId]);
  await service.sql(`UPDATE runfeed.runs SET seen_at = ${hourAgo}, lease_s = 60 WHERE id = $1`, [runId]);
  await until(async () => {
    await service.sql(`UPDATE runfeed.uptime SET up_since = ${hourAgo}, alive_at = now()`);
    await service.app.get(RunStore).sweep(UNSCOPED, 'end lost runs');
    return (await service.root.ok('GET', `/runs/${runId}`)).status !== 'running';
  });
}
