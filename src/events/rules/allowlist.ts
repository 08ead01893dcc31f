import { endOfValue } from '../../domain/json.js';
import { PLAIN_ID } from '../../domain/values.js';
import { USAGE_FIGURES, type UsageFigure } from '../../wire.js';
import { DEFAULT_RULES } from './default-rules.js';
import type { FieldKind, FieldRules, ViewRules } from './view-rules.js';

export type DeclaredTools = ReadonlySet<string>;

/** Takes the JSON text of a value, and gives what a reader may see of it, or undefined to drop it. */
type Filter = (json: string, tools: DeclaredTools) => string | undefined;

/**
 * Decides what of an event's data is shown. Output is built from listed fields alone, never by removing others.
 * It works on the text that `stringifyJson` wrote, which has no spaces and one spelling for each string, so that
 * nothing is parsed: numbers stay exact, and a hidden payload is only skipped.
 */
export class Allowlist {
  private readonly byType = new Map<string, Filter>();
  /** A run's usage shows no sum of what its events hide. */
  readonly usageFigures: readonly UsageFigure[];

  constructor(ownRules: ViewRules = {}) {
    const rules = { ...DEFAULT_RULES, ...ownRules };
    this.usageFigures = USAGE_FIGURES.filter((figure) => rules['llm.completed']?.[figure] === 'number');
    for (const [type, fields] of Object.entries(rules)) {
      // In the server's own events a null is a fact: nobody answered an expired pause.
      this.byType.set(type, objectFilter(fields, type.startsWith('run.')));
    }
  }

  apply(eventType: string, json: string, tools: DeclaredTools): string {
    return this.byType.get(eventType)?.(json, tools) ?? '{}';
  }
}

function keepIf(test: (json: string) => boolean): Filter {
  return (json) => (test(json) ? json : undefined);
}

const isString = (json: string) => json[0] === '"';

function filterOf(kind: FieldKind): Filter {
  switch (kind) {
    case 'number':
      return keepIf((json) => /^[-\d]/.test(json));
    case 'boolean':
      return keepIf((json) => json === 'true' || json === 'false');
    case 'id':
      return keepIf((json) => isString(json) && PLAIN_ID.test(json.slice(1, -1)));
    case 'text':
      return keepIf(isString);
    case 'tool':
      return (json, tools) => {
        if (!isString(json)) return undefined;
        return tools.has(JSON.parse(json) as string) ? json : '"<unknown_tool>"';
      };
  }
  if ('list' in kind) return listFilter(filterOf(kind.list));
  if ('object' in kind) return objectFilter(kind.object, false);
  const allowed = kind.enum.map((value) => JSON.stringify(value));
  return keepIf((json) => allowed.includes(json));
}

function listFilter(filter: Filter): Filter {
  return (json, tools) => {
    if (json[0] !== '[') return undefined;
    const items: string[] = [];
    for (let at = 1, end; at < json.length - 1; at = end + 1) {
      end = endOfValue(json, at);
      const shown = filter(json.slice(at, end), tools);
      if (shown !== undefined) items.push(shown);
    }
    return `[${items.join(',')}]`;
  };
}

function objectFilter(fields: FieldRules, keepsNull: boolean): Filter {
  const filters = new Map(
    Object.entries(fields).map(([field, kind]) => [JSON.stringify(field), filterOf(kind)]),
  );
  return (json, tools) => {
    if (json[0] !== '{') return undefined;
    let members = '';
    let whole = true;
    for (let at = 1, end; at < json.length - 1; at = end + 1) {
      const colon = endOfValue(json, at);
      end = endOfValue(json, colon + 1);
      const key = json.slice(at, colon);
      const value = json.slice(colon + 1, end);
      const filter = filters.get(key);
      const shown = filter && keepsNull && value === 'null' ? value : filter?.(value, tools);
      if (shown !== undefined) members += `${members && ','}${key}:${shown}`;
      whole &&= shown === value;
    }
    // The original is one flat string, and so cheaper to send than an equal one made of pieces.
    return whole ? json : `{${members}}`;
  };
}
