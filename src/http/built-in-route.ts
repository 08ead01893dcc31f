import { PATH_METADATA } from '@nestjs/common/constants.js';
import type { Request } from 'express';
import { ROUTE_ARGUMENTS } from './arguments.guard.js';

/** The part of Express's router that says where a request will go. */
interface Layer {
  match(path: string): unknown;
  route?: { stack: { method?: string; handle: object }[] };
}

/** For middleware: whether one of Runfeed's own routes will take the request, and none of the application's could. */
export function isForBuiltInRoute({ app, method, baseUrl, path }: Request): boolean {
  const layers = (app.router as unknown as { stack: Layer[] }).stack;
  const handlers = layers
    .flatMap((layer) => (layer.route && layer.match(baseUrl + path) ? layer.route.stack : []))
    .filter((step) => step.method === undefined || step.method === method.toLowerCase())
    .map((step) => step.handle)
    // Nest mounts middleware as routes too, and copies a controller's metadata only to its handlers.
    .filter((handle) => Reflect.hasMetadata(PATH_METADATA, handle));
  return handlers.length > 0 && handlers.every((handle) => Reflect.hasMetadata(ROUTE_ARGUMENTS, handle));
}
