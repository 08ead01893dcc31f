import { Module } from '@nestjs/common';
import { Settings } from '../config/settings.js';
import { DatabaseModule } from '../database/database.module.js';
import { Allowlist } from '../events/rules/allowlist.js';
import { TelemetryModule } from '../telemetry/telemetry.module.js';
import { ChangeBus } from './change-bus.js';
import { ActivityLog } from './reads/activity-log.js';
import { ActivityPages } from './reads/activity-pages.js';
import { AuditTrail } from './reads/audit-trail.js';
import { PauseQueries } from './reads/pause-queries.js';
import { RunLists } from './reads/run-lists.js';
import { RunQueries } from './reads/run-queries.js';
import { RunResults } from './reads/run-results.js';
import { SealedCursors } from './reads/sealed-cursors.js';
import { RunStore } from './run-store.js';
import { Rollups } from './stats/rollups.js';
import { Statistics } from './stats/statistics.js';
import { Deadlines } from './upkeep/deadlines.js';
import { Erasure } from './upkeep/erasure.js';
import { QueueGauges } from './upkeep/queue-gauges.js';
import { Answering } from './writes/answering.js';
import { Appends } from './writes/appends.js';
import { Claims } from './writes/claims.js';
import { QueuePicks } from './writes/queue-picks.js';
import { RunCreation } from './writes/run-creation.js';
import { RunTransactions } from './writes/run-transactions.js';
import { SavedRuns } from './writes/saved-runs.js';
import { WaitingClaims } from './writes/waiting-claims.js';

const READS = [
  RunQueries,
  RunLists,
  SealedCursors,
  PauseQueries,
  AuditTrail,
  ActivityLog,
  ActivityPages,
  RunResults,
];
const WRITES = [
  SavedRuns,
  RunTransactions,
  RunCreation,
  Appends,
  Answering,
  QueuePicks,
  Claims,
  WaitingClaims,
];
const STATS = [Statistics, Rollups];
const allowlist = {
  provide: Allowlist,
  inject: [Settings],
  useFactory: ({ viewRules }: Settings) => new Allowlist(viewRules),
};

/** `RunStore` is the only way to runs. The allowlist is here because history and live feeds must share it. */
@Module({
  imports: [DatabaseModule, TelemetryModule],
  providers: [RunStore, ChangeBus, allowlist, ...READS, ...WRITES, ...STATS, Deadlines, Erasure, QueueGauges],
  exports: [RunStore, Allowlist],
})
export class StoreModule {}
