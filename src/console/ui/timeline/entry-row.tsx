import type { ComponentChildren } from 'preact';
import { describeEvent } from '../model/describe-event.js';
import type { Entry, MessageEntry, PauseEntry, ReasoningEntry, ToolEntry } from '../model/entries.js';
import { clipped, clock, count, duration, moment, span } from '../model/format.js';
import { outcomeTerm, type Tone } from '../model/words.js';
import { Icon, type IconName } from '../parts/icon.js';
import { JsonView } from '../parts/json-view.js';
import { Badge, Text } from '../parts/text.js';
import { Moment } from '../parts/time.js';
import { KINDS } from '../pause/kinds.js';
import type { RunLog } from '../state/run-log.js';

interface Props {
  entry: Entry;
  log: RunLog;
  showPause: (pauseId: string) => void;
}

export function EntryRow(props: Props) {
  const { entry, log } = props;
  const [{ created_at, sequence_index }] = entry.events;
  const { icon, tone, body, hasMore } = present(props);
  const isUnfolded = log.unfolded.value.has(sequence_index);
  return (
    <div class="entry" data-type={entry.type}>
      <time dateTime={created_at} title={`Event ${sequence_index}, ${moment(created_at)}`}>
        {clock(created_at)}
      </time>
      <span class={`tile ${tone}`}>
        <Icon name={icon} />
      </span>
      <div class="entry-body">{body}</div>
      {(log.withPayloads || hasMore) && (
        <button class="quiet small" aria-expanded={isUnfolded} onClick={() => log.toggle(sequence_index)}>
          Data
        </button>
      )}
      {isUnfolded && (
        <div class="entry-data">
          {entry.events.map(({ event_type, data }) => (
            <div class="value">
              <p class="muted small">{event_type}</p>
              <JsonView value={data} />
            </div>
          ))}
        </div>
      )}
    </div>
  );
}

interface Presentation {
  icon: IconName;
  tone: Tone;
  body: ComponentChildren;
  /** Whether the view holds data that the body leaves out. */
  hasMore?: boolean;
}

const UNNAMED_PAUSE = { icon: 'dot', tone: 'neutral', label: 'Pause' } as const;

function present({ entry, log, showPause }: Props): Presentation {
  switch (entry.type) {
    case 'message':
      return {
        icon: 'message',
        tone: entry.discarded ? 'neutral' : 'info',
        body: <Message entry={entry} log={log} />,
      };
    case 'reasoning':
      return { icon: 'model', tone: 'neutral', body: <Reasoning entry={entry} log={log} /> };
    case 'tool': {
      const body = <Tool entry={entry} longestMs={log.timeline.longestToolMs} />;
      return { icon: 'tool', tone: entry.failed ? 'bad' : 'neutral', body };
    }
    case 'pause': {
      const { icon, tone, label } = entry.kind ? KINDS[entry.kind] : UNNAMED_PAUSE;
      return { icon, tone, body: <Pause entry={entry} label={label} show={showPause} /> };
    }
    case 'event': {
      const [event] = entry.events;
      const { title, detail, ...look } = describeEvent(event);
      const body = (
        <>
          <span>{title}</span>
          <span class="muted">
            <Text>{detail}</Text>
          </span>
          {look.icon === 'approval' && (
            <span class="muted">
              <Moment time={event.created_at} />
            </span>
          )}
        </>
      );
      return { ...look, body };
    }
  }
}

const INTERRUPTED = { label: 'Interrupted', tone: 'warn' } as const;

function Message({ entry, log }: { entry: MessageEntry; log: RunLog }) {
  if (entry.discarded) return <span class="muted">Text withdrawn, for a retry to replace</span>;
  return (
    <>
      <Prose entry={entry} log={log} />
      {entry.interrupted && <Badge {...INTERRUPTED} />}
    </>
  );
}

function Reasoning({ entry, log }: { entry: ReasoningEntry; log: RunLog }) {
  return (
    <>
      <span>Reasoning</span>
      {entry.text ? <Prose entry={entry} log={log} /> : <span class="muted">not shown without payloads</span>}
    </>
  );
}

/** Laying out more than twice this for each new word would stall the page. */
const END_CHARS = 2_500;

/** A long text keeps both its ends, so that nothing which is being read goes away when it completes. */
function Prose({ entry, log }: { entry: MessageEntry | ReasoningEntry; log: RunLog }) {
  const [{ text }, { sequence_index }] = [entry, entry.events[0]];
  const isCut = text.length > 2 * END_CHARS && !log.whole.value.has(sequence_index);
  return (
    <>
      {isCut && (
        <>
          <p class="message" dir="auto">
            {clipped(text, END_CHARS)}
          </p>
          <p class="message-gap">
            <button class="small" onClick={() => log.showWhole(sequence_index)}>
              Show all {count(text.length)} characters
            </button>
          </p>
        </>
      )}
      <p class="message" dir="auto" data-open={entry.type === 'message' && entry.open}>
        {isCut ? `…${text.slice(-END_CHARS)}` : text}
      </p>
    </>
  );
}

function Tool({ entry, longestMs }: { entry: ToolEntry; longestMs: number }) {
  const { name, open, interrupted, failed, durationMs, isPairedByOrder } = entry;
  return (
    <>
      <code>
        <Text>{name}</Text>
      </code>
      {failed && <Badge label="Failed" tone="bad" />}
      {interrupted && <Badge {...INTERRUPTED} />}
      {failed === undefined && !interrupted && (
        <span class="muted">{open ? 'running…' : 'never finished'}</span>
      )}
      {failed !== undefined && isPairedByOrder && <span class="muted">result matched by order</span>}
      {durationMs !== undefined && (
        <span class="duration">
          <span class="bar">
            <span
              class={failed ? 'bad' : 'info'}
              style={{ width: `${(100 * durationMs) / (longestMs || 1)}%` }}
            />
          </span>
          {duration(durationMs)}
        </span>
      )}
    </>
  );
}

function Pause({ entry, label, show }: { entry: PauseEntry; label: string; show: Props['showPause'] }) {
  const { tools, outcome, answeredBy, endedAt, waitedMs = 0 } = entry;
  return (
    <>
      <button class="link" onClick={() => show(entry.pauseId)}>
        {label}
      </button>
      {tools.length > 0 && (
        <code>
          <Text>{tools.join(', ')}</Text>
        </code>
      )}
      <Badge {...outcomeTerm(outcome)} />
      {endedAt && (
        <span class="muted">
          {answeredBy && (
            <>
              by <Text>{answeredBy}</Text>{' '}
            </>
          )}
          after {span(waitedMs)} · <Moment time={endedAt} />
        </span>
      )}
    </>
  );
}
