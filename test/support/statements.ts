import { jest } from '@jest/globals';
import { Database } from '../../src/database/database.js';
import { RecurringSql } from '../../src/database/kept-plans.js';

export function watchStatements(service) {
  /** The production statements on a table that some work runs, each with the rows that it returned. */
  async function statementsOf(table, work) {
    const database = service.app.get(Database);
    const rows = database.rows.bind(database);
    const seen = [];
    const spy = jest.spyOn(database, 'rows').mockImplementation(async (statement) => {
      const result = await rows(statement);
      if (table.test(statement.text)) seen.push({ statement, result });
      return result;
    });
    await work().finally(() => spy.mockRestore());
    expect(seen.length).toBeGreaterThan(0);
    return seen;
  }

  /** How many table rows a statement touches, kept or not. `prepare` runs first, on the same connection. */
  function rowsTouched({ statement }, prepare?) {
    return service.app.get(Database).transaction(async ({ manager }) => {
      const soFar = async () => {
        const [{ rows }] = await manager.query(`
        SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0))::integer AS rows FROM pg_stat_xact_user_tables WHERE schemaname = 'runfeed'`);
        return rows;
      };
      await prepare?.(manager);
      // Once a table has been vacuumed, a scan of an index alone would touch no row and go uncounted.
      await manager.query('SET LOCAL enable_indexonlyscan = off');
      const under = async (plans) => {
        await manager.query(`SET LOCAL plan_cache_mode = ${plans}`);
        const before = await soFar();
        const result = await manager.query(statement.text, statement.values);
        const touched = (await soFar()) - before;
        expect(touched).toBeGreaterThanOrEqual(result.length);
        return touched;
      };
      const whenKept = statement instanceof RecurringSql ? await under('force_generic_plan') : 0;
      return Math.max(whenKept, await under('auto'));
    });
  }

  return { statementsOf, rowsTouched };
}
