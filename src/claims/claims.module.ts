import { Module } from '@nestjs/common';
import { AccessModule } from '../access/access.module.js';
import { StoreModule } from '../store/store.module.js';
import { ClaimsController } from './claims.controller.js';

@Module({ imports: [AccessModule, StoreModule], controllers: [ClaimsController] })
export class ClaimsModule {}
