import { Module, type MiddlewareConsumer, type NestModule } from '@nestjs/common';
import { AccessModule } from '../access/access.module.js';
import { ConsoleHeaders } from './console-headers.js';
import { ConsoleController } from './console.controller.js';

/** The console's files, under a policy that runs no code but theirs. */
@Module({ imports: [AccessModule], controllers: [ConsoleController] })
export class ConsoleModule implements NestModule {
  configure(consumer: MiddlewareConsumer): void {
    consumer.apply(ConsoleHeaders).forRoutes('console', 'console/*rest');
  }
}
