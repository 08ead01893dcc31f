import { signal, useSignal } from '@preact/signals';
import { useMemo } from 'preact/hooks';
import { FAILURE_REASONS, PAUSED_STATUSES, RUN_STATUSES } from 'runfeed/client';
import { links } from '../model/route.js';
import { localTime, withEdits, type FilterEdits, type RunFilters } from '../model/run-filters.js';
import { FAILURE, STATUS } from '../model/words.js';
import { useSession } from '../parts/hooks.js';
import { Icon } from '../parts/icon.js';
import { Text } from '../parts/text.js';

type Name = Exclude<keyof RunFilters, 'label'>;

const STATUS_CHOICES = new Map([
  [PAUSED_STATUSES.join(), 'Waiting, any kind'],
  ...RUN_STATUSES.map((status) => [status, STATUS[status].label] as const),
]);
const FAILURE_CHOICES = new Map(FAILURE_REASONS.map((reason) => [reason, FAILURE[reason]]));

/** Leaving a field applies nothing: the rows would change between the press on one and its release. */
export function RunFilterForm({ filters }: { filters: RunFilters }) {
  const { me } = useSession();
  const edits = useMemo(() => signal<FilterEdits>({}), [links.runs(filters)]);
  const isOpen = useSignal(Object.keys(filters).length > 0);

  function apply(event: Event): void {
    event.preventDefault();
    location.hash = links.runs(withEdits(filters, edits.value));
    edits.value = {};
  }

  const bind = (name: keyof RunFilters, applied = '') => ({
    value: edits.value[name] ?? applied,
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) =>
      (edits.value = { ...edits.value, [name]: currentTarget.value }),
  });
  const text = (name: Name, label: string) => (
    <label>
      {label}
      <input autocapitalize="off" spellcheck={false} {...bind(name, filters[name])} />
    </label>
  );
  const time = (name: Name, label: string) => (
    <label class="time">
      {label}
      <input type="datetime-local" max="9999-12-31T23:59" {...bind(name, localTime(filters[name]))} />
    </label>
  );
  const menu = (name: Name, label: string, choices: ReadonlyMap<string, string>) => {
    const given = filters[name];
    return (
      <label>
        {label}
        <select {...bind(name, given)} onChange={apply}>
          <option value="">Any</option>
          {given && !choices.has(given) && (
            <option value={given}>
              {given
                .split(',')
                .map((each) => choices.get(each) ?? each)
                .join(' or ')}
            </option>
          )}
          {[...choices].map(([value, words]) => (
            <option key={value} value={value}>
              {words}
            </option>
          ))}
        </select>
      </label>
    );
  };

  return (
    <form class="runs-search" role="search" onSubmit={apply}>
      <button
        type="button"
        class="narrow-only"
        aria-expanded={isOpen.value}
        onClick={() => (isOpen.value = !isOpen.value)}
      >
        {isOpen.value ? 'Hide filters' : 'Show filters'}
      </button>
      <div class={`runs-filters ${isOpen.value ? '' : 'wide-only'}`}>
        {text('agent_name', 'Agent')}
        {text('owner_id', 'Owner')}
        {(me.all_tenants || filters.tenant_id) && text('tenant_id', 'Tenant')}
        <label>
          Label
          <input
            autocapitalize="off"
            placeholder="name: value"
            pattern="\s*[^:\s][^:]*:.*"
            title="A name, a colon and a value, such as ticket: T-12"
            {...bind('label')}
          />
        </label>
        {text('run_id', 'Run id')}
        {text('request_id', 'Request id')}
        {filters.parent_run_id && text('parent_run_id', 'Parent run')}
        <span class="line-break wide-only" />
        {menu('status', 'Status', STATUS_CHOICES)}
        {menu('failure_reason', 'Failure', FAILURE_CHOICES)}
        {time('created_after', 'Started after')}
        {time('created_before', 'Started before')}
        <button class={Object.keys(edits.value).length > 0 ? 'primary' : undefined}>Apply</button>
      </div>
      {filters.label && <ChosenLabels filters={filters} labels={filters.label} />}
    </form>
  );
}

function ChosenLabels({ filters, labels }: { filters: RunFilters; labels: string[] }) {
  return (
    <p class="labels chosen">
      {labels.map((label, at) => {
        const shown = label.replace(':', ': ');
        return (
          <a href={links.runs({ ...filters, label: labels.toSpliced(at, 1) })} aria-label={`Remove ${shown}`}>
            <Text>{shown}</Text>
            <Icon name="cross" />
          </a>
        );
      })}
    </p>
  );
}
