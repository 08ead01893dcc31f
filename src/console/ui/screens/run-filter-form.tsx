import { FAILURE_REASONS, PAUSED_STATUSES, RUN_STATUSES } from 'runfeed/client';
import { shownLabel } from '../model/labels.js';
import { links } from '../model/route.js';
import { withEdits, type RunFilters } from '../model/run-filters.js';
import { FAILURE, STATUS } from '../model/words.js';
import { FilterForm, LABEL_FIELD, useFilterFields } from '../parts/filter-form.js';
import { useSession } from '../parts/hooks.js';
import { Icon } from '../parts/icon.js';
import { Text } from '../parts/text.js';

const STATUS_CHOICES = new Map([
  [PAUSED_STATUSES.join(), 'Waiting, any kind'],
  ...RUN_STATUSES.map((status) => [status, STATUS[status].label] as const),
]);
const FAILURE_CHOICES = new Map(FAILURE_REASONS.map((reason) => [reason, FAILURE[reason]]));

export function RunFilterForm({ filters }: { filters: RunFilters }) {
  const { me } = useSession();
  // The field for a label adds one more, so it shows none.
  const { label: labels, ...shown } = filters;
  const fields = useFilterFields<keyof RunFilters>(links.runs(filters), shown, (edits) => {
    location.hash = links.runs(withEdits(filters, edits));
  });
  return (
    <>
      <FilterForm fields={fields} isFiltered={Object.keys(filters).length > 0}>
        {fields.text('agent_name', 'Agent')}
        {fields.text('owner_id', 'Owner')}
        {(me.all_tenants || filters.tenant_id) && fields.text('tenant_id', 'Tenant')}
        {fields.text('label', 'Label', LABEL_FIELD)}
        {fields.text('run_id', 'Run id')}
        {fields.text('request_id', 'Request id')}
        {filters.parent_run_id && fields.text('parent_run_id', 'Parent run')}
        <span class="line-break wide-only" />
        {fields.menu('status', 'Status', STATUS_CHOICES)}
        {fields.menu('failure_reason', 'Failure', FAILURE_CHOICES)}
        {fields.time('created_after', 'Started after')}
        {fields.time('created_before', 'Started before')}
      </FilterForm>
      {labels && <ChosenLabels filters={filters} labels={labels} />}
    </>
  );
}

function ChosenLabels({ filters, labels }: { filters: RunFilters; labels: string[] }) {
  return (
    <p class="labels chosen">
      {labels.map(shownLabel).map((shown, at) => (
        <a href={links.runs({ ...filters, label: labels.toSpliced(at, 1) })} aria-label={`Remove ${shown}`}>
          <Text>{shown}</Text>
          <Icon name="cross" />
        </a>
      ))}
    </p>
  );
}
