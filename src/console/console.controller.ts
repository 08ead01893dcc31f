import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { Get, Next, Param, Req, Res } from '@nestjs/common';
import type { NextFunction, Request, Response } from 'express';
import { Open } from '../access/tenant.guard.js';
import { audiencesOf, Settings } from '../config/settings.js';
import { RunfeedController } from '../http/operation.js';
import type { ConsoleConfig } from './console-config.js';

const FILES = join(dirname(createRequire(import.meta.url).resolve('runfeed/package.json')), 'dist/console');

/** Every address that it gives out is relative, so that the console also works behind a path prefix. */
@RunfeedController()
export class ConsoleController {
  constructor(private readonly settings: Settings) {}

  @Open()
  @Get()
  getRoot(@Res() response: Response): void {
    response.redirect('console/');
  }

  @Open()
  @Get('console')
  getPage(@Req() request: Request, @Res() response: Response, @Next() next: NextFunction): void {
    if (request.path.endsWith('/')) this.getFile('index.html', response, next);
    else this.getRoot(response);
  }

  @Open()
  @Get('console/config.json')
  getConfig(): ConsoleConfig {
    const { oidcIssuer: issuer, oidcConsoleClientId: client_id, oidcConsoleScope: scope } = this.settings;
    const [audience] = this.settings.oidcAudienceClaim === 'aud' ? audiencesOf(this.settings) : [];
    const params = {
      ...(audience && { audience }),
      ...Object.fromEntries(new URLSearchParams(this.settings.oidcConsoleParams)),
    };
    return {
      oidc: issuer && client_id ? { issuer, client_id, scope, params } : null,
      heartbeat_s: this.settings.heartbeatS,
    };
  }

  @Open()
  @Get('console/:file')
  getFile(@Param('file') file: string, @Res() response: Response, @Next() next: NextFunction): void {
    response.sendFile(file, { root: FILES, acceptRanges: false }, () => {
      if (!response.headersSent) next();
    });
  }
}
