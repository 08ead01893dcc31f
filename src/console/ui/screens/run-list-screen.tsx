import type { Page, Run } from 'runfeed/client';
import { readTrail } from '../model/filters.js';
import { count, dollars, shortId } from '../model/format.js';
import { links } from '../model/route.js';
import { isWholeId, listPlace, readRunFilters, type RunFilters } from '../model/run-filters.js';
import { timeTaken } from '../model/runs.js';
import { STATUS, statusNote } from '../model/words.js';
import { useOwned, usePointer, useSession } from '../parts/hooks.js';
import { Labels } from '../parts/labels.js';
import { Pager } from '../parts/pager.js';
import { Empty, Loading, Problem } from '../parts/states.js';
import { Badge, Text } from '../parts/text.js';
import { Ago } from '../parts/time.js';
import { RunList, SEARCHED_RUNS } from '../state/run-list.js';
import { RunFilterForm } from './run-filter-form.js';

export function RunListScreen({ query }: { query: URLSearchParams }) {
  const [filters, trail] = [readRunFilters(query), readTrail(query)];
  const pageAt = (cursor: string[]) => links.runs({ ...filters, cursor });
  const session = useSession();
  const list = useOwned((lifetime) => new RunList(session, filters, trail.at(-1), lifetime), [pageAt(trail)]);
  const page = list.page.value;
  const isFiltered = Object.keys(filters).length > 0;
  return (
    <main class="screen">
      <div class="screen-heading">
        <h1>Runs</h1>
        {isFiltered && <a href={links.runs()}>Clear filters</a>}
        {list.isStale.value && list.isPointedAt.value && (
          <span class="muted wide-only">
            The list holds still while you point at it. Move away to update it.
          </span>
        )}
        <Pager trail={trail} next={page?.next_cursor} linkTo={pageAt} />
      </div>
      <RunFilterForm filters={filters} />
      <Problem message={list.problem.value} retry={() => list.load()} />
      <div class="card list-table runs-table" {...usePointer(list.isPointedAt)}>
        {!page ? (
          !list.problem.value && <Loading>Loading runs…</Loading>
        ) : page.items.length > 0 ? (
          <Table runs={page.items} removed={list.removed.value} />
        ) : isFiltered || trail.length > 0 ? (
          <Empty icon="play" title="No run matches">
            {whyEmpty(filters, page)}
          </Empty>
        ) : (
          <Empty icon="play" title="No runs yet">
            <a href="../docs">Start one from the API docs.</a>
          </Empty>
        )}
      </div>
    </main>
  );
}

function whyEmpty({ run_id }: RunFilters, { next_cursor }: Page<Run>): string {
  if (!run_id) return 'Names must match exactly.';
  if (isWholeId(run_id) || !next_cursor) return 'No run that you reach has that id.';
  return `That is in none of ${count(SEARCHED_RUNS)} runs' ids. Older looks further, and a whole id finds any run.`;
}

function Table({ runs, removed }: { runs: Run[]; removed: ReadonlySet<string> }) {
  const { me, address } = useSession();
  const place = listPlace(address.route.value);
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
        {runs.map((run) =>
          removed.has(run.run_id) ? (
            <tr key={run.run_id}>
              <td class="muted" colSpan={me.all_tenants ? 8 : 7}>
                Erased, or no longer shared with you
              </td>
            </tr>
          ) : (
            <Row
              key={run.run_id}
              run={run}
              href={links.run(run.run_id, place)}
              showsTenant={me.all_tenants}
            />
          ),
        )}
      </tbody>
    </table>
  );
}

function Row({ run, href, showsTenant }: { run: Run; href: string; showsTenant: boolean }) {
  const note = [statusNote(run), run.attempt > 1 && `Attempt ${run.attempt}`].filter(Boolean).join(' · ');
  return (
    <tr>
      <td>
        <a class="row-link" href={href}>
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
