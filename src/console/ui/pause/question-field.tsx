import { useId } from 'preact/hooks';
import { reveal } from '../model/invisible.js';
import type { Field, Filling } from '../model/question.js';
import { Text } from '../parts/text.js';

/** More single choices than this go in a menu. */
const RADIOS = 6;
const NO_ANSWER = 'No answer';

interface Props {
  field: Field;
  filling: Filling;
  /** Completes "This ...". */
  problem: string | undefined;
  onChange: (filling: Filling) => void;
}

/** What links a control to its title, its notes and its problem. */
interface Aria {
  id: string;
  'aria-labelledby': string;
  'aria-describedby': string;
  'aria-invalid': boolean;
  'aria-required': boolean;
}

type ControlProps<Held> = Pick<Props, 'field' | 'onChange'> & { held: Held; aria: Aria };

export function QuestionField({ field, filling, problem, onChange }: Props) {
  const id = useId();
  const { title, description, hint, isRequired } = field;
  const aria = {
    id,
    'aria-labelledby': `${id}-title`,
    'aria-describedby': `${id}-problem ${id}-notes`,
    'aria-invalid': problem !== undefined,
    'aria-required': isRequired,
  };
  const control = { field, aria, onChange };
  return (
    <div class="question-field">
      <label for={id} id={`${id}-title`}>
        <Text>{title}</Text> {!isRequired && <span class="muted">(optional)</span>}
      </label>
      <p class="muted small" id={`${id}-notes`}>
        {description && <Text>{description}</Text>} {hint && <span>{hint}</span>}
      </p>
      {typeof filling === 'string' ? (
        <Typed {...control} held={filling} />
      ) : field.control === 'several' ? (
        <Checkboxes {...control} held={filling} />
      ) : field.choices.length > RADIOS ? (
        <Menu {...control} held={filling} />
      ) : (
        <Radios {...control} held={filling} />
      )}
      <p class="field-problem" id={`${id}-problem`}>
        {problem && `This ${problem}`}
      </p>
    </div>
  );
}

function Typed({ field: { control }, held, aria, onChange }: ControlProps<string>) {
  const shared = {
    ...aria,
    value: held,
    'data-answer': 'yes',
    onInput: (event: { currentTarget: { value: string } }) => onChange(event.currentTarget.value),
  };
  if (control === 'text') return <textarea rows={1} {...shared} />;
  if (control === 'date') return <input type="date" class="short" {...shared} />;
  if (control === 'date-time') return <input type="datetime-local" class="short" {...shared} />;
  // A number input would round a long number, and change under the scroll wheel.
  if (control === 'number') return <input class="short" autocomplete="off" {...shared} />;
  return (
    <input
      inputMode={control === 'uri' ? 'url' : 'email'}
      autocapitalize="off"
      spellcheck={false}
      {...shared}
    />
  );
}

function Radios({ field, held, aria, onChange }: ControlProps<number[]>) {
  const options = field.choices.map(({ title }, at) => ({ title, filling: [at] }));
  if (!field.isRequired) options.push({ title: NO_ANSWER, filling: [] });
  return (
    <div class="ticks" role="radiogroup" {...aria}>
      {options.map(({ title, filling }) => (
        <label class={filling.length === 0 ? 'muted' : undefined}>
          <input
            type="radio"
            name={aria.id}
            data-answer="yes"
            checked={filling[0] === held[0]}
            onChange={() => onChange(filling)}
          />
          <Text>{title}</Text>
        </label>
      ))}
    </div>
  );
}

function Menu({ field, held, aria, onChange }: ControlProps<number[]>) {
  return (
    <select
      {...aria}
      data-answer="yes"
      value={held.join()}
      onChange={({ currentTarget: { value } }) => onChange(value ? [Number(value)] : [])}
    >
      <option value="">{field.isRequired ? 'Choose…' : NO_ANSWER}</option>
      {field.choices.map(({ title }, at) => (
        <option value={at}>{reveal(title).map(({ text }) => text)}</option>
      ))}
    </select>
  );
}

function Checkboxes({ field, held, aria, onChange }: ControlProps<number[]>) {
  return (
    <div
      class="ticks"
      role="group"
      aria-labelledby={aria['aria-labelledby']}
      aria-describedby={aria['aria-describedby']}
    >
      {field.choices.map(({ title }, at) => (
        <label>
          <input
            type="checkbox"
            data-answer="yes"
            aria-invalid={aria['aria-invalid']}
            checked={held.includes(at)}
            onChange={() =>
              onChange(held.includes(at) ? held.filter((other) => other !== at) : [...held, at])
            }
          />
          <Text>{title}</Text>
        </label>
      ))}
    </div>
  );
}
