import { FAILURE_REASONS, PAUSED_STATUSES, RUN_STATUSES, type Run } from 'runfeed/client';
import { count, dollars, shortId } from '../model/format.js';
import { links } from '../model/route.js';
import { readRunFilters, type RunFilters } from '../model/run-filters.js';
import { timeTaken } from '../model/runs.js';
import { FAILURE, STATUS, statusNote } from '../model/words.js';
import { useOwned, usePointer, useSession } from '../parts/hooks.js';
import { Labels } from '../parts/labels.js';
import { Empty, Loading, Problem } from '../parts/states.js';
import { Ago, Badge, Text } from '../parts/text.js';
import { RunList } from '../state/run-list.js';

export function RunListScreen({ query }: { query: URLSearchParams }) {
  const filters = readRunFilters(query);
  const session = useSession();
  const list = useOwned((lifetime) => new RunList(session, filters, lifetime), [links.runs(filters)]);
  const page = list.page.value;
  const pageNumber = list.trail.value.length + 1;
  const isFiltered = Object.keys(filters).length > 0;
  return (
    <main class="runs">
      <div class="runs-heading">
        <h1>Runs</h1>
        {isFiltered && <a href={links.runs()}>Clear filters</a>}
        {list.isStale.value && list.isPointedAt.value && (
          <span class="muted wide-only">
            The list holds still while you point at it. Move away to update it.
          </span>
        )}
        <nav class="pager" aria-label="Pages">
          <span class="muted">Page {pageNumber}</span>
          <button disabled={pageNumber === 1} onClick={() => list.newer()}>
            Newer
          </button>
          <button disabled={!page?.next_cursor} onClick={() => list.older()}>
            Older
          </button>
        </nav>
      </div>
      <Filters filters={filters} />
      <Problem message={list.problem.value} retry={() => list.load()} />
      <div class="card runs-table" {...usePointer(list.isPointedAt)}>
        {!page ? (
          !list.problem.value && <Loading>Loading runs…</Loading>
        ) : page.items.length > 0 ? (
          <Table runs={page.items} />
        ) : (
          <Empty icon="play" title={isFiltered ? 'No run matches' : 'No runs yet'}>
            {isFiltered ? 'Names must match exactly.' : <a href="../docs">Start one from the API docs.</a>}
          </Empty>
        )}
      </div>
    </main>
  );
}

function Filters({ filters }: { filters: RunFilters }) {
  const { me } = useSession();
  const apply = (change: RunFilters) => (location.hash = links.runs({ ...filters, ...change }));
  const field = (name: keyof RunFilters, label: string, hint?: string) => (
    <label>
      {label}
      {/* Not controlled, or a row that updates would wipe what is being typed. */}
      <input
        key={filters[name]}
        defaultValue={filters[name]}
        placeholder={hint}
        onChange={(event) => apply({ [name]: event.currentTarget.value.trim() })}
      />
    </label>
  );
  return (
    <div class="runs-filters" role="search">
      <label>
        Status
        <select
          value={filters.status ?? ''}
          onChange={(event) => apply({ status: event.currentTarget.value })}
        >
          <option value="">Any</option>
          <option value={PAUSED_STATUSES.join()}>Waiting, any kind</option>
          {RUN_STATUSES.map((status) => (
            <option value={status}>{STATUS[status].label}</option>
          ))}
        </select>
      </label>
      <label>
        Failure
        <select
          value={filters.failure_reason ?? ''}
          onChange={(event) => apply({ failure_reason: event.currentTarget.value })}
        >
          <option value="">Any</option>
          {FAILURE_REASONS.map((reason) => (
            <option value={reason}>{FAILURE[reason]}</option>
          ))}
        </select>
      </label>
      {field('agent_name', 'Agent')}
      {field('owner_id', 'Owner')}
      {me.all_tenants && field('tenant_id', 'Tenant')}
      {field('label', 'Label', 'name:value')}
      {field('request_id', 'Request id')}
      {filters.parent_run_id && field('parent_run_id', 'Parent run')}
    </div>
  );
}

function Table({ runs }: { runs: Run[] }) {
  const { me } = useSession();
  return (
    <table>
      <thead>
        <tr>
          <th>Agent</th>
          <th>Status</th>
          {me.all_tenants && <th class="wide-only">Tenant</th>}
          <th class="wide-only">Owner</th>
          <th class="wide-only">Labels</th>
          <th class="number wide-only">Usage</th>
          <th class="number">Started</th>
          <th class="number wide-only">Took</th>
        </tr>
      </thead>
      <tbody>
        {runs.map((run) => (
          <Row key={run.run_id} run={run} showsTenant={me.all_tenants} />
        ))}
      </tbody>
    </table>
  );
}

function Row({ run, showsTenant }: { run: Run; showsTenant: boolean }) {
  const note = [statusNote(run), run.attempt > 1 && `Attempt ${run.attempt}`].filter(Boolean).join(' · ');
  return (
    <tr>
      <td>
        <a class="row-link" href={links.run(run.run_id)}>
          <Text>{run.agent_name}</Text> <code class="muted wide-only">{shortId(run.run_id)}</code>
        </a>
      </td>
      <td>
        <Badge {...STATUS[run.status]} />
        {note && <span class="status-note muted small">{note}</span>}
      </td>
      {showsTenant && (
        <td class="wide-only">
          <Text>{run.tenant_id ?? ''}</Text>
        </td>
      )}
      <td class="wide-only">
        <Text>{run.owner_id}</Text>
      </td>
      <td class="wide-only">
        <Labels run={run} />
      </td>
      <td class="number muted wide-only">{usageOf(run)}</td>
      <td class="number muted">
        <Ago time={run.created_at} />
      </td>
      <td class="number muted wide-only">{timeTaken(run)}</td>
    </tr>
  );
}

/** Leaves out what is hidden, and what no event has reported. */
function usageOf({ usage: { input_tokens, output_tokens, cost_usd } }: Run): string {
  return [
    input_tokens && `${count(input_tokens)} in`,
    output_tokens && `${count(output_tokens)} out`,
    cost_usd && dollars(cost_usd),
  ]
    .filter(Boolean)
    .join(' · ');
}
