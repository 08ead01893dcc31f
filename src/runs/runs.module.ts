import { Module } from '@nestjs/common';
import { AccessModule } from '../access/access.module.js';
import { StoreModule } from '../store/store.module.js';
import { BulkRunsController } from './bulk-runs.controller.js';
import { RunsController } from './runs.controller.js';

@Module({ imports: [AccessModule, StoreModule], controllers: [RunsController, BulkRunsController] })
export class RunsModule {}
