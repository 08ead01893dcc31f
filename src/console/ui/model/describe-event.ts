import { FAILURE_REASONS, type EventView, type Json } from 'runfeed/client';
import { numberOf, outcomeIn, textOf } from './entries.js';
import { count, dollars, duration } from './format.js';
import { FAILURE, OUTCOME, type Tone } from './words.js';

export interface Description {
  icon: 'play' | 'check' | 'cross' | 'alert' | 'model' | 'dot' | 'clock' | 'handoff' | 'approval';
  tone: Tone;
  title: string;
  detail: string;
  /** Whether the view holds data that these words leave out. */
  hasMore?: boolean;
}

/** Words for an event that is a line of its own in the timeline. */
export function describeEvent({ event_type, data }: EventView): Description {
  const took = figure(data.duration_ms, duration);
  switch (event_type) {
    case 'run.started':
      return line('play', 'info', 'Run started');
    case 'run.claimed':
      return line('play', 'neutral', 'A worker picked the run up');
    case 'run.approval_recorded': {
      const { label, tone } = OUTCOME[outcomeIn(data) ?? 'answered'];
      const tally = figure(
        data.answer_count,
        (given) => `${given} of ${numberOf(data.required_approvals) ?? 'several'}`,
      );
      return line('approval', tone, label, by(data.answered_by), tally);
    }
    // Its outcome is the whole pause's, and not this person's.
    case 'run.resumed':
      return line('approval', 'neutral', 'Last answer', by(data.answered_by));
    case 'run.escalated':
      return line('clock', 'warn', 'Escalated', listed('to', data.approvers));
    case 'run.reassigned':
      return line(
        'handoff',
        'info',
        'Reassigned',
        by(data.reassigned_by),
        listed('to', data.approvers),
        listed('dropped the answer of', data.dropped_answers),
      );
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
      return line('alert', 'warn', 'Asked to stop', by(data.requested_by));
    case 'run.cancelled':
      return line('cross', 'neutral', 'Run cancelled', by(data.requested_by));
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

const by = (subject: Json | undefined) => listed('by', [subject ?? null]);

function listed(lead: string, names: Json | undefined): string | undefined {
  const texts = Array.isArray(names) ? names.flatMap((name) => textOf(name) ?? []) : [];
  return texts.length > 0 ? `${lead} ${texts.join(', ')}` : undefined;
}

function figure(value: Json | undefined, format: (value: number) => string): string | undefined {
  const number = numberOf(value);
  return number === undefined ? undefined : format(number);
}
