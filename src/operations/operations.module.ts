import { Module } from '@nestjs/common';
import { AccessModule } from '../access/access.module.js';
import { DatabaseModule } from '../database/database.module.js';
import { TelemetryModule } from '../telemetry/telemetry.module.js';
import { OperationsController } from './operations.controller.js';
import { Readiness } from './readiness.js';

@Module({
  imports: [AccessModule, DatabaseModule, TelemetryModule],
  controllers: [OperationsController],
  providers: [Readiness],
})
export class OperationsModule {}
