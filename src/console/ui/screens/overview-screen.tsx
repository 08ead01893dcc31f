import { useMemo } from 'preact/hooks';
import { ChartCard } from '../charts/chart-card.js';
import { shownLabel } from '../model/labels.js';
import {
  chosenRange,
  datesOf,
  RANGES,
  readOverviewFilters,
  withEdits,
  zoneOf,
  type OverviewFilters,
} from '../model/overview-filters.js';
import { charts, headlines, outcomes, type Report } from '../model/overview.js';
import { links } from '../model/route.js';
import { Fact } from '../parts/fact.js';
import { FilterForm, LABEL_FIELD, useFilterFields } from '../parts/filter-form.js';
import { useOwned, useSession } from '../parts/hooks.js';
import { Empty, Loading, Problem } from '../parts/states.js';
import { Overview } from '../state/overview.js';

const TIME_ZONES = ['UTC', ...Intl.supportedValuesOf('timeZone')];

export function OverviewScreen({ query }: { query: URLSearchParams }) {
  const [session, filters] = [useSession(), readOverviewFilters(query)];
  const address = links.overview(filters);
  const overview = useOwned((lifetime) => new Overview(session, filters, lifetime), [address]);
  const [report, problem] = [overview.report.value, overview.problem.value];
  return (
    <main class="screen overview">
      <div class="screen-heading">
        <h1>Overview</h1>
        {address !== links.overview() && <a href={links.overview()}>Clear filters</a>}
        <nav class="screen-controls ranges" aria-label="Range">
          {Object.entries(RANGES).map(([days, label]) => (
            <a
              class="button"
              href={links.overview({ ...filters, days, from: '', through: '' })}
              aria-current={chosenRange(filters) === days}
            >
              {label}
            </a>
          ))}
        </nav>
      </div>
      <Filters filters={filters} />
      <Problem message={problem} retry={() => overview.load()} />
      {!report ? (
        !problem && <Loading>Counting runs…</Loading>
      ) : report.byTime.total.runs > 0 ? (
        <Results report={report} filters={filters} />
      ) : (
        <Empty icon="play" title="No runs in this range">
          Choose more days, or fewer filters. Names must match exactly.
        </Empty>
      )}
    </main>
  );
}

function Filters({ filters }: { filters: OverviewFilters }) {
  const { me } = useSession();
  const address = links.overview(filters);
  // Once, or the fields would change under a person who is typing at midnight.
  const now = useMemo(() => Date.now(), [address]);
  const label = filters.label && shownLabel(filters.label);
  const shown = { ...filters, ...datesOf(filters, now), time_zone: zoneOf(filters), label };
  const fields = useFilterFields<keyof OverviewFilters>(address, shown, (edits) => {
    location.hash = links.overview(withEdits(filters, edits, now));
  });
  return (
    <FilterForm fields={fields} isFiltered={Object.keys(filters).some((name) => name !== 'days')}>
      {fields.text('agent_name', 'Agent')}
      {fields.text('owner_id', 'Owner')}
      {(me.all_tenants || filters.tenant_id) && fields.text('tenant_id', 'Tenant')}
      {fields.text('label', 'Label', LABEL_FIELD)}
      {fields.date('from', 'First day')}
      {fields.date('through', 'Last day')}
      {fields.suggested('time_zone', 'Time zone', TIME_ZONES)}
    </FilterForm>
  );
}

function Results({ report, filters }: { report: Report; filters: OverviewFilters }) {
  const waiting = links.inbox({
    agent_name: filters.agent_name,
    owner_id: filters.owner_id,
    label: filters.label,
  });
  // Other filters make another report.
  const drawn = useMemo(() => charts(report, filters), [report]);
  return (
    <>
      <dl class="card headlines">
        {headlines(report, filters).map(({ label, value, text, link }) => (
          <Fact name={label}>{value === null ? text : <a href={link}>{text}</a>}</Fact>
        ))}
      </dl>
      <div class="charts">
        {drawn.map((data) => (
          <ChartCard key={data.title} data={data} />
        ))}
      </div>
      <section class="card outcomes" aria-labelledby="outcomes">
        <h2 id="outcomes">Pauses</h2>
        {outcomes(report, filters).map(({ label, tone, text, link }) => (
          <a class={tone} href={link}>
            <strong>{text}</strong> {label}
          </a>
        ))}
        <a href={waiting}>Answer those that wait</a>
      </section>
    </>
  );
}
