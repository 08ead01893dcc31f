import { Module, type MiddlewareConsumer, type NestModule } from '@nestjs/common';
import helmet from 'helmet';
import { AccessModule } from '../access/access.module.js';
import { Settings } from '../config/settings.js';
import { ConsoleController } from './console.controller.js';

/** The console's files, under a policy that runs no code but theirs. */
@Module({ imports: [AccessModule], controllers: [ConsoleController] })
export class ConsoleModule implements NestModule {
  constructor(private readonly settings: Settings) {}

  configure(consumer: MiddlewareConsumer): void {
    const { oidcIssuer } = this.settings;
    const directives = {
      defaultSrc: ["'none'"],
      scriptSrc: ["'self'"],
      styleSrc: ["'self'"],
      imgSrc: ["'self'"],
      connectSrc: ["'self'", ...(oidcIssuer ? [new URL(oidcIssuer).origin] : [])],
      baseUri: ["'none'"],
      formAction: ["'none'"],
      frameAncestors: ["'none'"],
      requireTrustedTypesFor: ["'script'"],
    };
    const headers = helmet({
      contentSecurityPolicy: { useDefaults: false, directives },
      xFrameOptions: { action: 'deny' },
      // The service speaks plain HTTP; whether to insist on TLS is for the proxy in front of it.
      strictTransportSecurity: false,
    });
    consumer.apply(headers).forRoutes('console', 'console/*rest');
  }
}
