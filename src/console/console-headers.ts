import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, type NestMiddleware } from '@nestjs/common';
import type { NextFunction, Request, Response } from 'express';
import helmet from 'helmet';
import { Issuer } from '../access/issuer.js';
import { Settings } from '../config/settings.js';

/** A provider that hangs must not keep the page, and so key sign-in, from anybody. */
const DISCOVERY_WAIT_MS = 1_500;
/** Nothing in it can end a directive, or widen one. */
const PLAIN_ORIGIN = /^https:\/\/[\w.-]+(:\d+)?$/;

function headersFor(providerOrigins: string[]) {
  const directives = {
    defaultSrc: ["'none'"],
    scriptSrc: ["'self'"],
    styleSrc: ["'self'"],
    imgSrc: ["'self'"],
    connectSrc: ["'self'", ...new Set(providerOrigins)],
    baseUri: ["'none'"],
    formAction: ["'none'"],
    frameAncestors: ["'none'"],
    requireTrustedTypesFor: ["'script'"],
  };
  return helmet({
    contentSecurityPolicy: { useDefaults: false, directives },
    xFrameOptions: { action: 'deny' },
    // The service speaks plain HTTP; whether to insist on TLS is for the proxy in front of it.
    strictTransportSecurity: false,
  });
}

/** A policy that runs no code but the console's, and lets it call only Runfeed, the issuer and the issuer's token endpoint. */
@Injectable()
export class ConsoleHeaders implements NestMiddleware {
  private readonly origins: string[];
  private headers: ReturnType<typeof helmet>;
  private lacksTokenEndpoint: boolean;

  constructor(
    { oidcIssuer, oidcConsoleClientId }: Settings,
    private readonly issuer: Issuer,
  ) {
    this.origins = oidcIssuer ? [new URL(oidcIssuer).origin] : [];
    this.headers = headersFor(this.origins);
    this.lacksTokenEndpoint = oidcIssuer !== undefined && oidcConsoleClientId !== undefined;
  }

  async use(request: Request, response: Response, next: NextFunction): Promise<void> {
    // Only the page's own policy counts, so its files do not wait.
    if (this.lacksTokenEndpoint && /\/(index\.html)?(\?|$)/.test(request.originalUrl))
      await Promise.race([this.allowTokenEndpoint(), sleep(DISCOVERY_WAIT_MS, undefined, { ref: false })]);
    this.headers(request, response, next);
  }

  /** After a failure, the next page tries again. `Tokens` logs the cause once somebody signs in. */
  private async allowTokenEndpoint(): Promise<void> {
    const discovered = await this.issuer.discover().catch(() => undefined);
    if (!discovered) return;
    const origin = URL.parse(String(discovered.tokenEndpoint))?.origin ?? '';
    if (PLAIN_ORIGIN.test(origin)) this.headers = headersFor([...this.origins, origin]);
    this.lacksTokenEndpoint = false;
  }
}
