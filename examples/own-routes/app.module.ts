import { Module, ValidationPipe, type DynamicModule } from '@nestjs/common';
import { APP_PIPE } from '@nestjs/core';
import { RunfeedModule, type RunfeedOptions } from 'runfeed';
import { approvalAuthority, authenticator, runAccess } from './access.js';
import { TasksController } from './tasks.controller.js';

@Module({ controllers: [TasksController], providers: [{ provide: APP_PIPE, useClass: ValidationPipe }] })
export class AppModule {
  static register(settings: RunfeedOptions): DynamicModule {
    const runfeed = RunfeedModule.forRoot({ ...settings, authenticator, runAccess, approvalAuthority });
    return { module: AppModule, imports: [runfeed] };
  }
}
