import { EraseInBatches1799193600000 } from '../../migrations/1799193600000-erase-in-batches.js';
import { QueueRuns1799280000000 } from '../../migrations/1799280000000-queue-runs.js';
import { EscalatePauses1799366400000 } from '../../migrations/1799366400000-escalate-pauses.js';
import { CreateSchema1798761600000 } from '../../migrations/1798761600000-create-schema.js';
import { CreateEventFunctions1798761600001 } from '../../migrations/1798761600001-create-event-functions.js';
import { AddGuestsAndClaims1798848000000 } from '../../migrations/1798848000000-add-guests-and-claims.js';
import { BatchWrites1799020800000 } from '../../migrations/1799020800000-batch-writes.js';
import { RevokeKeys1799107200000 } from '../../migrations/1799107200000-revoke-keys.js';
import { AddWebhooks1799452800000 } from '../../migrations/1799452800000-add-webhooks.js';
import { KeepFormerAccess1799625600000 } from '../../migrations/1799625600000-keep-former-access.js';
import { SumRuns1799712000000 } from '../../migrations/1799712000000-sum-runs.js';
import { SearchPauses1799539200000 } from '../../migrations/1799539200000-search-pauses.js';
import { NameKeys1799798400000 } from '../../migrations/1799798400000-name-keys.js';
import { LightenSaves1799884800000 } from '../../migrations/1799884800000-lighten-saves.js';
import { KeyEntity } from '../access/key.entity.js';
import { CheckpointEntity } from '../claims/checkpoint.entity.js';
import { PauseTermEntity } from '../pauses/pause-term.entity.js';
import { PauseEntity } from '../pauses/pause.entity.js';
import { RunEntity } from '../runs/run.entity.js';
import { ActivityEntity, ActivityHeadEntity, FormerAccessEntity } from '../store/entities/activity.entity.js';
import { RollupCursorEntity, RollupEntity, StaleQuarterEntity } from '../stats/rollup.entity.js';
import { EventChunkEntity } from '../store/entities/event-chunk.entity.js';
import { ReceiptEntity } from '../store/entities/receipt.entity.js';
import { RunReaderEntity } from '../store/entities/run-reader.entity.js';
import { ErasureEntity, UptimeEntity } from '../store/entities/upkeep.entity.js';
import {
  WebhookAttemptEntity,
  WebhookEntity,
  WebhookLeaseEntity,
  WebhookRetryEntity,
} from '../webhooks/webhook.entity.js';

export const TABLES = {
  entities: [
    RunEntity,
    RunReaderEntity,
    EventChunkEntity,
    PauseEntity,
    PauseTermEntity,
    CheckpointEntity,
    ReceiptEntity,
    ActivityEntity,
    ActivityHeadEntity,
    FormerAccessEntity,
    UptimeEntity,
    ErasureEntity,
    KeyEntity,
    WebhookEntity,
    WebhookLeaseEntity,
    WebhookRetryEntity,
    WebhookAttemptEntity,
    RollupEntity,
    StaleQuarterEntity,
    RollupCursorEntity,
  ],
  migrations: [
    CreateSchema1798761600000,
    CreateEventFunctions1798761600001,
    AddGuestsAndClaims1798848000000,
    BatchWrites1799020800000,
    RevokeKeys1799107200000,
    EraseInBatches1799193600000,
    QueueRuns1799280000000,
    EscalatePauses1799366400000,
    AddWebhooks1799452800000,
    SearchPauses1799539200000,
    KeepFormerAccess1799625600000,
    SumRuns1799712000000,
    NameKeys1799798400000,
    LightenSaves1799884800000,
  ],
};
