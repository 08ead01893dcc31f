import { Module, type DynamicModule } from '@nestjs/common';
import type { Settings } from '../config/settings.js';
import { ConsoleModule } from '../console/console.module.js';
import { OperationsModule } from '../operations/operations.module.js';
import { RunfeedModule } from '../runfeed.module.js';

/** The standalone service: the library with its routes on, plus what only a service of its own needs. */
@Module({})
export class ServiceModule {
  static register(settings: Settings): DynamicModule {
    const runfeed = RunfeedModule.forRootAsync({ routes: true, isGlobal: true, useFactory: () => settings });
    return { module: ServiceModule, imports: [runfeed, OperationsModule, ConsoleModule] };
  }
}
