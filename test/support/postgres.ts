import pg from 'pg';

/** A connection of the test's own. `sql` gives a statement's rows. */
export async function connect(url) {
  const client = new pg.Client(url).on('error', () => undefined);
  await client.connect();
  const sql = async (text, values) => (await client.query(text, values)).rows;
  return {
    client,
    sql,
    /** Opens a transaction that holds a run's lock. */
    async lockRun(runId) {
      await sql('BEGIN');
      await sql('SELECT FROM runfeed.runs WHERE id = $1 FOR UPDATE', [runId]);
    },
    /** How many statements in this database are waiting for a lock. */
    async lockWaits() {
      await sql('SELECT pg_stat_clear_snapshot()');
      const waiting =
        "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
      return (await sql(waiting)).length;
    },
    stop: () => client.end(),
  };
}
