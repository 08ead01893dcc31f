/** A tool with some properties changed. A spread would lose its getters, and those that a framework hides on it. */
export function copyOf<Tool extends object>(tool: Tool, changes: Partial<Tool>): Tool {
  return Object.create(Object.getPrototypeOf(tool) as object, {
    ...Object.getOwnPropertyDescriptors(tool),
    ...Object.getOwnPropertyDescriptors(changes),
  }) as Tool;
}

/** Stands in for an instance, with some methods replaced. The others stay bound to it, since a proxy lacks its private fields. */
export function withMethods<Target extends object>(target: Target, methods: Partial<Target>): Target {
  return new Proxy(target, {
    get(_, key): unknown {
      if (Object.hasOwn(methods, key)) return Reflect.get(methods, key);
      const value: unknown = Reflect.get(target, key);
      return typeof value === 'function' && key !== 'constructor' ? value.bind(target) : value;
    },
  });
}
