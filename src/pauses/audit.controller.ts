import type { ServerResponse } from 'node:http';
import { Get, Query, Res } from '@nestjs/common';
import { Caller, CurrentCaller } from '../access/caller.js';
import { Operation, RunfeedController } from '../http/operation.js';
import { sendJson } from '../http/respond.js';
import { RunStore } from '../store/run-store.js';
import { pageOf } from '../validation/page-of.js';
import { AuditEntry, AuditRouteQuery } from './audit.dto.js';
import { CsvDownloads } from './csv-downloads.js';
import { onlookerOf } from './rules/pause-views.js';

@RunfeedController('Pauses')
export class AuditController {
  constructor(
    private readonly store: RunStore,
    private readonly downloads: CsvDownloads,
  ) {}

  @Get('pauses')
  @Operation({
    summary: 'Search the audit trail',
    description:
      "The pauses of every run that you reach, each as its run's own trail shows it to you. `runs:audit` adds the arguments, edits and reasons of past approvals.",
    scope: 'runs:read',
    responses: {
      200: ['The pauses that match, newest first. As CSV, a row for each call.', pageOf(AuditEntry)],
    },
    alsoProduces: 'text/csv',
  })
  async searchPauses(
    @CurrentCaller() caller: Caller,
    @Query() query: AuditRouteQuery,
    @Res() response: ServerResponse,
  ): Promise<void> {
    const { tenant, principal, reach, audience } = caller;
    const options = { ...onlookerOf(principal), reach, audience };
    if (query.format !== 'csv') {
      sendJson(response, 200, await this.store.searchPauses(tenant, query, options));
      return;
    }
    // A policy is asked again each second, and its latest rule counts.
    const current = {
      ...reach,
      allows: reach.allows && ((run) => caller.reach.allows?.(run) ?? false),
    } satisfies typeof reach;
    await this.downloads.send(caller, response, (signal) =>
      this.store.exportPauses(tenant, query, { ...options, reach: current, signal }),
    );
  }
}
