import { signal, useSignal } from '@preact/signals';
import type { ComponentChildren, InputHTMLAttributes } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Filters } from '../model/filters.js';
import { localTime } from '../model/local-time.js';
import { Switch } from './switch.js';

type TextOptions = Pick<InputHTMLAttributes, 'placeholder' | 'pattern' | 'title'>;

export const LABEL_FIELD: TextOptions = {
  placeholder: 'name: value',
  pattern: String.raw`\s*[^:\s][^:]*:.*`,
  title: 'A name, a colon and a value, such as ticket: T-12',
};

/**
 * The fields of a `FilterForm`. They show what is `applied`, under what has been typed since the screen came to `address`.
 * Leaving a field applies nothing: the rows would change between the press on one and its release.
 */
export function useFilterFields<Name extends string>(
  address: string,
  applied: Filters<Name>,
  apply: (edits: Filters<Name>) => void,
) {
  const edits = useMemo(() => signal<Filters<Name>>({}), [address]);
  const edit = (name: Name, value: string) => (edits.value = { ...edits.value, [name]: value });
  const bind = (name: Name, shown: string = applied[name] ?? '') => ({
    value: edits.value[name] ?? shown,
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => edit(name, currentTarget.value),
  });

  function submit(): void {
    apply(edits.value);
    edits.value = {};
  }

  return {
    submit,
    isEdited: Object.keys(edits.value).length > 0,
    text: (name: Name, label: string, options?: TextOptions) => (
      <label>
        {label}
        <input autocapitalize="off" spellcheck={false} {...options} {...bind(name)} />
      </label>
    ),
    suggested: (name: Name, label: string, suggestions: readonly string[]) => (
      <>
        <label>
          {label}
          <input autocapitalize="off" spellcheck={false} list={`${name}-suggestions`} {...bind(name)} />
        </label>
        <datalist id={`${name}-suggestions`}>
          {suggestions.map((value) => (
            <option value={value} />
          ))}
        </datalist>
      </>
    ),
    date: (name: Name, label: string) => (
      <label class="date">
        {label}
        <input type="date" {...bind(name)} />
      </label>
    ),
    time: (name: Name, label: string) => (
      <label class="time">
        {label}
        <input
          type="datetime-local"
          step="any"
          max="9999-12-30T00:00"
          {...bind(name, localTime(applied[name]))}
        />
      </label>
    ),
    menu: (name: Name, label: string, choices: ReadonlyMap<string, string>) => (
      <label>
        {label}
        <select {...bind(name)} onChange={submit}>
          <Options choices={choices} given={applied[name]} />
        </select>
      </label>
    ),
    toggle: (name: Name, label: string) => (
      <Switch
        isOn={applied[name] === 'true'}
        onChange={(isOn) => {
          edit(name, isOn ? 'true' : '');
          submit();
        }}
      >
        {label}
      </Switch>
    ),
  };
}

/** A link can give a value that is none of the choices, such as several of them. */
function Options({ choices, given }: { choices: ReadonlyMap<string, string>; given: string | undefined }) {
  return (
    <>
      <option value="">Any</option>
      {given && !choices.has(given) && (
        <option value={given}>
          {given
            .split(',')
            .map((each) => choices.get(each) ?? each)
            .join(' or ')}
        </option>
      )}
      {[...choices].map(([value, words]) => (
        <option key={value} value={value}>
          {words}
        </option>
      ))}
    </>
  );
}

interface Props {
  fields: { submit: () => void; isEdited: boolean };
  /** On a phone the fields start folded away, unless some are in force. */
  isFiltered: boolean;
  children: ComponentChildren;
}

export function FilterForm({ fields, isFiltered, children }: Props) {
  const isOpen = useSignal(isFiltered);
  return (
    <form
      class="filter-form"
      role="search"
      onSubmit={(event) => {
        event.preventDefault();
        fields.submit();
      }}
    >
      <button
        type="button"
        class="narrow-only"
        aria-expanded={isOpen.value}
        onClick={() => (isOpen.value = !isOpen.value)}
      >
        {isOpen.value ? 'Hide filters' : 'Show filters'}
      </button>
      <div class={`filter-fields ${isOpen.value ? '' : 'wide-only'}`}>
        {children}
        <button class={fields.isEdited ? 'primary' : undefined}>Apply</button>
      </div>
    </form>
  );
}
