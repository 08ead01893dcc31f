/** Writes the OpenAPI document and Swagger UI's page to dist/api-docs, so that the service needs no @nestjs/swagger to serve them. */
import { readFileSync, writeFileSync } from 'node:fs';
import { NestFactory } from '@nestjs/core';
import * as swagger from '@nestjs/swagger';
import { build } from 'esbuild';
import { ServiceModule } from '../../dist/src/service/service.module.js';
import { applySwaggerDecorators } from '../../dist/src/validation/swagger.js';

const INTRODUCTION = `Watch and approve AI-agent runs.

1. Press **Authorize** and paste a key. The demo prints one. On the embedded database, the service keeps one in \`.runfeed/root-key\`.
2. **Start a run**, **append events** and **pause** it, then **approve**, **claim** and **finish** it.

Their examples run as they stand: this page fills in the \`run_id\` and \`expected_pause_id\` of the run or pause that you last made on it.`;

const TAGS = [
  'Runs',
  'Events',
  'Pauses',
  'Answers',
  'Claims',
  'Bulk',
  'Live feeds',
  'Webhooks',
  'Access',
  'Operations',
];

const builder = new swagger.DocumentBuilder()
  .setTitle('Runfeed')
  .setDescription(INTRODUCTION)
  .setVersion(JSON.parse(readFileSync('package.json', 'utf8')).version)
  // Relative to the document, so that calls stay under any path prefix.
  .addServer('.', 'This service')
  .addBearerAuth({ type: 'http', scheme: 'bearer', bearerFormat: 'API key or JWT' });
for (const tag of TAGS) builder.addTag(tag);

applySwaggerDecorators(swagger, '');
// A preview makes no provider, and so opens no database.
const app = await NestFactory.create(ServiceModule.register({}), { preview: true, logger: ['error'] });
const document = swagger.SwaggerModule.createDocument(app, builder.build());
const { schemas } = document.components;
for (const [title, schema] of Object.entries(schemas))
  Object.assign(schema, { title, additionalProperties: false });

/** OpenAPI 3.0 has no way to say that a reference may be null, and wants null among the values of a nullable enum. */
function spellOutNull(_, schema) {
  if (schema?.nullable !== true) return schema;
  if (schema.enum) return { ...schema, enum: [...new Set([...schema.enum, null])] };
  const reference = schema.allOf?.[0].$ref;
  return reference ? { ...schemas[reference.split('/').pop()], nullable: true } : schema;
}

await build({
  entryPoints: ['index.html', 'swagger-ui-init.js'].map((file) => `tools/api-docs/${file}`),
  outdir: 'dist/api-docs',
  loader: { '.html': 'copy' },
  bundle: true,
  logLevel: 'warning',
});
writeFileSync('dist/api-docs/openapi.json', JSON.stringify(document, spellOutNull));
