// Moves the demo's runs into the past, behind Runfeed's back: neither its API nor its library can. It reads the tables
// and columns from the catalog, so it moves a time that a later version adds to a run too.
import sql, { raw } from 'sql-template-tag';

const ISO_TIME = String.raw`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z`;

/**
 * A mark gives the `planned` time of a run's event at `index`, and of a `deadline` that led to it. Every time that is
 * stored for the run becomes the planned time of the mark that was written nearest to it.
 */
export function backdate(database, marks) {
  return database.transaction(async (session) => {
    await session.rows(sql`
      CREATE TEMP TABLE marks ON COMMIT DROP AS
      SELECT m.run_id, unnest(array_remove(ARRAY[c.created_at, m.deadline], NULL)) AS written, m.planned
      FROM json_to_recordset(${JSON.stringify(marks)}::text::json)
        m (run_id uuid, index integer, deadline timestamptz, planned timestamptz)
      JOIN runfeed.event_chunks c ON c.run_id = m.run_id AND c.first_index = m.index`);
    await session.rows(
      raw(`
      CREATE INDEX ON marks (run_id);
      CREATE FUNCTION pg_temp.moved(run uuid, at timestamptz) RETURNS timestamptz STRICT LANGUAGE sql AS $$
        SELECT planned FROM marks WHERE run_id = run ORDER BY greatest(written - at, at - written), planned LIMIT 1
      $$;
      CREATE FUNCTION pg_temp.moved(run uuid, json_text text) RETURNS text STRICT LANGUAGE plpgsql AS $$
      DECLARE found text[];
      BEGIN
        FOR found IN SELECT regexp_matches(json_text, '${ISO_TIME}', 'g') LOOP
          json_text := replace(json_text, found[1],
            to_char(pg_temp.moved(run, found[1]::timestamptz) AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'));
        END LOOP;
        RETURN json_text;
      END $$`),
    );
    for (const { name, run, times, texts } of await tablesOfRuns(session)) {
      const changes = [
        ...times.map((column) => `${column} = pg_temp.moved(${run}, ${column})`),
        ...texts.map(
          (column) =>
            `${column} = CASE WHEN ${column} LIKE '%:__.___Z%' THEN pg_temp.moved(${run}, ${column}) ELSE ${column} END`,
        ),
      ];
      if (changes.length > 0) await session.rows(raw(`UPDATE runfeed.${name} SET ${changes.join()}`));
    }
  });
}

/** Each table whose rows belong to runs, a row's run, and the columns that may hold times, alone or in JSON. */
function tablesOfRuns(session) {
  return session.rows(sql`
    SELECT table_name::text AS name, CASE
        WHEN table_name = 'runs' THEN 'id'
        WHEN bool_or(column_name = 'run_id') THEN 'run_id'
        ELSE '(SELECT p.run_id FROM runfeed.pauses p WHERE p.id = pause_id)'
      END AS run,
      coalesce(array_agg(quote_ident(column_name)) FILTER (WHERE udt_name = 'timestamptz'), '{}') AS times,
      coalesce(array_agg(quote_ident(column_name)) FILTER (WHERE udt_name = 'text'), '{}') AS texts
    FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
    WHERE table_schema = 'runfeed' AND table_type = 'BASE TABLE' AND is_generated = 'NEVER'
    GROUP BY table_name HAVING table_name = 'runs' OR bool_or(column_name IN ('run_id', 'pause_id'))`);
}
