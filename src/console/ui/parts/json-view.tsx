import { isJsonObject, stringifyJson, type Json } from 'runfeed/client';
import { Text } from './text.js';

function isLiteral(value: Json): boolean {
  return typeof value !== 'string' && !Array.isArray(value) && !isJsonObject(value);
}

/** A value in full, never cut or rounded. Quotes tell `"40"` from `40`, and show where a string ends. */
export function JsonView({ value }: { value: Json | undefined }) {
  if (typeof value === 'string') {
    return (
      <span class="json-string">
        <Text>{value}</Text>
      </span>
    );
  }
  if (Array.isArray(value)) {
    if (value.every(isLiteral))
      return <span class="json-literal">[{value.map((item) => stringifyJson(item)).join(', ')}]</span>;
    // Numbered in brackets, since a dash or a dot before an item would read as part of a number.
    return (
      <ol class="json-list">
        {value.map((item, at) => (
          <li>
            <span class="json-index">[{at}]</span>
            <JsonView value={item} />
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
              <JsonView value={item} />
            </dd>
          </div>
        ))}
      </dl>
    );
  }
  return <span class="json-literal">{stringifyJson(value ?? null)}</span>;
}
