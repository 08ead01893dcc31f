import { moment } from '../model/format.js';

/** A date and time in full, where it is part of the record: a tooltip reaches neither a phone nor a printout. */
export function Moment({ time }: { time: string }) {
  return <time dateTime={time}>{moment(time)}</time>;
}
