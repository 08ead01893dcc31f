import { Module, type DynamicModule } from '@nestjs/common';
import type { Settings } from '../config/settings.js';
import { ConsoleModule } from '../console/console.module.js';
import { OperationsModule } from '../operations/operations.module.js';
import { ROUTE_MODULES, RunfeedModule } from '../runfeed.module.js';

/** The standalone service: the library and its routes, plus what only a service of its own needs. */
@Module({ imports: [...ROUTE_MODULES, OperationsModule, ConsoleModule] })
export class ServiceModule {
  static register(settings: Settings): DynamicModule {
    return { module: ServiceModule, imports: [RunfeedModule.forRootAsync({ useFactory: () => settings })] };
  }
}
