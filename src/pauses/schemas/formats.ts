import { validate } from '@cfworker/json-schema';
import type { Budget } from './budget.js';
import type { Place, Verdict } from './verdict.js';

/** A tool's own validator often takes more than the standard does, so `loose` refuses only what none would take. */
export type Strictness = 'strict' | 'loose';

/** Bounds what a format's regular expression can cost. */
const FORMAT_CHARS = 2_048;
const STEPS_PER_FORMAT = 10;

const isStandard = (format: string, text: string) => validate(text, { format }).valid;

const FORMATS = new Map<string, { wanted: string; mayPass?: (text: string) => boolean }>([
  ['date', { wanted: 'a date, such as 2030-12-31' }],
  [
    'date-time',
    {
      wanted: 'a date and time with its offset, such as 2030-12-31T09:30:00Z',
      mayPass: (text) => isStandard('date', text.slice(0, 10)),
    },
  ],
  ['email', { wanted: 'an e-mail address', mayPass: (text) => /.@./.test(text) }],
  ['uri', { wanted: 'a full address, such as https://example.com/', mayPass: (text) => URL.canParse(text) }],
  ['uuid', { wanted: 'a UUID', mayPass: (text) => /^(urn:uuid:)?[\da-f-]{32,36}$/i.test(text) }],
]);

export function checkFormat(name: string, place: Place, strictness: Strictness, budget: Budget): Verdict {
  const format = FORMATS.get(name);
  if (!format) return 'unknown';
  const text = place.value as string;
  if (text.length > FORMAT_CHARS)
    return strictness === 'loose'
      ? 'unknown'
      : { place, fault: `must have at most ${FORMAT_CHARS} characters` };
  budget.spend(STEPS_PER_FORMAT + text.length / 8);
  if (isStandard(name, text)) return 'fits';
  return strictness === 'loose' && format.mayPass?.(text)
    ? 'unknown'
    : { place, fault: `must be ${format.wanted}` };
}
