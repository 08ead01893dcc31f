/**
 * Returns `keep`, which passes on what it is given and later stops it (or drops it), newest first. `hook` is
 * `afterEach` or `afterAll`.
 */
export function useCleanup(hook) {
  const kept = [];
  hook(async () => {
    for (const thing of kept.splice(0).reverse()) await (thing.stop ?? thing.drop)();
  });
  return async (starting) => {
    const thing = await starting;
    kept.push(thing);
    return thing;
  };
}
