import { PAUSE_KINDS, PAUSE_OUTCOMES } from 'runfeed/client';
import { readAuditFilters, toAuditQuery, withEdits, type AuditFilters } from '../model/audit-filters.js';
import { readTrail } from '../model/filters.js';
import { links } from '../model/route.js';
import { OUTCOME } from '../model/words.js';
import { FilterForm, useFilterFields } from '../parts/filter-form.js';
import { useOwned, useSession } from '../parts/hooks.js';
import { Icon } from '../parts/icon.js';
import { Pager } from '../parts/pager.js';
import { Empty, Loading, Problem } from '../parts/states.js';
import { KINDS } from '../pause/kinds.js';
import { auditPage } from '../state/audit-page.js';
import { AuditTable } from './audit-rows.js';

const OUTCOME_CHOICES = new Map(PAUSE_OUTCOMES.map((outcome) => [outcome, OUTCOME[outcome].label]));
const KIND_CHOICES = new Map(PAUSE_KINDS.map((kind) => [kind, KINDS[kind].label]));

export function AuditScreen({ query }: { query: URLSearchParams }) {
  const session = useSession();
  const [filters, trail] = [readAuditFilters(query), readTrail(query)];
  const pageAt = (cursor: string[]) => links.audit({ ...filters, cursor });
  const list = useOwned(
    (lifetime) => auditPage(session.api, filters, trail.at(-1), lifetime),
    [pageAt(trail)],
  );
  const fields = useFilterFields<keyof AuditFilters>(links.audit(filters), filters, (edits) => {
    const address = links.audit(withEdits(filters, edits));
    // No feed keeps the page up to date, so the same search reads it again.
    if (address === pageAt(trail)) void list.load();
    else location.hash = address;
  });
  const page = list.page.value;
  const isFiltered = Object.keys(filters).some((name) => name !== 'include_payloads');
  return (
    <main class="screen">
      <div class="screen-heading">
        <h1>Audit</h1>
        {isFiltered && <a href={links.audit()}>Clear filters</a>}
        <Pager trail={trail} next={page?.next_cursor} linkTo={pageAt} />
        <Download filters={filters} />
      </div>
      <FilterForm fields={fields} isFiltered={isFiltered}>
        {fields.text('answered_by', 'Person', { placeholder: 'Subject or e-mail' })}
        {fields.text('agent_name', 'Agent')}
        {fields.text('tool', 'Tool')}
        {(session.me.all_tenants || filters.tenant_id) && fields.text('tenant_id', 'Tenant')}
        <span class="line-break wide-only" />
        {fields.menu('outcome', 'Outcome', OUTCOME_CHOICES)}
        {fields.menu('kind', 'Kind', KIND_CHOICES)}
        {fields.time('answered_after', 'Answered after')}
        {fields.time('answered_before', 'Answered before')}
        {(session.can('runs:payloads') || filters.include_payloads) &&
          fields.toggle('include_payloads', 'Payloads')}
      </FilterForm>
      <Problem message={list.problem.value} retry={() => list.load()} />
      <div class="card list-table audit-table">
        {!page ? (
          !list.problem.value && <Loading>Searching…</Loading>
        ) : page.items.length > 0 ? (
          <AuditTable entries={page.items} />
        ) : (
          <Empty icon="approval" title={isFiltered ? 'No pause matches' : 'No pauses yet'}>
            {isFiltered
              ? 'Names must match exactly. A person is found by their subject, not their display name.'
              : 'Approvals and questions appear here as soon as a run asks.'}
          </Empty>
        )}
      </div>
      {!session.can('runs:audit') && !filters.include_payloads && (
        <p class="muted small">
          The scope <code>runs:audit</code> shows the arguments and reasons of every past approval.
        </p>
      )}
    </main>
  );
}

function Download({ filters }: { filters: AuditFilters }) {
  const { auditDownload } = useSession();
  const bytes = auditDownload.bytes.value;
  return bytes === undefined ? (
    <button class="audit-download" onClick={() => void auditDownload.start(toAuditQuery(filters))}>
      <Icon name="down" /> Download CSV
    </button>
  ) : (
    <button class="audit-download" onClick={() => auditDownload.cancel()}>
      Cancel download ({(bytes / 1e6).toFixed(1)} MB)
    </button>
  );
}
