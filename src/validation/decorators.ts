/** Runfeed's own class-validator constraints, each with the Swagger schema that says the same. */
import { applyDecorators } from '@nestjs/common';
import {
  buildMessage,
  IsBoolean,
  IsIn,
  IsInt,
  IsNumber,
  IsObject,
  Max,
  Min,
  ValidateBy,
  ValidateIf,
  type ValidationOptions,
} from 'class-validator';
import { isJsonObject } from '../domain/json.js';
import { LIMITS } from '../domain/limits.js';
import { EXPECTED, isCallId, isJson, isName, isReader, UUID } from '../domain/values.js';
import { checked, Normalize, NullIsAbsent, type Dto } from './check.js';
import { ApiProperty, ApiPropertyOptional } from './swagger.js';

type Schema = NonNullable<Parameters<typeof ApiProperty>[0]>;
type Constraint = (options?: Pick<ValidationOptions, 'each'>) => PropertyDecorator;

export const ANY_JSON: Schema = { allOf: [{}] };
export const NON_NULL_JSON: Schema = { allOf: [{ not: { enum: [null] } }] };
export const ANY_OBJECT: Schema = { type: 'object', additionalProperties: true };
export const INTEGER: Schema = { type: 'integer' };
export const ID: Schema = { type: String, format: 'uuid' };
export const TIME: Schema = { type: String, format: 'date-time' };
export const orNull = (schema: Schema = { type: String }) => ({ ...schema, nullable: true }) as Schema;

/** @param expected completes "x must be ...". */
export function constraint(
  expected: string,
  validate: (value: unknown) => boolean,
  schema: object = {},
): Constraint {
  return (options) => {
    const defaultMessage = buildMessage((each) => `${each}$property must be ${expected}`, options);
    return applyDecorators(
      ValidateBy({ name: expected, validator: { validate, defaultMessage } }, options),
      ApiProperty(options?.each ? { type: 'array', items: schema } : schema),
    );
  };
}

export function matching(
  pattern: RegExp,
  expected: string,
  schema: object = { pattern: pattern.source },
): Constraint {
  return constraint(expected, (value) => typeof value === 'string' && pattern.test(value), {
    type: 'string',
    ...schema,
  });
}

type Docs = { description: string; example?: unknown };

/** Unlike class-validator's `IsOptional`, it does not let null through: for where absence is the less safe choice. */
export function Optional(docs?: Docs): PropertyDecorator {
  return applyDecorators(
    ValidateIf((_, value) => value !== undefined),
    ApiPropertyOptional(docs),
  );
}

/** Null counts as absent, which is how many languages send an option that was not set. */
export function OptionalOrNull(docs?: Docs): PropertyDecorator {
  return applyDecorators(Optional(docs), NullIsAbsent(), ApiProperty({ nullable: true, required: false }));
}

export function Nullable(): PropertyDecorator {
  return applyDecorators(
    ValidateIf((_, value) => value !== null),
    ApiProperty({ nullable: true }),
  );
}

export const IsName = constraint(EXPECTED.name, isName, {
  type: 'string',
  minLength: 1,
  maxLength: LIMITS.nameChars,
});
export const IsCallId = constraint(EXPECTED.callId, isCallId, {
  type: 'string',
  minLength: 1,
  maxLength: LIMITS.callIdChars,
});
export const IsText = constraint('a string', (value) => typeof value === 'string', { type: 'string' });
export const IsReader = constraint('"user:<subject>" or "group:<name>"', isReader, {
  type: 'string',
  pattern: '^(user|group):.',
});
export const IsJson = constraint(EXPECTED.json, isJson, ANY_JSON);
export const IsArguments = constraint(
  `${EXPECTED.json}, and not null`,
  (value) => value !== null && isJson(value),
  NON_NULL_JSON,
);
export const IsSchema = constraint(
  'a JSON Schema, as an object',
  (value) => isJsonObject(value) && isJson(value),
  ANY_OBJECT,
);

export const IsUuid = matching(UUID, 'a UUID', { format: 'uuid' });

export function IsId(): PropertyDecorator {
  return applyDecorators(
    IsUuid(),
    Normalize((id: string) => id.toLowerCase()),
  );
}

export function oneOf(values: readonly string[]): Constraint {
  return (options) =>
    applyDecorators(IsIn(values, options), ApiProperty({ enum: [...values], isArray: options?.each }));
}

export const IsOneOf = (values: readonly string[]) => oneOf(values)();

function between(minimum: number, maximum: number, type: 'integer' | 'number'): PropertyDecorator {
  const message = `$property must be a ${type === 'integer' ? 'whole ' : ''}number from ${minimum} to ${maximum}`;
  return applyDecorators(
    type === 'integer' ? IsInt({ message }) : IsNumber({}, { message }),
    Min(minimum, { message }),
    Max(maximum, { message }),
    ApiProperty({ type, minimum, maximum }),
  );
}

export const IsIntBetween = (minimum: number, maximum: number) => between(minimum, maximum, 'integer');
export const IsNumberBetween = (minimum: number, maximum: number) => between(minimum, maximum, 'number');
export const IsSeconds = () => IsIntBetween(1, LIMITS.durationS);

/** Its length is checked first, so a list that is too long costs nothing more. */
export function IsList(minItems = 0, maxItems: number = LIMITS.listItems): PropertyDecorator {
  const fits = (value: unknown) =>
    Array.isArray(value) &&
    value.length >= minItems &&
    value.length <= maxItems &&
    !value.includes(undefined);
  return constraint(`a list of ${minItems} to ${maxItems} items`, fits, { minItems, maxItems })();
}

export function IsListOf(IsItem: Constraint, minItems?: number, maxItems?: number): PropertyDecorator {
  return applyDecorators(IsList(minItems, maxItems), IsItem({ each: true }));
}

/** A list of objects that a DTO of their own checks. */
export function IsNestedList(item: Dto, minItems: number, maxItems: number): PropertyDecorator {
  const checkEach = (items: unknown[], path: string) =>
    items.map((each, at) => checked(item, each, (field) => `${path}[${at}].${field}`));
  return applyDecorators(
    IsList(minItems, maxItems),
    IsObject({ each: true }),
    ApiProperty({ type: [item] }),
    Normalize(checkEach),
  );
}

export const IsCursorIndex = () =>
  applyDecorators(
    Optional({ description: 'Start after this event. Without it, start at the first.' }),
    IsIntBetween(0, LIMITS.sequenceIndex),
  );

export const IsPayloadsFlag = () =>
  applyDecorators(
    Optional({ description: 'Show everything as stored. Needs `runs:payloads`.' }),
    IsBoolean(),
  );
