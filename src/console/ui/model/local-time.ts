/** An instant as a `datetime-local` field holds it: in this computer's zone, to the second. Empty if it is none. */
export function localTime(instant = ''): string {
  const time = new Date(instant);
  const shifted = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  // A field leaves out seconds that are zero.
  return Number.isNaN(shifted.getTime()) ? '' : shifted.toISOString().slice(0, 19).replace(/:00$/, '');
}
