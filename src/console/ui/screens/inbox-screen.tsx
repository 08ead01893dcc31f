import type { InboxItem, Run } from 'runfeed/client';
import { shortId } from '../model/format.js';
import { links, type PauseRef } from '../model/route.js';
import { STATUS } from '../model/words.js';
import { dropFocus, useKeys, useSession } from '../parts/hooks.js';
import { Icon } from '../parts/icon.js';
import { Labels } from '../parts/labels.js';
import { Empty, Problem } from '../parts/states.js';
import { Badge, Text } from '../parts/text.js';
import { PausePanel } from '../pause/pause-panel.js';
import { InboxFilters } from './inbox-filters.js';
import { InboxRows } from './inbox-rows.js';

export function InboxScreen({ selected }: { selected: PauseRef | undefined }) {
  const { pending, inboxList, address } = useSession();

  function select(item: InboxItem | undefined): void {
    if (!item) return;
    // A row that was clicked still has the focus, and Enter would go back to it.
    dropFocus();
    address.replace(inboxList.link(item.pause));
  }

  useKeys({
    j: () => select(inboxList.neighbour(1)),
    k: () => select(inboxList.neighbour(-1)),
    o: () => selected && (location.hash = links.run(selected.run_id)),
  });
  return (
    <main class="inbox" data-selected={selected !== undefined}>
      <div class="inbox-list">
        <InboxFilters />
        <Problem message={pending.problem.value} retry={() => pending.list()} />
        <InboxRows />
      </div>
      <div class="inbox-detail" key={selected?.pause_id}>
        {selected ? (
          <>
            <a class="back narrow-only" href={inboxList.link()}>
              <Icon name="back" /> Inbox
            </a>
            <PausePanel
              target={selected}
              heading={(run) => <Heading run={run} />}
              onward={(run) => <Onward run={run} from={selected} />}
            />
          </>
        ) : (
          inboxList.rows.value.length > 0 && (
            <Empty icon="inbox" title="Nothing is open">
              Choose a pause from the list, or press <kbd>j</kbd>.
            </Empty>
          )
        )}
      </div>
    </main>
  );
}

function Heading({ run }: { run: Run }) {
  return (
    <div class="pause-heading">
      <h2>
        <Text>{run.agent_name}</Text>
      </h2>
      <p class="muted">
        <a href={links.run(run.run_id)}>Run {shortId(run.run_id)}</a> for <Text>{run.owner_id}</Text>
        {run.tenant_id !== null && (
          <>
            {' '}
            in <Text>{run.tenant_id}</Text>
          </>
        )}{' '}
        <Labels run={run} />
      </p>
    </div>
  );
}

/** The person moves on; the screen never does. */
function Onward({ run, from }: { run: Run; from: PauseRef }) {
  const { inboxList } = useSession();
  const { run_id, pause_id } = run;
  const next = inboxList.neighbour(1) ?? inboxList.neighbour(-1);
  return (
    <div class="onward">
      {/* Until the sweep, a run still waits on its expired pause. */}
      <p>
        {pause_id !== from.pause_id && (
          <>
            The run now: <Badge {...STATUS[run.status]} />
          </>
        )}
      </p>
      {pause_id && pause_id !== from.pause_id && (
        <a class="button" href={inboxList.link({ run_id, pause_id })}>
          Review its new pause
        </a>
      )}
      {next && next.pause.pause_id !== pause_id && (
        <a class="button" href={inboxList.link(next.pause)}>
          Next in the inbox
        </a>
      )}
    </div>
  );
}
