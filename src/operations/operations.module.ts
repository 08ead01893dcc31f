import { Module } from '@nestjs/common';
import { AccessModule } from '../access/access.module.js';
import { DatabaseModule } from '../database/database.module.js';
import { TelemetryModule } from '../telemetry/telemetry.module.js';
import { OperationsController } from './operations.controller.js';

@Module({ imports: [AccessModule, DatabaseModule, TelemetryModule], controllers: [OperationsController] })
export class OperationsModule {}
