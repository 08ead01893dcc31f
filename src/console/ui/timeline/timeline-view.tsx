import { useCallback, useLayoutEffect, useRef } from 'preact/hooks';
import type { Entry } from '../model/entries.js';
import { count } from '../model/format.js';
import { Icon } from '../parts/icon.js';
import { Loading, Problem } from '../parts/states.js';
import { useVirtualList, VirtualList } from '../parts/virtual-list.js';
import type { RunLog } from '../state/run-log.js';
import { EntryRow } from './entry-row.js';

/** A reader this near the end is carried along as the run goes on. */
const NEAR_END_PX = 60;

interface Props {
  log: RunLog;
  startsAtEnd: boolean;
  showPause: (pauseId: string) => void;
}

/** A log stays on screen until the one that replaces it has loaded, so that the reader keeps their place. */
export function TimelineView({ log, ...props }: Props) {
  const problem = log.problem.value;
  const loaded = useRef<RunLog>(undefined);
  if (log.length.value >= log.backlog) loaded.current = log;
  const shown = loaded.current;
  return (
    <>
      <Problem message={problem} retry={() => log.retry()} />
      <div class="fill timeline">
        {shown && <Entries {...props} log={shown} length={shown.length.value} />}
        {shown !== log && !problem && <Loading>Loading {count(log.backlog)} events…</Loading>}
      </div>
    </>
  );
}

/** `length` is not read: its change is what draws the entries again. */
function Entries({ log, startsAtEnd, showPause }: Props & { length: number }) {
  const { entries } = log.timeline;
  const list = useVirtualList({
    count: entries.length,
    // The same in either view of the log.
    getItemKey: useCallback((at: number) => keyOf(entries[at]) ?? at, [entries]),
    rowPx: 36,
    anchorTo: 'end',
    followOnAppend: true,
    scrollEndThreshold: NEAR_END_PX,
  });
  const { virtualizer } = list;
  useLayoutEffect(() => {
    if (startsAtEnd) virtualizer.scrollToEnd();
  }, []);

  function row(at: number) {
    const entry = entries[at];
    // Entries change in place, and a row is drawn again only for new props.
    return entry && <EntryRow entry={{ ...entry }} log={log} showPause={showPause} />;
  }

  return (
    <>
      <VirtualList list={list} label="Timeline" row={row} />
      {(virtualizer.range?.endIndex ?? Infinity) < entries.length - 2 && (
        <button class="to-end" onClick={() => virtualizer.scrollToEnd()}>
          <Icon name="down" /> Latest
        </button>
      )}
    </>
  );
}

const keyOf = (entry: Entry | undefined) => entry?.events[0].sequence_index;
