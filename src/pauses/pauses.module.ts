import { Module } from '@nestjs/common';
import { AnswersController } from './answers.controller.js';
import { ClaimsController } from './claims.controller.js';
import { PausesController } from './pauses.controller.js';

@Module({ controllers: [PausesController, AnswersController, ClaimsController] })
export class PausesModule {}
