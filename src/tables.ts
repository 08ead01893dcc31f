import { CreateSchema1798761600000 } from '../migrations/1798761600000-create-schema.js';
import { CreateEventFunctions1798761600001 } from '../migrations/1798761600001-create-event-functions.js';
import { KeyEntity } from './access/key.entity.js';
import type { Tables } from './database/data-source.js';
import { STORE_ENTITIES } from './store/entities/index.js';

export const TABLES: Tables = {
  entities: [...STORE_ENTITIES, KeyEntity],
  migrations: [CreateSchema1798761600000, CreateEventFunctions1798761600001],
};
