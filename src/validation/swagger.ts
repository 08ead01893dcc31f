import type * as Swagger from '@nestjs/swagger';

/**
 * Swagger's decorators are applied only once it has loaded. It is an optional peer: for an application that has none, npm
 * would pick its latest version, and then refuse to install that beside an older Nest.
 */
type AnyDecorator = (target: object, key?: string | symbol, descriptor?: PropertyDescriptor) => void;
type Make = (swagger: typeof Swagger) => PropertyDecorator | MethodDecorator | ClassDecorator;

const pending: { make: Make; place: Parameters<AnyDecorator> }[] = [];

export function withSwagger(make: Make): AnyDecorator {
  return (...place) => void pending.push({ make, place });
}

export const ApiProperty = (options?: Swagger.ApiPropertyOptions) =>
  withSwagger((swagger) => swagger.ApiProperty(options));
export const ApiPropertyOptional = (options?: Swagger.ApiPropertyOptions) =>
  withSwagger((swagger) => swagger.ApiPropertyOptional(options));

/** For a class that has no field of its own, so that it gets its name all the same. */
export const ApiSchema = () => withSwagger(() => () => undefined);

/** As Swagger's own, for the classes of responses. */
export function IntersectionType<One extends object, Other extends object>(
  one: new () => One,
  other: new () => Other,
): new () => One & Other {
  const Both = class extends (one as new () => object) {};
  const declared = pending.filter(({ place: [target] }) => target === other.prototype);
  for (const {
    make,
    place: [target, field = ''],
  } of declared) {
    Reflect.metadata('design:type', Reflect.getMetadata('design:type', target, field))(Both.prototype, field);
    withSwagger(make)(Both.prototype, field);
  }
  return Both as new () => One & Other;
}

/** The prefix keeps Runfeed's `Run` or `Key` apart from an application's own. */
export function applySwaggerDecorators(swagger: typeof Swagger, schemaPrefix: string): void {
  for (const { make, place } of pending.splice(0)) {
    const type = typeof place[0] === 'function' ? place[0] : place[0].constructor;
    swagger.ApiSchema({ name: schemaPrefix + type.name })(type);
    (make(swagger) as AnyDecorator)(...place);
  }
}
