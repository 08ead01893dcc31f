import { applyDecorators } from '@nestjs/common';
import {
  ApiBearerAuth,
  ApiBody,
  ApiHeader,
  ApiOperation,
  ApiParam,
  ApiQuery,
  ApiResponse,
} from '@nestjs/swagger';
import { name, uuid } from '../domain/arguments/rules.js';
import { fieldsOf, schemaOf } from '../domain/arguments/shape.js';
import { ERROR_STATUS, type ErrorCode } from '../domain/wire.js';
import type { OperationSpec } from './operation-spec.js';
import { PROBLEM } from './schemas.js';

export const EXAMPLE_ID = '01b8d9c0-0000-7000-8000-000000000000';

function errorsOf(spec: OperationSpec, path: string): ErrorCode[] {
  const implied: [applies: unknown, codes: ErrorCode[]][] = [
    [spec.needs !== 'open', ['invalid_argument', 'unauthenticated', 'forbidden', 'unavailable']],
    [path.includes(':run_id'), ['run_not_found']],
    [spec.body, ['too_large', 'unsupported_media_type']],
    [spec.idempotent, ['idempotency_conflict']],
    [spec.fenced, ['claim_lost']],
    [true, spec.errors ?? []],
  ];
  return implied.flatMap(([applies, codes]) => (applies ? codes : []));
}

function responses(spec: OperationSpec, path: string): MethodDecorator[] {
  const errors = errorsOf(spec, path);
  const successes = Object.entries(spec.answers).map(
    ([status, [description, schema, mediaType = 'application/json']]) =>
      ApiResponse({ status: Number(status), description, content: schema && { [mediaType]: { schema } } }),
  );
  const failures = [...new Set(errors.map((code) => ERROR_STATUS[code]))].map((status) =>
    ApiResponse({
      status,
      description: errors.flatMap((code) => (ERROR_STATUS[code] === status ? `\`${code}\`` : [])).join(', '),
      content: { 'application/problem+json': { schema: PROBLEM } },
    }),
  );
  return [...successes, ...failures];
}

function parameters(
  { query, body, examples = { empty: {} }, idempotent, fenced, lastEventId }: OperationSpec,
  path: string,
): MethodDecorator[] {
  const inPath = [...path.matchAll(/:(\w+)/g)].map(([, key = '']) =>
    ApiParam({ name: key, schema: uuid.schema, example: EXAMPLE_ID }),
  );
  const inQuery = [...fieldsOf(query ?? null)].map(([key, { rule, description, example }]) =>
    ApiQuery({ name: key, required: false, description, example, schema: rule.schema }),
  );
  const others = [
    idempotent &&
      ApiHeader({
        name: 'Idempotency-Key',
        required: false,
        description: 'Makes a retry safe: it succeeds as the first request did.',
        schema: name.schema,
      }),
    fenced &&
      ApiHeader({
        name: 'Runfeed-Claim',
        required: false,
        description: 'The `claim_id` of your start or claim. The write is refused once that claim is over.',
        schema: uuid.schema,
      }),
    lastEventId &&
      ApiHeader({
        name: 'Last-Event-ID',
        required: false,
        description: 'Resume after the event with this id.',
        schema: lastEventId.schema,
      }),
    body &&
      ApiBody({
        required: [...fieldsOf(body).values()].some((field) => field.required),
        schema: schemaOf(body),
        examples: Object.fromEntries(Object.entries(examples).map(([title, value]) => [title, { value }])),
      }),
  ];
  return [...inPath, ...inQuery, ...others.filter((decorator) => decorator !== undefined)];
}

/** A route's part of the OpenAPI document. */
export function documented(spec: OperationSpec, path: string, operationId: string): MethodDecorator {
  const { summary, needs } = spec;
  const description = [spec.description, needs.includes(':') && `Needs the scope \`${needs}\`.`]
    .filter(Boolean)
    .join('\n\n');
  return applyDecorators(
    ApiOperation({ operationId, summary, description }),
    ...(needs === 'open' ? [] : [ApiBearerAuth()]),
    ...parameters(spec, path),
    ...responses(spec, path),
  );
}
