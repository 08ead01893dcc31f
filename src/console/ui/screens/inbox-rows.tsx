import { useCallback, useLayoutEffect } from 'preact/hooks';
import type { InboxItem } from 'runfeed/client';
import { tallyOf } from '../model/quorum.js';
import { links } from '../model/route.js';
import { isInDoubt, summary } from '../model/words.js';
import { usePointer, useSession } from '../parts/hooks.js';
import { Icon } from '../parts/icon.js';
import { Empty, Loading } from '../parts/states.js';
import { Badge, Text } from '../parts/text.js';
import { Ago, TimeLeft } from '../parts/time.js';
import { useVirtualList, VirtualList } from '../parts/virtual-list.js';
import { KINDS } from '../pause/kinds.js';

export function InboxRows() {
  const { pending, inboxList } = useSession();
  if (inboxList.rows.value.length > 0) return <Rows rows={inboxList.rows.value} />;
  if (!pending.loaded.value) return pending.problem.value ? null : <Loading>Loading the inbox…</Loading>;
  return pending.items.value.length > 0 ? (
    <Empty icon="inbox" title="No pause matches">
      <a href={links.inbox()}>Clear the filters</a> to see the others.
    </Empty>
  ) : (
    <Empty icon="check" title="Nothing is waiting">
      A run that needs a person appears here at once.
    </Empty>
  );
}

function Rows({ rows }: { rows: InboxItem[] }) {
  const { inboxList } = useSession();
  const selectedId = inboxList.selectedId.value;
  const { selectedIndex } = inboxList;
  const getItemKey = useCallback((at: number) => rows[at]?.pause.pause_id ?? at, [rows]);
  const list = useVirtualList({ count: rows.length, rowPx: 76, getItemKey });
  useLayoutEffect(() => {
    if (selectedIndex >= 0) list.virtualizer.scrollToIndex(selectedIndex);
  }, [selectedId, selectedIndex >= 0]);

  function row(at: number) {
    const item = rows[at];
    return item && <Row item={item} isSelected={at === selectedIndex} isOver={inboxList.isOver(item)} />;
  }

  return (
    <div class="fill" {...usePointer(inboxList.isPointedAt)}>
      <VirtualList list={list} label="Waiting pauses" row={row} />
    </div>
  );
}

function Row({ item, isSelected, isOver }: { item: InboxItem; isSelected: boolean; isOver: boolean }) {
  const { me, inboxList } = useSession();
  const { run, pause, can_answer } = item;
  const kind = KINDS[pause.kind];
  const tally = tallyOf(pause);
  const about = [kind.label, me.all_tenants && run.tenant_id, run.owner_id].filter(Boolean);
  return (
    <a class="inbox-row" href={inboxList.link(pause)} aria-current={isSelected} data-over={isOver}>
      <span class={`tile ${isOver ? 'neutral' : kind.tone}`}>
        <Icon name={kind.icon} />
      </span>
      <strong class="clipped">
        <Text>{run.agent_name}</Text>
      </strong>
      <span class="muted small">
        <Ago time={pause.created_at} />
      </span>
      <span class="clipped summary">
        {isInDoubt(pause) && (
          <>
            <Badge label="In doubt" tone="bad" />{' '}
          </>
        )}
        {tally && !isOver && (
          <>
            <Badge label={tally} tone="info" />{' '}
          </>
        )}
        <Text>{summary(pause) || kind.waiting}</Text>
      </span>
      <span class="clipped muted small">
        <Text>{about.join(' · ')}</Text>
      </span>
      <span class="muted small">
        {isOver
          ? 'Closed'
          : !can_answer
            ? pause.has_answered
              ? 'You answered'
              : 'Read only'
            : pause.expires_at && <TimeLeft until={pause.expires_at} />}
      </span>
    </a>
  );
}
