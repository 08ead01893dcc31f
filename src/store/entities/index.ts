import { ActivityEntity, ActivityHeadEntity } from './activity.entity.js';
import { EventChunkEntity } from './event-chunk.entity.js';
import { PauseEntity } from './pause.entity.js';
import { ReceiptEntity } from './receipt.entity.js';
import { RunReaderEntity } from './run-reader.entity.js';
import { RunEntity } from './run.entity.js';
import { ErasureEntity, UptimeEntity } from './upkeep.entity.js';

export const STORE_ENTITIES = [
  RunEntity,
  RunReaderEntity,
  EventChunkEntity,
  PauseEntity,
  ReceiptEntity,
  ActivityEntity,
  ActivityHeadEntity,
  UptimeEntity,
  ErasureEntity,
];
