import { useLayoutEffect } from 'preact/hooks';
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

export function TimelineView(props: Props) {
  const { log } = props;
  const [length, problem] = [log.length.value, log.problem.value];
  return (
    <>
      <Problem message={problem} retry={() => log.retry()} />
      {length >= log.backlog ? (
        <Entries {...props} length={length} />
      ) : (
        !problem && <Loading>Loading {count(log.backlog)} events…</Loading>
      )}
    </>
  );
}

/** `length` is not read: its change is what draws the entries again. */
function Entries({ log, startsAtEnd, showPause }: Props & { length: number }) {
  const { entries } = log.timeline;
  const list = useVirtualList({
    count: entries.length,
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
    <div class="fill timeline">
      <VirtualList list={list} label="Timeline" row={row} />
      {(virtualizer.range?.endIndex ?? Infinity) < entries.length - 2 && (
        <button class="to-end" onClick={() => virtualizer.scrollToEnd()}>
          <Icon name="down" /> Latest
        </button>
      )}
    </div>
  );
}
