import type { INestApplication } from '@nestjs/common';
import { DocumentBuilder, SwaggerModule, type OpenAPIObject } from '@nestjs/swagger';
import helmet from 'helmet';
import { VERSION } from './version.js';

const INTRODUCTION = `Watch and approve AI-agent runs.

1. Press **Authorize** and paste a key. With the embedded database, the root key is in \`.runfeed/root-key\`.
2. **Start a run**, and use its \`run_id\` in the other routes.
3. **Append events** and **pause** it, then **approve** with its \`pause_id\`, **claim** it and **finish** it.`;

const TAGS = ['Runs', 'Events', 'Pauses', 'Answers', 'Claims', 'Live feeds', 'Access', 'Operations'];

/** Moves each titled schema to `components`, so that generated clients get named types. */
function nameSchemas(document: OpenAPIObject): OpenAPIObject {
  const schemas: Record<string, object> = {};
  const paths = JSON.parse(
    JSON.stringify(document.paths),
    (_, value: { title?: unknown; type?: unknown; nullable?: unknown } | null) => {
      // OpenAPI 3.0 has no way to say that a reference may be null.
      if (typeof value?.title !== 'string' || value.type !== 'object' || value.nullable) return value;
      schemas[value.title] = value;
      return { $ref: `#/components/schemas/${value.title}` };
    },
  ) as OpenAPIObject['paths'];
  return { ...document, paths, components: { ...document.components, schemas } };
}

/** Swagger UI at `/docs`, and its document at `/docs-json`. */
export function serveApiDocs(app: INestApplication): void {
  const builder = new DocumentBuilder()
    .setTitle('Runfeed')
    .setDescription(INTRODUCTION)
    .setVersion(VERSION)
    .addBearerAuth({ type: 'http', scheme: 'bearer', bearerFormat: 'API key or JWT' });
  for (const tag of TAGS) builder.addTag(tag);
  // The service speaks plain HTTP; whether to insist on TLS is for the proxy in front of it.
  app.use(
    '/docs',
    helmet({
      contentSecurityPolicy: { directives: { upgradeInsecureRequests: null } },
      strictTransportSecurity: false,
    }),
  );
  SwaggerModule.setup('docs', app, () => nameSchemas(SwaggerModule.createDocument(app, builder.build())), {
    raw: ['json'],
    customSiteTitle: 'Runfeed API',
    swaggerOptions: { tryItOutEnabled: true, validatorUrl: null },
  });
}
