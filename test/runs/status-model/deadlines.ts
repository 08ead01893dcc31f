/** Brings a run's deadlines forward, so that the model-based test waits for none. */
import { UNSCOPED } from '../../../src/domain/tenant-scope.js';
import { RunStore } from '../../../src/store/run-store.js';

const JUST_NOW = `now() - interval '2 ms'`;
const LONG_AGO = `now() - interval '1 hour'`;

/** Leaves a run that has no such deadline any more as it is. */
export const passStartBy = (service, runId) =>
  service.sql(`UPDATE runfeed.runs SET start_by = ${JUST_NOW} WHERE id = $1 AND start_by IS NOT NULL`, [
    runId,
  ]);

/** A lease counts from the worker's last sign of life, which may be its claim or an append. */
export async function passLease(service, runId) {
  await service.sql(`UPDATE runfeed.event_chunks SET created_at = ${LONG_AGO} WHERE run_id = $1`, [runId]);
  await service.sql(`UPDATE runfeed.runs SET seen_at = ${LONG_AGO}, status_at = ${LONG_AGO} WHERE id = $1`, [
    runId,
  ]);
}

export async function sweep(service) {
  // No lease runs out just after an outage, and the service's start counts as one.
  await service.sql(`UPDATE runfeed.uptime SET up_since = ${LONG_AGO}, alive_at = now()`);
  for (const chore of ['escalate pauses', 'end lost runs', 'end unstarted runs'])
    await service.app.get(RunStore).sweep(UNSCOPED, chore);
}
