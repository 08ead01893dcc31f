import { FAILURE_REASONS, type EventView, type Json } from 'runfeed/client';
import { count, dollars, duration } from './format.js';
import { numberOf, textOf } from './timeline.js';
import { FAILURE, type Tone } from './words.js';

export interface Description {
  icon: 'play' | 'check' | 'cross' | 'alert' | 'model' | 'dot' | 'clock' | 'handoff';
  tone: Tone;
  title: string;
  detail: string;
  /** Whether the view holds data that these words leave out. */
  hasMore?: boolean;
}

/** Words for an event that is a line of its own in the timeline. */
export function describeEvent({ event_type, data }: EventView): Description {
  const took = figure(data.duration_ms, duration);
  const requester = textOf(data.requested_by);
  switch (event_type) {
    case 'run.started':
      return line('play', 'info', 'Run started');
    case 'run.claimed':
      return line('play', 'neutral', 'A worker picked the run up');
    case 'run.released':
      return line('clock', 'neutral', 'Its worker gave the run back', 'queued for another');
    case 'run.requeued':
      return line(
        'alert',
        'warn',
        'Its worker went silent',
        figure(data.attempt, (number) => `queued for attempt ${number}`),
      );
    case 'run.completed':
      return line('check', 'good', 'Run succeeded');
    case 'run.error': {
      const reason = FAILURE_REASONS.find((each) => each === data.failure_reason);
      return line('cross', 'bad', 'Run failed', reason && FAILURE[reason]);
    }
    case 'run.cancel_requested':
      return line('alert', 'warn', 'Asked to stop', requester && `by ${requester}`);
    case 'run.cancelled':
      return line('cross', 'neutral', 'Run cancelled', requester && `by ${requester}`);
    case 'agent.handoff': {
      const [from, to] = [textOf(data.from), textOf(data.to)];
      return line(
        'handoff',
        'info',
        'Handed over',
        [from && `from ${from}`, to && `to ${to}`].filter(Boolean).join(' '),
      );
    }
    case 'message.discarded':
      return line('dot', 'neutral', 'Text was withdrawn');
    case 'llm.completed': {
      const input = figure(data.input_tokens, (tokens) => `${count(tokens)} in`);
      const output = figure(data.output_tokens, (tokens) => `${count(tokens)} out`);
      const cost = figure(data.cost_usd, dollars);
      return line('model', 'neutral', 'Model call', textOf(data.model), input, output, cost, took);
    }
    case 'llm.failed':
    case 'provider.retry': {
      const status = figure(data.status_code, (code) => `status ${code}`);
      const attempt = figure(data.attempt, (number) => `attempt ${number}`);
      return event_type === 'llm.failed'
        ? line('alert', 'bad', 'Model call failed', status, attempt, took)
        : line('alert', 'warn', 'Retrying the provider', status, attempt, took);
    }
    default:
      return { ...line('dot', 'neutral', event_type), hasMore: Object.keys(data).length > 0 };
  }
}

function line(
  icon: Description['icon'],
  tone: Tone,
  title: string,
  ...details: (string | false | undefined)[]
) {
  return { icon, tone, title, detail: details.filter(Boolean).join(' · ') };
}

function figure(value: Json | undefined, format: (value: number) => string): string | undefined {
  const number = numberOf(value);
  return number === undefined ? undefined : format(number);
}
