import { ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { Caller } from '../access/caller.js';
import type { Dto } from '../validation/check.js';
import { HEADERS, type Header } from './headers.js';

/** What a route takes from its request. */
export interface RouteArguments {
  /** Path parameters, each a UUID. */
  ids: string[];
  headers: Header[];
  query?: Dto;
  body?: Dto;
}

interface Parameter {
  index: number;
  data?: string;
  pipes?: unknown[];
}

/** Nest keeps each parameter under `<source>:<index>`. A custom decorator's source is random text, which may begin with a digit. */
const sourceOf = (slot: string) => Number(slot.split(':')[0]) as unknown as RouteParamtypes;

/**
 * Adds what a handler declares with `@Body`, `@Query`, `@Param` and `@Headers` to `route`, and points those parameters at
 * what `ArgumentsGuard` checked. Otherwise an application's global pipes would get them next, and Nest's own
 * `ValidationPipe` already drops `__proto__` keys and breaks exact numbers. Host parameters are the one kind that Nest
 * reads from the request by name and gives to no pipe. A parameter with pipes of its own is left to Nest.
 */
export function bindArguments(
  target: object,
  key: string | symbol,
  route: RouteArguments,
): { takesResponse: boolean } {
  const parameters = (Reflect.getMetadata(ROUTE_ARGS_METADATA, target.constructor, key) ?? {}) as Record<
    string,
    Parameter
  >;
  const types = Reflect.getMetadata('design:paramtypes', target, key) as Dto[];

  const bound = Object.entries(parameters)
    .sort(([, one], [, other]) => one.index - other.index)
    .map(([slot, parameter]) => {
      const type = types[parameter.index] as Dto;
      const data = parameter.pipes?.length ? undefined : declare(route, sourceOf(slot), type, parameter.data);
      return data
        ? [`${RouteParamtypes.HOST}:${parameter.index}`, { ...parameter, data }]
        : [slot, parameter];
    });
  Reflect.defineMetadata(ROUTE_ARGS_METADATA, Object.fromEntries(bound), target.constructor, key);
  return {
    takesResponse: Object.keys(parameters).some((slot) => sourceOf(slot) === RouteParamtypes.RESPONSE),
  };
}

/** Gives the name under which the guard keeps the parameter's value. */
function declare(
  route: RouteArguments,
  source: RouteParamtypes,
  type: Dto,
  name: string | undefined,
): string | undefined {
  if ((type as unknown) === Caller) return 'caller';
  if (name === undefined && (source === RouteParamtypes.BODY || source === RouteParamtypes.QUERY)) {
    const part = source === RouteParamtypes.BODY ? 'body' : 'query';
    route[part] = type;
    return part;
  }
  if (name !== undefined && source === RouteParamtypes.PARAM) {
    if (!route.ids.includes(name)) route.ids.push(name);
    return name;
  }
  const header = HEADERS.find(
    (each) => source === RouteParamtypes.HEADERS && each.name.toLowerCase() === name?.toLowerCase(),
  );
  if (header) route.headers.push(header);
  return header?.name;
}
