import { Module } from '@nestjs/common';
import { Settings } from '../config/settings.js';
import { TelemetryModule } from '../telemetry/telemetry.module.js';
import { ChangeHints } from './change-hints.js';
import { DatabaseClock } from './clock.js';
import { Database } from './database.js';

@Module({
  imports: [TelemetryModule],
  providers: [
    { provide: Database, inject: [Settings], useFactory: (settings: Settings) => Database.open(settings) },
    ChangeHints,
    DatabaseClock,
  ],
  exports: [Database, ChangeHints, DatabaseClock],
})
export class DatabaseModule {}
