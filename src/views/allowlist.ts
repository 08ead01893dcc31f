import { id } from '../domain/arguments/rules.js';
import { ExactNumber, isJsonObject, parseJson } from '../domain/json.js';
import type { FieldKind, FieldRules, ViewRules } from '../domain/view-rules.js';
import { DEFAULT_RULES } from './default-rules.js';

export type DeclaredTools = ReadonlySet<string>;

/** The JSON text that a reader may see of a value, or undefined to drop it. */
type Filter = (value: unknown, tools: DeclaredTools) => string | undefined;

/** Decides what of an event's data is shown. Output is built from listed fields alone, never by removing others. */
export class Allowlist {
  private readonly byType = new Map<string, { parse: (json: string) => unknown; filter: Filter }>();

  constructor(ownRules: ViewRules = {}) {
    for (const [type, fields] of Object.entries({ ...DEFAULT_RULES, ...ownRules })) {
      // The native parser is faster, and exact where no number is shown.
      const parse = showsNumbers({ object: fields }) ? parseJson : JSON.parse;
      // In the server's own events a null is a fact: nobody answered an expired pause.
      this.byType.set(type, { parse, filter: objectFilter(fields, type.startsWith('run.')) });
    }
  }

  /** Takes and returns JSON text. */
  apply(eventType: string, json: string, tools: DeclaredTools): string {
    const rule = this.byType.get(eventType);
    return rule?.filter(rule.parse(json), tools) ?? '{}';
  }
}

function showsNumbers(kind: FieldKind): boolean {
  if (typeof kind === 'string') return kind === 'number';
  if ('list' in kind) return showsNumbers(kind.list);
  return 'object' in kind && Object.values(kind.object).some(showsNumbers);
}

function filterOf(kind: FieldKind): Filter {
  switch (kind) {
    case 'number':
      return (value) =>
        typeof value === 'number' || value instanceof ExactNumber ? String(value) : undefined;
    case 'boolean':
      return (value) => (typeof value === 'boolean' ? String(value) : undefined);
    case 'id':
      return (value) => (id.accepts(value) ? `"${String(value)}"` : undefined);
    case 'text':
      return (value) => (typeof value === 'string' ? JSON.stringify(value) : undefined);
    case 'tool':
      return (value, tools) =>
        typeof value === 'string' ? JSON.stringify(tools.has(value) ? value : '<unknown_tool>') : undefined;
  }
  if ('enum' in kind)
    return (value) => (kind.enum.some((allowed) => allowed === value) ? JSON.stringify(value) : undefined);
  return 'list' in kind ? listFilter(filterOf(kind.list)) : objectFilter(kind.object, false);
}

function listFilter(filter: Filter): Filter {
  return (value, tools) =>
    Array.isArray(value) ? `[${value.flatMap((item) => filter(item, tools) ?? []).join(',')}]` : undefined;
}

function objectFilter(fields: FieldRules, keepsNull: boolean): Filter {
  const members = Object.entries(fields).map(([field, kind]) => ({
    field,
    label: `${JSON.stringify(field)}:`,
    filter: filterOf(kind),
  }));
  return (value, tools) => {
    if (!isJsonObject(value)) return undefined;
    let json = '';
    for (const { field, label, filter } of members) {
      if (!Object.hasOwn(value, field)) continue;
      const shown = keepsNull && value[field] === null ? 'null' : filter(value[field], tools);
      if (shown !== undefined) json += json === '' ? label + shown : `,${label}${shown}`;
    }
    return `{${json}}`;
  };
}
