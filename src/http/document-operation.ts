import type * as Swagger from '@nestjs/swagger';
import { applyDecorators } from '@nestjs/common';
import { validateSync } from 'class-validator';
import { ERROR_STATUS, type ErrorCode } from '../wire.js';
import type { OperationSpec } from './operation.js';
import { Problem } from './problem.dto.js';
import type { RouteArguments } from './route-arguments.js';

export const EXAMPLE_ID = '01b8d9c0-0000-7000-8000-000000000000';

function errorsOf({ scope, errors = [] }: OperationSpec, { body, headers }: RouteArguments): ErrorCode[] {
  const ofAccess: ErrorCode[] =
    scope === 'open'
      ? []
      : ['invalid_argument', 'unauthenticated', 'forbidden', 'rate_limited', 'unavailable'];
  const ofBody: ErrorCode[] = body ? ['too_large', 'unsupported_media_type'] : [];
  return [...ofAccess, ...ofBody, ...headers.flatMap((header) => header.errors), ...errors];
}

/** A route's part of the OpenAPI document. */
export function documentOperation(
  swagger: typeof Swagger,
  spec: OperationSpec,
  route: RouteArguments,
  operationId: string,
): MethodDecorator {
  const { summary, scope, alsoNeeds, produces, alsoProduces, examples = { empty: {} } } = spec;
  const { ids, query, headers, body } = route;
  const scopes = [scope].flat().filter((each) => each.includes(':'));
  const also = alsoNeeds ? ` with \`${alsoNeeds}\`` : '';
  const description = [
    spec.description,
    scopes.length > 0 && `Needs the scope \`${scopes.join('` or `')}\`${also}.`,
  ]
    .filter(Boolean)
    .join('\n\n');
  const errors = errorsOf(spec, route);
  const problem = { 'application/problem+json': { schema: { $ref: swagger.getSchemaPath(Problem) } } };
  const successes = Object.entries(spec.responses).map(([status, [description, type, nullable]]) => ({
    status: Number(status),
    description,
    ...(produces && status === '200'
      ? { content: { [produces]: { schema: { type: 'string' } } } }
      : alsoProduces && type
        ? {
            content: {
              'application/json': { schema: { $ref: swagger.getSchemaPath(type) } },
              [alsoProduces]: { schema: { type: 'string' } },
            },
          }
        : { type, nullable: nullable && true }),
  }));
  const failures = [...new Set(errors.map((code) => ERROR_STATUS[code]))].map((status) => ({
    status,
    description: errors.flatMap((code) => (ERROR_STATUS[code] === status ? `\`${code}\`` : [])).join(', '),
    content: problem,
  }));
  const bodies = Object.fromEntries(Object.entries(examples).map(([title, value]) => [title, { value }]));
  const isBodyNeeded = body && validateSync(new body(), { forbidUnknownValues: false }).length > 0;
  return applyDecorators(
    swagger.ApiOperation({ operationId, summary, description }),
    swagger.ApiExtraModels(Problem, ...Object.values(spec.responses).flatMap(([, type]) => type ?? [])),
    ...(scope === 'open' ? [] : [swagger.ApiBearerAuth()]),
    ...ids.map((name) =>
      swagger.ApiParam({ name, schema: { type: 'string', format: 'uuid' }, example: EXAMPLE_ID }),
    ),
    ...(query ? [swagger.ApiQuery({ type: query })] : []),
    ...headers.map(({ name, description, schema }) =>
      swagger.ApiHeader({ name, description, schema, required: false }),
    ),
    ...(body ? [swagger.ApiBody({ type: body, required: isBodyNeeded, examples: bodies })] : []),
    ...[...successes, ...failures].map((response) => swagger.ApiResponse(response)),
  );
}
