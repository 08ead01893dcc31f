/** The activity log is numbered in the background, so only its size counts; and of a webhook, only its secrets. */
const TABLES = ['runs', 'run_readers', 'event_chunks', 'pauses', 'receipts', 'keys'];

/** Changes with any write that a request makes. `database` is anything with TypeORM's `query`. */
export async function fingerprint(database) {
  // A row's xmin changes whenever it is written, even with the values that it had.
  const sums = TABLES.map(
    (table) =>
      `(SELECT count(*) || ':' || coalesce(sum(xmin::text::bigint), 0) FROM runfeed.${table}) AS ${table}`,
  );
  return (
    await database.query(`
      SELECT ${sums.join(', ')}, (SELECT count(*) FROM runfeed.activity) AS activity,
        (SELECT string_agg(secrets::text, '' ORDER BY id) FROM runfeed.webhooks WHERE key_id IS NOT NULL) AS webhooks`)
  )[0];
}
