/** A tool with some properties changed. A spread would lose its getters, and those that a framework hides on it. */
export function copyOf<Tool extends object>(tool: Tool, changes: Partial<Tool>): Tool {
  return Object.create(Object.getPrototypeOf(tool) as object, {
    ...Object.getOwnPropertyDescriptors(tool),
    ...Object.getOwnPropertyDescriptors(changes),
  }) as Tool;
}
