import { moment, span } from '../model/format.js';
import { now } from '../state/page.js';
import { Icon } from './icon.js';

/** A date and time in full, where it is part of the record: a tooltip reaches neither a phone nor a printout. */
export function Moment({ time }: { time: string }) {
  return <time dateTime={time}>{moment(time)}</time>;
}

export function Ago({ time }: { time: string }) {
  const ms = now.value - Date.parse(time);
  return (
    <time dateTime={time} title={moment(time)}>
      {ms < 60_000 ? 'just now' : `${span(ms, 1)} ago`}
    </time>
  );
}

export function TimeUntil({ time }: { time: string }) {
  const ms = Date.parse(time) - now.value;
  return (
    <time dateTime={time} title={moment(time)}>
      {ms > 0 ? `in ${span(ms)}` : 'now'}
    </time>
  );
}

/** By this computer's clock, so it only informs: the server says when a pause has expired. */
export function TimeLeft({ until }: { until: string }) {
  const ms = Date.parse(until) - now.value;
  return (
    <time class={`time-left ${ms < 60_000 ? 'bad' : 'warn'}`} dateTime={until} title={moment(until)}>
      <Icon name="clock" />
      {ms > 0 ? `${span(ms)} left` : 'expiring'}
    </time>
  );
}
