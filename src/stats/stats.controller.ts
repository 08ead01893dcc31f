import { Get, Query } from '@nestjs/common';
import { Caller, CurrentCaller, sightOf } from '../access/caller.js';
import { Operation, RunfeedController } from '../http/operation.js';
import { RunStore } from '../store/run-store.js';
import { Stats, StatsQuery } from './stats.dto.js';

@RunfeedController('Runs')
export class StatsController {
  constructor(private readonly store: RunStore) {}

  @Get('stats')
  @Operation({
    summary: 'Count runs, their cost and their pauses',
    description:
      'Over the runs that you reach and that were created in the range, as they stand now. It takes the filters of the run list.',
    scope: 'runs:read',
    responses: { 200: ['The figures of each group, and of all.', Stats] },
  })
  getStats(@CurrentCaller() caller: Caller, @Query() query: StatsQuery) {
    return this.store.getStats(caller.tenant, query, { reach: caller.reach, ...sightOf(caller) });
  }
}
