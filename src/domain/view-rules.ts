import { eventType, type Rule } from './arguments/rules.js';
import { refuse } from './arguments/shape.js';
import { isJsonObject } from './json.js';

const SIMPLE_KINDS = ['number', 'boolean', 'id', 'text', 'tool'] as const;

/** What a field must be for a view to show it. */
export type FieldKind =
  (typeof SIMPLE_KINDS)[number] | { enum: readonly string[] } | { list: FieldKind } | { object: FieldRules };
export type FieldRules = { readonly [field: string]: FieldKind };

/** The fields to show, by event type: `{"order.placed": {"total": "number"}}`. */
export type ViewRules = Readonly<Record<string, FieldRules>>;

function checkFields(fields: unknown, path: string): void {
  if (!isJsonObject(fields)) throw refuse(path, { expects: 'an object of field names and their kinds' });
  for (const [field, kind] of Object.entries(fields)) checkKind(kind, `${path}[${JSON.stringify(field)}]`);
}

function checkKind(kind: unknown, path: string): void {
  const [[form, inner] = [], extra] = isJsonObject(kind) ? Object.entries(kind) : [];
  if (form === 'list' && !extra) checkKind(inner, `${path}.list`);
  else if (form === 'object' && !extra) checkFields(inner, `${path}.object`);
  else if (
    form === 'enum' &&
    !extra &&
    Array.isArray(inner) &&
    inner.every((value) => typeof value === 'string')
  )
    return;
  else if (!SIMPLE_KINDS.some((simple) => simple === kind)) {
    throw refuse(path, {
      expects: `"${SIMPLE_KINDS.join('", "')}", {"enum": [strings]}, {"list": kind} or {"object": {field: kind}}`,
    });
  }
}

export const viewRules: Rule = {
  expects: 'an object of event types and the fields to show for each',
  accepts: isJsonObject,
  schema: { type: 'object' },
  normalize(rules: ViewRules, path) {
    for (const [type, fields] of Object.entries(rules)) {
      const at = `${path}[${JSON.stringify(type)}]`;
      if (!eventType.accepts(type) || type.startsWith('run.'))
        throw refuse(at, { expects: 'an event type outside "run.*"' });
      checkFields(fields, at);
    }
    return rules;
  },
};
