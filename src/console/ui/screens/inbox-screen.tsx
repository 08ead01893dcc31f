import { PAUSE_KINDS, type InboxItem, type PauseKind, type Run } from 'runfeed/client';
import { count, shortId } from '../model/format.js';
import { links, type PauseRef } from '../model/route.js';
import { STATUS } from '../model/words.js';
import { dropFocus, useKeys, useSession } from '../parts/hooks.js';
import { Icon } from '../parts/icon.js';
import { Labels } from '../parts/labels.js';
import { Empty, Problem } from '../parts/states.js';
import { Badge, Text } from '../parts/text.js';
import { KINDS } from '../pause/kinds.js';
import { PausePanel } from '../pause/pause-panel.js';
import { InboxRows } from './inbox-rows.js';

export function InboxScreen({ selected }: { selected: PauseRef | undefined }) {
  const { pending, inboxList, address } = useSession();

  function select(item: InboxItem | undefined): void {
    if (!item) return;
    // A row that was clicked still has the focus, and Enter would go back to it.
    dropFocus();
    address.replace(links.pause(item.pause));
  }

  useKeys({
    j: () => select(inboxList.neighbour(1)),
    k: () => select(inboxList.neighbour(-1)),
    o: () => selected && (location.hash = links.run(selected.run_id)),
  });
  return (
    <main class="inbox" data-selected={selected !== undefined}>
      <div class="inbox-list">
        <Filters />
        <Problem message={pending.problem.value} retry={() => pending.list()} />
        <InboxRows />
      </div>
      <div class="inbox-detail" key={selected?.pause_id}>
        {selected ? (
          <>
            <a class="back narrow-only" href={links.inbox()}>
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

function Filters() {
  const { pending, inboxList } = useSession();
  const { search, kind, answerableOnly } = inboxList;
  return (
    <div class="inbox-filters" role="search">
      <h1>
        Inbox{' '}
        <span class="muted">{pending.loaded.value && `${count(pending.items.value.length)} waiting`}</span>
      </h1>
      <label class="switch">
        <input
          type="checkbox"
          role="switch"
          checked={answerableOnly.value}
          onChange={() => (answerableOnly.value = !answerableOnly.value)}
        />
        Mine to answer
      </label>
      <input
        type="search"
        aria-label="Filter the inbox"
        placeholder="Agent, tool, owner, label…"
        value={search.value}
        onInput={(event) => (search.value = event.currentTarget.value)}
      />
      <select
        aria-label="Kind"
        value={kind.value}
        onChange={(event) => (kind.value = event.currentTarget.value as PauseKind)}
      >
        <option value="">Every kind</option>
        {PAUSE_KINDS.map((each) => (
          <option value={each}>{KINDS[each].label}</option>
        ))}
      </select>
    </div>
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
        <a class="button" href={links.pause({ run_id, pause_id })}>
          Review its new pause
        </a>
      )}
      {next && next.pause.pause_id !== pause_id && (
        <a class="button" href={links.pause(next.pause)}>
          Next in the inbox
        </a>
      )}
    </div>
  );
}
