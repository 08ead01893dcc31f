import { PAUSE_KINDS } from 'runfeed/client';
import { count } from '../model/format.js';
import { describeFilter, suggestFilters, type ExactFilter } from '../model/inbox-filters.js';
import { dropFocus, focusOn, useSession } from '../parts/hooks.js';
import { Icon } from '../parts/icon.js';
import { Switch } from '../parts/switch.js';
import { Text } from '../parts/text.js';
import { KINDS } from '../pause/kinds.js';

export function InboxFilters() {
  const { inboxList } = useSession();
  const { search, kind, answerableOnly } = inboxList.filters.value;
  return (
    <div class="inbox-filters" role="search">
      <div class="inbox-title">
        <h1>
          Inbox <Tally />
        </h1>
        <Switch isOn={answerableOnly} onChange={(isOn) => inboxList.narrow({ answerableOnly: isOn })}>
          Mine to answer
        </Switch>
      </div>
      <input
        type="search"
        aria-label="Filter the inbox"
        placeholder="Agent, tool, owner, label…"
        value={search}
        onInput={(event) => inboxList.narrow({ search: event.currentTarget.value })}
        onKeyDown={({ key, isComposing }) => key === 'Enter' && !isComposing && dropFocus()}
      />
      <select
        aria-label="Kind"
        value={kind ?? ''}
        onChange={({ currentTarget: { value } }) =>
          inboxList.narrow({ kind: PAUSE_KINDS.find((each) => each === value) })
        }
      >
        <option value="">Every kind</option>
        {PAUSE_KINDS.map((each) => (
          <option value={each}>{KINDS[each].label}</option>
        ))}
      </select>
      <ExactFilters />
    </div>
  );
}

function Tally() {
  const { pending, inboxList } = useSession();
  const matching = inboxList.isFiltered.value ? `${count(inboxList.matches.value.length)} of ` : '';
  return (
    <span class="muted" aria-live={matching ? 'polite' : 'off'}>
      {pending.loaded.value && `${matching}${count(pending.items.value.length)} waiting`}
    </span>
  );
}

/** Those in force, and those that can take the place of the search. */
function ExactFilters() {
  const { inboxList } = useSession();
  const filters = inboxList.filters.value;
  const suggested = suggestFilters(inboxList.matches.value, filters);
  if (filters.exact.length + suggested.length === 0) return null;

  function change(exact: ExactFilter[], search: string): void {
    inboxList.narrow({ exact, search });
    // The button is about to go, and the focus with it.
    focusOn('.inbox-list .virtual');
  }

  return (
    <div class="exact-filters" role="group" aria-label="Exact filters">
      {filters.exact.map((filter, at) => (
        <button
          aria-pressed
          title="Remove this filter"
          onClick={() => change(filters.exact.toSpliced(at, 1), filters.search)}
        >
          <Words filter={filter} />
          <Icon name="cross" />
        </button>
      ))}
      {suggested.map((filter) => (
        <button
          aria-pressed={false}
          title="Show only these"
          onClick={() => change([...filters.exact, filter], '')}
        >
          <Words filter={filter} /> <span class="muted">{count(filter.pauses)}</span>
        </button>
      ))}
    </div>
  );
}

function Words({ filter }: { filter: ExactFilter }) {
  const { title, text } = describeFilter(filter);
  return (
    <>
      <span class="muted">{title}</span>{' '}
      <span class="clipped">
        <Text>{text}</Text>
      </span>
    </>
  );
}
