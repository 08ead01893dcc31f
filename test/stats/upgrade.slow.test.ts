import { FORMATS, restoreFormat } from '../database/formats.js';
import { useCleanup } from '../support/cleanup.js';
import { KINDS } from '../support/database.js';
import { serve } from '../support/service.js';
import { rollUp } from './history.js';
import { listedRuns, queryOf, recount } from './recount.js';

const keep = useCleanup(afterEach);

test.each(FORMATS.flatMap((format) => KINDS.map((kind) => [format, kind])))(
  'statistics include the runs of storage format %s on %s',
  async (format, kind) => {
    const service = await keep(serve({}, { database: await keep(restoreFormat(format, kind)) }));
    const runs = await listedRuns(service.root);
    const query = {
      from: runs.at(-1).created_at.slice(0, 10),
      to: new Date(Date.parse(runs[0].created_at) + 86_400_000).toISOString(),
      group_by: ['agent_name', 'day'],
    };
    const expected = recount(runs, query);
    expect([expected.total.runs, expected.total.cost_usd > 0, expected.total.answer_p50_s]).toEqual([
      runs.length,
      true,
      expect.any(Number),
    ]);
    const stats = () => service.root.ok('GET', `/stats?${queryOf(query)}`);

    expect(await stats()).toMatchObject(expected);
    await rollUp(service);
    expect((await service.sql('SELECT FROM runfeed.rollups')).length).toBeGreaterThan(0);
    expect(await stats()).toMatchObject(expected);
  },
);
