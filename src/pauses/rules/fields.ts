/** The fields of a JSON value, as locks, schemas and their refusals find and name them. */
import { InvalidArgumentError } from '../../domain/errors.js';
import { isJsonObject, type Json, type JsonObject } from '../../domain/json.js';
import { LIMITS } from '../../domain/limits.js';

/** A member of an object or an item of a list, and never an inherited property. */
export function partOf(holder: Json | undefined, key: string): Json | undefined {
  const hasPart = (isJsonObject(holder) || Array.isArray(holder)) && Object.hasOwn(holder, key);
  return hasPart ? (holder as JsonObject)[key] : undefined;
}

/** The path of that part, such as `items[0].sku`, given the holder's. */
export function pathTo(path: string, holder: Json | undefined, key: string): string {
  const isPlain = /^[A-Za-z_]\w*$/.test(key);
  const step = Array.isArray(holder)
    ? `[${key}]`
    : isPlain
      ? `${path && '.'}${key}`
      : `[${JSON.stringify(key)}]`;
  return (path + step).slice(0, LIMITS.nameChars);
}

/** The console reads the path out of this wording, to mark the input that is at fault. */
export function fieldRefusal(argument: string, path: string, fault: string): InvalidArgumentError {
  return new InvalidArgumentError(
    path ? `In ${argument}, the field ${path} ${fault}.` : `${argument} ${fault}.`,
  );
}
