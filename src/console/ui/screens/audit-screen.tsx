import { useLayoutEffect, useRef } from 'preact/hooks';
import { PAUSE_KINDS, PAUSE_OUTCOMES } from 'runfeed/client';
import {
  fieldValue,
  filtersFrom,
  readAuditFilters,
  toAuditQuery,
  type AuditFilter,
  type AuditFilters,
} from '../model/audit-filters.js';
import { links } from '../model/route.js';
import { OUTCOME } from '../model/words.js';
import { useOwned, useSession } from '../parts/hooks.js';
import { Icon } from '../parts/icon.js';
import { Empty, Loading, Problem } from '../parts/states.js';
import { KINDS } from '../pause/kinds.js';
import { AuditPage } from '../state/audit-page.js';
import { AuditTable } from './audit-rows.js';

export function AuditScreen({ query }: { query: URLSearchParams }) {
  const session = useSession();
  const [filters, cursors] = [readAuditFilters(query), query.getAll('cursor')];
  const address = links.audit({ ...filters, cursor: cursors });
  const trail = useOwned(
    (lifetime) => new AuditPage(session.api, { ...toAuditQuery(filters), cursor: cursors.at(-1) }, lifetime),
    [address],
  );
  const goTo = (next: string) => (next === address ? void trail.load() : (location.hash = next));
  const turnTo = (cursor: string[]) => goTo(links.audit({ ...filters, cursor }));
  const page = trail.page.value;
  const isFiltered = Object.keys(filters).some((name) => name !== 'include_payloads');
  return (
    <main class="audit">
      <div class="audit-heading">
        <h1>Audit</h1>
        {isFiltered && <a href={links.audit()}>Clear filters</a>}
        <Download filters={filters} />
      </div>
      <Filters filters={filters} apply={(next) => goTo(links.audit(next))} />
      <Problem message={trail.problem.value} retry={() => trail.load()} />
      {!page ? (
        !trail.problem.value && <Loading>Searching…</Loading>
      ) : (
        <div class="card audit-table">
          {page.items.length > 0 ? (
            <AuditTable entries={page.items} />
          ) : (
            <Empty icon="approval" title={isFiltered ? 'No pause matches' : 'No pauses yet'}>
              {isFiltered
                ? 'Names must match exactly. A person is found by their subject, not their display name.'
                : 'Approvals and questions appear here as soon as a run asks.'}
            </Empty>
          )}
        </div>
      )}
      <div class="audit-footing">
        {!session.can('runs:audit') && !filters.include_payloads && (
          <p class="muted small">
            The scope <code>runs:audit</code> shows the arguments and reasons of every past approval.
          </p>
        )}
        <nav aria-label="Pages">
          <span class="muted">Page {cursors.length + 1}</span>
          <button disabled={cursors.length === 0} onClick={() => turnTo(cursors.slice(0, -1))}>
            Newer
          </button>
          <button disabled={!page?.next_cursor} onClick={() => turnTo([...cursors, page?.next_cursor ?? ''])}>
            Older
          </button>
        </nav>
      </div>
    </main>
  );
}

function Download({ filters }: { filters: AuditFilters }) {
  const { auditDownload } = useSession();
  const bytes = auditDownload.bytes.value;
  return bytes === undefined ? (
    <button onClick={() => void auditDownload.start(toAuditQuery(filters))}>
      <Icon name="down" /> Download CSV
    </button>
  ) : (
    <button onClick={() => auditDownload.cancel()}>Cancel download ({(bytes / 1e6).toFixed(1)} MB)</button>
  );
}

function Filters({ filters, apply }: { filters: AuditFilters; apply: (filters: AuditFilters) => void }) {
  const session = useSession();
  const form = useRef<HTMLFormElement>(null);
  // The fields follow the address, and are otherwise left alone: a page that arrives must not wipe what is being typed.
  useLayoutEffect(() => {
    for (const field of form.current?.querySelectorAll<HTMLInputElement>('[name]') ?? []) {
      const value = fieldValue(filters, field.name as AuditFilter);
      if (field.type === 'checkbox') field.checked = value === 'true';
      else field.value = value;
    }
  }, [links.audit(filters)]);
  const submit = () => form.current?.requestSubmit();
  const field = (name: AuditFilter, label: string, placeholder?: string) => (
    <label>
      {label}
      <input name={name} placeholder={placeholder} autocapitalize="off" spellcheck={false} />
    </label>
  );
  const choice = (name: AuditFilter, label: string, options: [value: string, label: string][]) => (
    <label>
      {label}
      <select name={name} onChange={submit}>
        <option value="">Any</option>
        {options.map(([value, text]) => (
          <option value={value}>{text}</option>
        ))}
      </select>
    </label>
  );
  const time = (name: AuditFilter, label: string) => (
    <label class="audit-time">
      {label}
      <input name={name} type="datetime-local" step="any" max="9999-12-30T00:00" />
    </label>
  );
  return (
    <form
      ref={form}
      class="audit-filters"
      role="search"
      onSubmit={(event) => {
        event.preventDefault();
        apply(filtersFrom(new FormData(event.currentTarget), filters));
      }}
    >
      {field('answered_by', 'Person', 'Subject or e-mail')}
      {choice(
        'outcome',
        'Outcome',
        PAUSE_OUTCOMES.map((outcome) => [outcome, OUTCOME[outcome].label]),
      )}
      {field('agent_name', 'Agent')}
      {field('tool', 'Tool')}
      {choice(
        'kind',
        'Kind',
        PAUSE_KINDS.map((kind) => [kind, KINDS[kind].label]),
      )}
      {(session.me.all_tenants || filters.tenant_id) && field('tenant_id', 'Tenant')}
      {time('answered_after', 'Answered after')}
      {time('answered_before', 'Answered before')}
      <div class="audit-actions">
        {session.can('runs:payloads') && (
          <label class="switch">
            <input type="checkbox" role="switch" name="include_payloads" value="true" onChange={submit} />
            Payloads
          </label>
        )}
        <button class="primary">Search</button>
      </div>
    </form>
  );
}
