import { isJsonObject, stringifyJson, type Json } from 'runfeed/client';
import { Text } from './text.js';

/** A value in full, never cut or rounded. Quotes tell `"40"` from `40`, and show where a string ends. */
export function JsonView({ value }: { value: Json | undefined }) {
  if (typeof value === 'string') {
    return (
      <span class="json-string">
        <Text>{value}</Text>
      </span>
    );
  }
  if (Array.isArray(value) && value.length > 0) {
    return (
      <ol class="json-list">
        {value.map((item) => (
          <li>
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
