import { Module } from '@nestjs/common';
import { AccessModule } from '../access/access.module.js';
import { StoreModule } from '../store/store.module.js';
import { AnswersController } from './answers.controller.js';
import { ClaimsController } from './claims.controller.js';
import { PausesController } from './pauses.controller.js';

@Module({
  imports: [AccessModule, StoreModule],
  controllers: [PausesController, AnswersController, ClaimsController],
})
export class PausesModule {}
