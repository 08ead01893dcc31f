import { Module } from '@nestjs/common';
import { AccessModule } from '../access/access.module.js';
import { StoreModule } from '../store/store.module.js';
import { StatsController } from './stats.controller.js';

@Module({ imports: [AccessModule, StoreModule], controllers: [StatsController] })
export class StatsModule {}
