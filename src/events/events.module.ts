import { Module } from '@nestjs/common';
import { AccessModule } from '../access/access.module.js';
import { StoreModule } from '../store/store.module.js';
import { EventsController } from './events.controller.js';

@Module({ imports: [AccessModule, StoreModule], controllers: [EventsController] })
export class EventsModule {}
