import { exportAll, searchAll } from '../support/audit.js';
import { useCleanup } from '../support/cleanup.js';
import { KINDS } from '../support/database.js';
import { connect } from '../support/postgres.js';
import { serve } from '../support/service.js';
import { FORMATS, restoreFormat } from './formats.js';

const keep = useCleanup(afterEach);

test.each(FORMATS.flatMap((format) => KINDS.map((kind) => [format, kind])))(
  'every pause of storage format %s on %s is in the audit trail, under each of its filters',
  async (format, kind) => {
    const database = await keep(restoreFormat(format, kind));
    if (database.url) await addAwkwardCalls(database.url);
    const { root } = await keep(serve({}, { database }));
    const own = [];
    for (const { run_id, tenant_id, agent_name } of (await root.ok('GET', '/runs')).items)
      for (const pause of (await root.ok('GET', `/runs/${run_id}/pauses`)).items)
        own.push({ run_id, tenant_id, agent_name, ...pause });

    const all = await searchAll(root);
    expect(new Set(all)).toEqual(new Set(own));
    expect(new Set(all.map((entry) => entry.kind)).size).toBe(4);
    expect(new Set((await exportAll(root)).map((row) => row.pause_id)).size).toBe(own.length);
    for (const entry of all) {
      const { tenant_id, agent_name, kind, outcome, answered_by } = entry;
      const filters = [
        { agent_name },
        { kind },
        outcome && { outcome },
        answered_by && { answered_by: answered_by.replace('Example', 'EXAMPLE') },
      ];
      for (const filter of [...filters, ...entry.tool_calls.map(({ name }) => ({ tool: name }))].filter(
        Boolean,
      ))
        expect(await searchAll(root, { ...filter, ...(tenant_id && { tenant_id }) })).toContainEqual(entry);
    }
  },
);

/** Calls that the stored format allows, and that PostgreSQL's JSON functions choke on. */
async function addAwkwardCalls(url) {
  const calls = ['back\\u0000slash', 'émoji 😀'].map((name) => ({
    id: name,
    name,
    params: ['\0', '\ud800', '\\\0'],
    target: 'server',
    editable: false,
  }));
  const { client, stop } = await connect(url);
  const { rowCount } = await client
    .query(
      `UPDATE runfeed.pauses SET content = replace(content, '"tool_calls":[{', $1) WHERE kind = 'client_tool'`,
      [`"tool_calls":[${JSON.stringify(calls).slice(1, -1)},{`],
    )
    .finally(stop);
  expect(rowCount).toBeGreaterThan(0);
}
