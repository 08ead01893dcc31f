/** The audit trail as a spreadsheet. It is made from entries, so it holds nothing that they hide. */
import { stringify } from 'csv-stringify/sync';
import { stringifyJson } from '../../domain/json.js';
import type { AuditedCall, AuditEntry } from '../../wire.js';

/** Excel holds 32,767 characters in a cell, and puts the rest of a longer one in rows of its own. */
const MAX_CELL_CHARS = 32_000;

/** A spreadsheet would run it, or drop its apostrophe. The last four are the full-width signs. */
const FORMULA = /^(?:[\t\r\n']|\s*[=+\-@\uFF1D\uFF0B\uFF0D\uFF20])/;
const CONSTANT = /^\s*(?:true|false|#[\w/]+[!?]?)\s*$/i;
const MONTHS =
  'jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?';
/** With a digit in it, a spreadsheet would make a number or a date of it, and round it or drop its zeros. */
const FIGURE = new RegExp(String.raw`^(?:[\d\s.,:/%()+\-\p{Sc}]|(?<=[\d.])e|[ap]m|${MONTHS})+$`, 'iu');

const wouldChange = (text: string) =>
  FORMULA.test(text) || CONSTANT.test(text) || (/\d/.test(text) && FIGURE.test(text));

/** Somebody's own text, which must open as that text. */
function text(value: string | null | undefined): string | undefined {
  if (!value) return undefined;
  const cut =
    value.length > MAX_CELL_CHARS
      ? `${value.slice(0, MAX_CELL_CHARS)} [cut: ${value.length} characters in all]`
      : value;
  return (wouldChange(cut) ? "'" : '') + cut.replaceAll('\0', '\uFFFD');
}

const json = (value: unknown) => (value == null ? undefined : text(stringifyJson(value)));

type Cell = string | number | boolean | null | undefined;

const OF_PAUSE = {
  created_at: (entry) => entry.created_at,
  answered_at: (entry) => entry.answered_at,
  outcome: (entry) => entry.outcome,
  answered_by: (entry) => text(entry.answered_by),
  answered_by_name: (entry) => text(entry.answered_by_name),
  agent_name: (entry) => text(entry.agent_name),
  kind: (entry) => entry.kind,
} satisfies Record<string, (entry: AuditEntry) => Cell>;

/** Where one person decides, a rejection is theirs. */
const isRejectedAlone = (call: AuditedCall, entry: AuditEntry) =>
  call.approved === false && entry.required_approvals === 1;

const OF_CALL = {
  tool: (call) => text(call.name),
  approved: (call) => call.approved,
  reason: (call) => text(call.reason),
  rejected_by: (call, entry) => text(isRejectedAlone(call, entry) ? entry.answered_by : call.rejected_by),
  rejected_by_name: (call, entry) =>
    text(isRejectedAlone(call, entry) ? entry.answered_by_name : call.rejected_by_name),
  params: (call) => json(call.params),
  edited_params: (call) => json(call.edited_params),
  args_hidden: (call) => call.args_hidden,
  success: (call) => call.success,
  result: (call) => json(call.result),
  error: (call) => json(call.error),
  call_id: (call) => text(call.id),
} satisfies Record<string, (call: AuditedCall, entry: AuditEntry) => Cell>;

const DETAILS = {
  question: (entry) => text(entry.question),
  text: (entry) => text(entry.text),
  value: (entry) => json(entry.value),
  message: (entry) => text(entry.message),
  pause_reason: (entry) => text(entry.reason),
  approvers: (entry) => json(entry.approvers),
  required_approvals: (entry) => entry.required_approvals,
  answered_with_key_id: (entry) => entry.answered_with_key_id,
  tenant_id: (entry) => text(entry.tenant_id),
  run_id: (entry) => entry.run_id,
  pause_id: (entry) => entry.pause_id,
} satisfies Record<string, (entry: AuditEntry) => Cell>;

/** Each person's answer, with what they decided of one call. */
function answersTo({ answers }: AuditEntry, at: number): Cell {
  const given = answers.map(({ decisions, ...answer }) => ({
    ...answer,
    approved: decisions[at]?.approved,
    reason: decisions[at]?.reason,
  }));
  return given.length > 0 ? json(given) : undefined;
}

const cellsOf = (columns: Record<string, (entry: AuditEntry) => Cell>, entry: AuditEntry) =>
  Object.values(columns).map((cell) => cell(entry));

const cellsOfCall = (call: AuditedCall | undefined, entry: AuditEntry) =>
  Object.values(OF_CALL).map((cell) => call && cell(call, entry));

const COLUMNS = [...Object.keys({ ...OF_PAUSE, ...OF_CALL, ...DETAILS }), 'answers'];

/** Where a comma is the decimal point, a spreadsheet parts cells at a semicolon or a tab. */
const FORMAT = { record_delimiter: 'windows', quoted_match: /[\r\n\t;]/, cast: { boolean: String } };

/** With a byte order mark, without which Excel does not read UTF-8. */
export const CSV_HEADER = stringify([COLUMNS], { ...FORMAT, bom: true });

/** The last row of a file that the server could not finish. */
export const CSV_CUT_SHORT = stringify(
  [['INCOMPLETE: this export was cut short. Download it again.']],
  FORMAT,
);

/** A row for each call, or one for a pause that has none. */
function* csvRows(entry: AuditEntry): Generator<Cell[]> {
  const [first, last] = [cellsOf(OF_PAUSE, entry), cellsOf(DETAILS, entry)];
  for (let at = 0; at < Math.max(1, entry.tool_calls.length); at++)
    yield [...first, ...cellsOfCall(entry.tool_calls[at], entry), ...last, answersTo(entry, at)];
}

const CHUNK_CHARS = 64 * 1024;

/** Whole rows, a few at a time: each call repeats its pause's words, so even one pause can be too much to hold. */
export function* csvChunks(entries: AuditEntry[]): Generator<string> {
  let [rows, chars] = [[] as Cell[][], 0];
  for (const entry of entries) {
    for (const row of csvRows(entry)) {
      rows.push(row);
      for (const cell of row) chars += typeof cell === 'string' ? cell.length : 1;
      if (chars < CHUNK_CHARS) continue;
      yield stringify(rows, FORMAT);
      [rows, chars] = [[], 0];
    }
  }
  if (rows.length > 0) yield stringify(rows, FORMAT);
}
