import { ChangeBus } from './change-bus.js';
import { ActivityLog } from './reads/activity-log.js';
import { EventQueries } from './reads/event-queries.js';
import { History } from './reads/history.js';
import { PauseQueries } from './reads/pause-queries.js';
import { RunLists } from './reads/run-lists.js';
import { RunQueries } from './reads/run-queries.js';
import { RunStore } from './run-store.js';
import { Deadlines } from './upkeep/deadlines.js';
import { Erasure } from './upkeep/erasure.js';
import { Answers } from './writes/answers.js';
import { Appends } from './writes/appends.js';
import { Claims } from './writes/claims.js';
import { RunCreation } from './writes/run-creation.js';
import { RunTransactions } from './writes/run-transactions.js';
import { RunWrites } from './writes/run-writes.js';
import { WaitingClaims } from './writes/waiting-claims.js';

export const STORE_PROVIDERS = [
  RunStore,
  ChangeBus,
  RunQueries,
  RunLists,
  EventQueries,
  History,
  PauseQueries,
  ActivityLog,
  RunTransactions,
  RunCreation,
  RunWrites,
  Appends,
  Answers,
  Claims,
  WaitingClaims,
  Deadlines,
  Erasure,
];
