import type { InputHTMLAttributes } from 'preact';

interface FieldProps<Value> {
  label: string;
  value: Value;
  set: (value: Value) => void;
}

type InputProps = Pick<InputHTMLAttributes, 'required' | 'readOnly' | 'placeholder' | 'inputMode'>;

export function TextField({ label, value, set, ...input }: FieldProps<string> & InputProps) {
  return (
    <label>
      {label}
      <input
        {...input}
        spellcheck={false}
        autocapitalize="off"
        value={value}
        onInput={(event) => set(event.currentTarget.value)}
      />
    </label>
  );
}

export function Menu<Value extends string>({
  label,
  value,
  set,
  choices,
}: FieldProps<Value> & { choices: [string, string][] }) {
  return (
    <label>
      {label}
      <select value={value} onChange={(event) => set(event.currentTarget.value as Value)}>
        {choices.map(([choice, words]) => (
          <option value={choice}>{words}</option>
        ))}
      </select>
    </label>
  );
}

export function Ticks<Name extends string>({
  label,
  value,
  set,
  choices,
}: FieldProps<Name[]> & { choices: [Name, string][] }) {
  const toggle = (name: Name) =>
    set(value.includes(name) ? value.filter((other) => other !== name) : [...value, name]);
  return (
    <fieldset>
      <legend>{label}</legend>
      <div class="ticks">
        {choices.map(([name, meaning]) => (
          <label>
            <input type="checkbox" checked={value.includes(name)} onChange={() => toggle(name)} />
            <span>
              <code>{name}</code> <span class="muted small">{meaning}</span>
            </span>
          </label>
        ))}
      </div>
    </fieldset>
  );
}
