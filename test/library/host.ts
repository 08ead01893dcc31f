/** What a Nest application brings of its own. These tests import the built package by name, as it would. */
import { setTimeout as sleep } from 'node:timers/promises';
import { HttpException, Module, ValidationPipe } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { map } from 'rxjs';
import { EventFeed, Metrics, RunStore } from 'runfeed';
import { createDatabase } from '../support/database.js';

export const WORKER = { actor: { subject: 'worker' } };
export const MISSING_ID = '01b8d9c0-0000-7000-8000-000000000000';

export const INTERCEPTORS = {
  'does nothing': (_, next) => next.handle(),
  'maps results': (_, next) => next.handle().pipe(map((result) => ({ result }))),
  delays: (_, next) => sleep(30).then(() => next.handle()),
  'sets a header': (context, next) => {
    context.switchToHttp().getResponse().setHeader('X-Host', 'yes');
    return next.handle();
  },
};

export function moduleOf(metadata) {
  @Module(metadata)
  class HostModule {}
  return HostModule;
}

/** The usual globals. `host.intercept` can be replaced at any time, and `host.caught` is what the filter saw. */
export function installGlobals(app, host) {
  Object.assign(host, { intercept: INTERCEPTORS['maps results'], caught: [] });
  app.setGlobalPrefix('api');
  app.useGlobalPipes(new ValidationPipe({ transform: true, whitelist: true, forbidNonWhitelisted: true }));
  app.useGlobalInterceptors({ intercept: (context, next) => host.intercept(context, next) });
  app.useGlobalFilters({
    catch(error, context) {
      host.caught.push(error);
      const status = error instanceof HttpException ? error.getStatus() : 500;
      context.switchToHttp().getResponse().status(status).json({ caughtByHost: true });
    },
  });
}

/** Fills in `host`, whose `errors` are those logged. Without `configure` the application has no HTTP at all. */
export async function startHost(host, module, configure) {
  host.errors = [];
  const ignore = () => undefined;
  const logger = { log: ignore, warn: ignore, error: (message) => host.errors.push(String(message)) };
  const options = { logger, abortOnError: false };
  const app = await (configure
    ? NestFactory.create(module, options)
    : NestFactory.createApplicationContext(module, options));
  if (configure) {
    configure(app, host);
    await app.listen(0, '127.0.0.1');
    host.url = await app.getUrl();
  }
  const gauge = async (name) => (await app.get(Metrics)[name].get()).values[0].value;
  return Object.assign(host, { app, store: app.get(RunStore), feed: app.get(EventFeed), gauge });
}

/** One application for a file or a block. `makeModule` gets the settings that point at its database. */
export function useHost(makeModule, configure) {
  const host = {};
  beforeAll(async () => {
    host.database = await createDatabase();
    await startHost(host, await makeModule(host.database.settings), configure);
  });
  afterAll(async () => {
    await host.app?.close();
    await host.database?.drop();
  });
  return host;
}
