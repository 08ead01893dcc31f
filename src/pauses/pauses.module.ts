import { Module } from '@nestjs/common';
import { AccessModule } from '../access/access.module.js';
import { StoreModule } from '../store/store.module.js';
import { AnswersController } from './answers.controller.js';
import { PausesController } from './pauses.controller.js';

@Module({
  imports: [AccessModule, StoreModule],
  controllers: [PausesController, AnswersController],
})
export class PausesModule {}
