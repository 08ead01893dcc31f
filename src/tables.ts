import { CreateSchema1798761600000 } from '../migrations/1798761600000-create-schema.js';
import { CreateEventFunctions1798761600001 } from '../migrations/1798761600001-create-event-functions.js';
import { AddGuestsAndClaims1798848000000 } from '../migrations/1798848000000-add-guests-and-claims.js';
import { KeyEntity } from './access/key.entity.js';
import type { Tables } from './database/data-source.js';
import { STORE_ENTITIES } from './store/entities/index.js';

export const TABLES: Tables = {
  entities: [...STORE_ENTITIES, KeyEntity],
  migrations: [CreateSchema1798761600000, CreateEventFunctions1798761600001, AddGuestsAndClaims1798848000000],
};
