import DataLoader from 'dataloader';

/** Gathers the look-ups of one event-loop turn into one query. */
export function batchByKey<Row>(
  keyOf: (row: Row) => string,
  load: (keys: string[]) => Promise<Row[]>,
): (key: string) => Promise<Row | undefined> {
  const loader = new DataLoader<string, Row | undefined>(
    async (keys) => {
      const rows = new Map((await load([...new Set(keys)])).map((row) => [keyOf(row), row]));
      return keys.map((key) => rows.get(key));
    },
    { cache: false, batchScheduleFn: (dispatch) => setImmediate(dispatch) },
  );
  return (key) => loader.load(key);
}
