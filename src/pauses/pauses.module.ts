import { Module } from '@nestjs/common';
import { AccessModule } from '../access/access.module.js';
import { StoreModule } from '../store/store.module.js';
import { AnswersController } from './answers.controller.js';
import { AuditController } from './audit.controller.js';
import { CsvDownloads } from './csv-downloads.js';
import { PausesController } from './pauses.controller.js';

@Module({
  imports: [AccessModule, StoreModule],
  controllers: [PausesController, AnswersController, AuditController],
  providers: [CsvDownloads],
})
export class PausesModule {}
