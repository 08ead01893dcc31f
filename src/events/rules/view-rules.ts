import { isJsonObject } from '../../domain/json.js';
import { EVENT_TYPE } from '../../domain/values.js';
import { refusal } from '../../validation/check.js';

const SIMPLE_KINDS = ['number', 'boolean', 'id', 'text', 'tool'] as const;

/** What a field must be for a view to show it. */
export type FieldKind =
  (typeof SIMPLE_KINDS)[number] | { enum: readonly string[] } | { list: FieldKind } | { object: FieldRules };
export type FieldRules = { readonly [field: string]: FieldKind };

/** The fields to show, by event type: `{"order.placed": {"total": "number"}}`. */
export type ViewRules = Readonly<Record<string, FieldRules>>;

function checkFields(fields: unknown, path: string): void {
  if (!isJsonObject(fields)) throw refusal(path, 'an object of field names and their kinds');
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
    throw refusal(
      path,
      `"${SIMPLE_KINDS.join('", "')}", {"enum": [strings]}, {"list": kind} or {"object": {field: kind}}`,
    );
  }
}

export function checkedViewRules(rules: unknown, path: string): ViewRules {
  if (!isJsonObject(rules)) throw refusal(path, 'an object of event types and the fields to show for each');
  for (const [type, fields] of Object.entries(rules)) {
    const at = `${path}[${JSON.stringify(type)}]`;
    if (!EVENT_TYPE.test(type) || type.startsWith('run.')) throw refusal(at, 'an event type outside "run.*"');
    checkFields(fields, at);
  }
  return rules as ViewRules;
}
