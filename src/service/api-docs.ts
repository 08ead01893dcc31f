import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { Express, RequestHandler } from 'express';
import helmet from 'helmet';

const { resolve } = createRequire(import.meta.url);
/** `tools/api-docs/build.js` writes these. */
const BUILT = join(dirname(resolve('runfeed/package.json')), 'dist/api-docs');

/** Swagger UI at `/docs`, and its document at `/docs-json`. Every address is relative, so they work behind a path prefix. */
export function serveApiDocs(app: Express): void {
  // The service speaks plain HTTP; whether to insist on TLS is for the proxy in front of it.
  const headers = helmet({
    contentSecurityPolicy: { directives: { upgradeInsecureRequests: null } },
    strictTransportSecurity: false,
  });
  const send =
    (file: string, root = BUILT): RequestHandler =>
    (_, response) =>
      response.sendFile(file, { root, acceptRanges: false });
  app.use('/docs', headers);
  for (const file of ['swagger-ui.css', 'swagger-ui-bundle.js', 'favicon-32x32.png'])
    app.get(`/docs/${file}`, send(file, dirname(resolve('swagger-ui-dist/package.json'))));
  app.get(/^\/docs\/$/, (_, response) => response.redirect('../docs'));
  app.get('/docs', send('index.html'));
  app.get('/docs/swagger-ui-init.js', send('swagger-ui-init.js'));
  app.get('/docs-json', send('openapi.json'));
}
