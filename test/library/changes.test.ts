import { Controller, Inject, Req, Sse, UseGuards } from '@nestjs/common';
import { EventFeed, liveStream, openLiveResponse, RunfeedModule } from 'runfeed';
import { openFeed } from '../support/feed.js';
import { until } from '../support/until.js';
import { moduleOf, useHost, WORKER } from './host.js';

const caller = { principal: { subject: 'lead' }, reach: { allows: (run) => run.labels.team === 'north' } };

class TeamGuard {
  constructor(@Inject(EventFeed) private readonly feed) {}

  async canActivate(context) {
    const following = await this.feed.followAll('acme', {}, { caller });
    return openLiveResponse(context, following, ({ run }) => ({ team: run.labels.team }));
  }
}

@Controller()
class TeamController {
  @UseGuards(TeamGuard)
  @Sse('team')
  live(@Req() request) {
    return liveStream(request);
  }
}

const host = useHost(
  (settings) => moduleOf({ imports: [RunfeedModule.forRoot(settings)], controllers: [TeamController] }),
  () => undefined,
);

test("a label gives and takes a run under a host's rule, and the host's shape applies to all but removals", async () => {
  const { run_id } = (await host.store.createRun('acme', { agent_name: 'billing' }, WORKER)).run;
  const feed = await openFeed(`${host.url}/team`);
  const [teams, items] = [['north', 'south'], []];
  for await (const item of await host.feed.followAll('acme', {}, { caller })) {
    await until(() => feed.frames.length > items.length);
    items.push(item);
    if (teams.length === 0) break;
    await host.store.setLabels('acme', run_id, { labels: { team: teams.shift() } });
  }
  feed.close();

  expect(items).toMatchObject([
    { type: 'ready' },
    { type: 'changed', data: { event_type: 'run.changed', run: { labels: { team: 'north' } } } },
    { type: 'removed', data: { run: { run_id } } },
  ]);
  expect(feed.frames.slice(1)).toEqual([
    { event: 'changed', id: items[1].cursor, data: { team: 'north' } },
    { event: 'removed', id: items[2].cursor, data: { run: { run_id } } },
  ]);
});
