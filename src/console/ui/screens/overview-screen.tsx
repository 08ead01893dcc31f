import { useMemo } from 'preact/hooks';
import { ChartCard } from '../charts/chart-card.js';
import {
  chosenRange,
  datesOf,
  filtersFrom,
  RANGES,
  readOverviewFilters,
  zoneOf,
  type OverviewFilters,
} from '../model/overview-filters.js';
import { charts, headlines, outcomes, type Report } from '../model/overview.js';
import { links } from '../model/route.js';
import { Fact } from '../parts/fact.js';
import { useOwned, useSession } from '../parts/hooks.js';
import { Empty, Loading, Problem } from '../parts/states.js';
import { Overview } from '../state/overview.js';

export function OverviewScreen({ query }: { query: URLSearchParams }) {
  const [session, filters] = [useSession(), readOverviewFilters(query)];
  const address = links.overview(filters);
  const overview = useOwned((lifetime) => new Overview(session, filters, lifetime), [address]);
  const [report, problem] = [overview.report.value, overview.problem.value];
  return (
    <main class="overview">
      <div class="overview-heading">
        <h1>Overview</h1>
        {address !== links.overview() && <a href={links.overview()}>Clear filters</a>}
        <nav aria-label="Range">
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
      <Filters key={address} filters={filters} />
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
  // Once, or the fields would change under a person who is typing at midnight.
  const now = useMemo(() => Date.now(), []);
  const values = { ...filters, ...datesOf(filters, now), time_zone: zoneOf(filters) };
  const field = (name: keyof OverviewFilters, label: string, more?: object) => (
    <label>
      {label}
      <input name={name} defaultValue={values[name]} autocapitalize="off" {...more} />
    </label>
  );
  return (
    <form
      class="overview-filters"
      role="search"
      onSubmit={(event) => {
        event.preventDefault();
        location.hash = links.overview(filtersFrom(new FormData(event.currentTarget), filters, now));
      }}
    >
      {field('agent_name', 'Agent')}
      {field('owner_id', 'Owner')}
      {(me.all_tenants || filters.tenant_id) && field('tenant_id', 'Tenant')}
      {field('label', 'Label', { placeholder: 'name:value' })}
      {field('from', 'First day', { type: 'date' })}
      {field('through', 'Last day', { type: 'date' })}
      {field('time_zone', 'Time zone', { list: 'time-zones' })}
      <datalist id="time-zones">
        {['UTC', ...Intl.supportedValuesOf('timeZone')].map((zone) => (
          <option value={zone} />
        ))}
      </datalist>
      <button class="primary">Apply</button>
    </form>
  );
}

function Results({ report, filters }: { report: Report; filters: OverviewFilters }) {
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
        <a href={links.inbox({ agent_name: filters.agent_name })}>Answer those that wait</a>
      </section>
    </>
  );
}
