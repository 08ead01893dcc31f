import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { NestExpressApplication } from '@nestjs/platform-express';
import type { Logger } from 'pino';
import type { ServiceSettings } from '../config/settings.js';
import { StartError } from '../database/start-error.js';
import { EveryErrorFilter } from '../http/problem.js';
import { Metrics } from '../telemetry/metrics.js';
import { serveApiDocs } from './api-docs.js';
import { FastExpressAdapter } from './fast-express.js';
import { nestLogger } from './logger.js';
import { limitPipelining } from './pipelining.js';
import { requestLog } from './request-log.js';
import { ServiceModule } from './service.module.js';

/** Requests still under way after this are cut, so that the process is gone within 10 s. */
const DRAIN_MS = 7_000;
/** Room for a whole instance's followers reconnecting at once. */
const LISTEN_BACKLOG = 8_192;

export interface Service {
  app: INestApplication<Server>;
  url: string;
  /** Finishes what is under way, ends feeds with `shutdown`, and closes the database. */
  stop(): Promise<void>;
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
  // Keep-alive outlasts a load balancer's usual 60 s, so that the balancer closes first.
  Object.assign(server, {
    headersTimeout: 10_000,
    requestTimeout: 30_000,
    connectionsCheckingInterval: 2_000,
    keepAliveTimeout: 65_000,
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
    stop: () => stop(app, server),
  };
}

async function stop(app: INestApplication, server: Server): Promise<void> {
  server.prependListener('request', (_, response) => response.setHeader('Connection', 'close'));
  const closeIdle = setInterval(() => server.closeIdleConnections(), 50);
  const closeAll = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
  try {
    await app.close();
  } finally {
    clearInterval(closeIdle);
    clearTimeout(closeAll);
  }
}
