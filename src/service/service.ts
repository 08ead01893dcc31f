import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { NestExpressApplication } from '@nestjs/platform-express';
import type { Logger } from 'pino';
import type { ServiceSettings } from '../config/settings.js';
import { StartError } from '../database/start-error.js';
import { EveryErrorFilter } from '../http/problem.js';
import { Readiness } from '../operations/readiness.js';
import { Metrics } from '../telemetry/metrics.js';
import { serveApiDocs } from './api-docs.js';
import { FastExpressAdapter } from './fast-express.js';
import { nestLogger } from './logger.js';
import { limitPipelining } from './pipelining.js';
import { requestLog } from './request-log.js';
import { ServiceModule } from './service.module.js';

/** Requests still under way after this are cut, so that by default the process is gone within the 10 s that Docker gives. */
const DRAIN_MS = 7_000;
/** Room for a whole instance's followers reconnecting at once. */
const LISTEN_BACKLOG = 8_192;

export interface Service {
  app: INestApplication<Server>;
  url: string;
  /** Serves on for `delayMs` while `/ready` fails. Then it finishes what is under way, ends feeds with `shutdown`, and closes the database. */
  stop(delayMs?: number): Promise<void>;
}

/** Migrates and serves. `beforeListen` can add to the application. */
export async function startService(
  settings: ServiceSettings,
  logger: Logger,
  beforeListen?: (app: NestExpressApplication) => void,
): Promise<Service> {
  const app = await NestFactory.create<NestExpressApplication>(
    ServiceModule.register(settings),
    new FastExpressAdapter(),
    {
      logger: nestLogger(logger),
      bodyParser: false,
      abortOnError: false,
    },
  );
  app.disable('x-powered-by');
  app.disable('etag');
  app.useGlobalFilters(new EveryErrorFilter());
  app.use(requestLog(logger, app.get(Metrics)));
  serveApiDocs(app.getHttpAdapter().getInstance());
  beforeListen?.(app);
  await app.init();

  const server = app.getHttpServer();
  server.prependListener('request', limitPipelining);
  Object.assign(server, {
    headersTimeout: 10_000,
    requestTimeout: 30_000,
    connectionsCheckingInterval: 2_000,
    keepAliveTimeout: settings.keepAliveS * 1000,
    timeout: 90_000,
  });
  try {
    await new Promise<void>((resolve, reject) =>
      server.once('error', reject).listen(settings.port, settings.host, LISTEN_BACKLOG, resolve),
    );
  } catch (error) {
    await app.close();
    throw new StartError(`Cannot listen on HOST and PORT: ${(error as Error).message}`);
  }
  const host = settings.host.includes(':') ? `[${settings.host}]` : settings.host;
  return {
    app,
    url: `http://${host}:${(server.address() as AddressInfo).port}`,
    stop: (delayMs = 0) => stop(app, server, delayMs),
  };
}

async function stop(app: INestApplication, server: Server, delayMs: number): Promise<void> {
  app.get(Readiness).isStopping = true;
  server.prependListener('request', (_, response) => response.setHeader('Connection', 'close'));
  if (delayMs > 0) await sleep(delayMs);
  const closeIdle = setInterval(() => server.closeIdleConnections(), 50);
  const closeAll = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
  try {
    await app.close();
  } finally {
    clearInterval(closeIdle);
    clearTimeout(closeAll);
  }
}
