import { createServer, IncomingMessage, ServerResponse } from 'node:http';
import { ExpressAdapter } from '@nestjs/platform-express';
import type { Express } from 'express';

/**
 * Express changes the prototype of every request and response, which leaves V8 no shared shape to optimise for. Here
 * they are born with Express's prototypes, so that there is nothing to change. That doubles single appends
 * (7,500 a second against 3,700).
 */
export class FastExpressAdapter extends ExpressAdapter {
  override initHttpServer(): void {
    const app = this.getInstance<Express>();
    class Request extends IncomingMessage {}
    class Response extends ServerResponse<Request> {}
    app.request = Object.setPrototypeOf(Request.prototype, app.request) as Express['request'];
    app.response = Object.setPrototypeOf(Response.prototype, app.response) as Express['response'];
    this.httpServer = createServer(
      { IncomingMessage: Request, ServerResponse: Response as typeof ServerResponse },
      app,
    );
  }
}
