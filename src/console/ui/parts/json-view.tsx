import { isJsonObject, stringifyJson, type Json } from 'runfeed/client';
import type { Misfit } from '../model/misfit.js';
import { Text } from './text.js';

function isLiteral(value: Json): boolean {
  return typeof value !== 'string' && !Array.isArray(value) && !isJsonObject(value);
}

interface Props {
  value: Json | undefined;
  /** Shown beside the part that its steps lead to. */
  misfit?: Pick<Misfit, 'steps' | 'fault'>;
}

/** A value in full, never cut or rounded. Quotes tell `"40"` from `40`, and show where a string ends. */
export function JsonView({ value, misfit }: Props) {
  if (misfit?.steps.length === 0) {
    return (
      <div>
        <JsonView value={value} />
        <p class="field-problem json-misfit">This {misfit.fault}</p>
      </div>
    );
  }
  const within = (step: string) =>
    misfit?.steps[0] === step ? { ...misfit, steps: misfit.steps.slice(1) } : undefined;
  if (typeof value === 'string') {
    return (
      <span class="json-string">
        <Text>{value}</Text>
      </span>
    );
  }
  if (Array.isArray(value)) {
    if (!misfit && value.every(isLiteral))
      return <span class="json-literal">[{value.map((item) => stringifyJson(item)).join(', ')}]</span>;
    // Numbered in brackets, since a dash or a dot before an item would read as part of a number.
    return (
      <ol class="json-list">
        {value.map((item, at) => (
          <li>
            <span class="json-index">[{at}]</span>
            <JsonView value={item} misfit={within(String(at))} />
          </li>
        ))}
      </ol>
    );
  }
  if (isJsonObject(value) && Object.keys(value).length > 0) {
    return (
      <dl class="json-object">
        {Object.entries(value).map(([name, item]) => (
          <div>
            <dt>
              <Text>{name}</Text>
            </dt>
            <dd>
              <JsonView value={item} misfit={within(name)} />
            </dd>
          </div>
        ))}
      </dl>
    );
  }
  return <span class="json-literal">{stringifyJson(value ?? null)}</span>;
}
