import { Module } from '@nestjs/common';
import { HttpAdapterHost, type AbstractHttpAdapter } from '@nestjs/core';
import type { RequestHandler } from 'express';
import { applySwaggerDecorators } from '../validation/swagger.js';
import { readAhead } from './body.js';
import { isForBuiltInRoute } from './built-in-route.js';

/** Puts the routes in the application's OpenAPI document, if it has the means to make one. */
async function documentRoutes(): Promise<void> {
  const swagger = await import('@nestjs/swagger').catch(() => undefined);
  if (swagger) applySwaggerDecorators(swagger, 'Runfeed');
}

/** What the built-in routes need inside an application that was not made for them. */
@Module({ providers: [{ provide: documentRoutes, useFactory: documentRoutes }] })
export class HostingModule {
  /** Nest mounts its body parser, which rounds numbers, ahead of all that modules configure. Only this is earlier. */
  constructor(adapterHost: HttpAdapterHost) {
    const readFirst: RequestHandler = (request, response, next) =>
      request.method !== 'GET' && isForBuiltInRoute(request) ? readAhead(request, response, next) : next();
    // An application context has no adapter, and a testing module gets one later.
    adapterHost.init$.subscribe(
      () => void (adapterHost.httpAdapter as AbstractHttpAdapter | null)?.use(readFirst),
    );
  }
}
