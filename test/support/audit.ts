/** Every entry that a search finds, by following its cursors. */
export async function searchAll(api, filters = {}) {
  const entries = [];
  for (let cursor = {}; ;) {
    const page = await api.ok('GET', `/pauses?${new URLSearchParams({ ...filters, ...cursor })}`);
    entries.push(...page.items);
    if (page.next_cursor === null) return entries;
    cursor = { cursor: page.next_cursor };
  }
}

/** Reads RFC 4180 strictly, into an object for each row. */
export function readCsv(text) {
  const cell = /(?:"((?:[^"]|"")*)"|([^",\r\n]*))(,|\r\n)/y;
  const rows = [[]];
  for (cell.lastIndex = text.startsWith('\uFEFF') ? 1 : 0; cell.lastIndex < text.length;) {
    const at = cell.lastIndex;
    const [, quoted, plain, end] = cell.exec(text) ?? [];
    if (!end) throw new Error(`Not CSV at ${JSON.stringify(text.slice(at, at + 40))}`);
    rows.at(-1).push(plain ?? quoted.replaceAll('""', '"'));
    if (end === '\r\n') rows.push([]);
  }
  const [names, ...records] = rows.slice(0, -1);
  return records.map((record) => {
    expect(record).toHaveLength(names.length);
    return Object.fromEntries(names.map((name, at) => [name, record[at]]));
  });
}

export const exportAll = async (api, filters = {}) => {
  const { status, text } = await api.get(`/pauses?${new URLSearchParams({ ...filters, format: 'csv' })}`);
  expect(status).toBe(200);
  return readCsv(text);
};
