import { Injectable } from '@nestjs/common';
import type { EventsQuery } from '../../domain/arguments/events.js';
import { CursorAheadError, InvalidArgumentError } from '../../domain/errors.js';
import type { LoggedEvent, StoredEvent } from '../../domain/events.js';
import { stringifyJson } from '../../domain/json.js';
import { LIMITS } from '../../domain/limits.js';
import { isTerminal } from '../../domain/status.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import type { EventPage, EventView, RunStatus } from '../../domain/wire.js';
import { Allowlist } from '../../views/allowlist.js';
import type { Audience } from '../../views/audience.js';
import { toView, withData, type ViewContext } from '../../views/event-views.js';
import { EventQueries } from './event-queries.js';
import { PauseQueries } from './pause-queries.js';

/** Such a cursor would silently skip the events that are yet to come before it. */
export function assertCursorReached(after: number, status: RunStatus, lastIndex: number): void {
  if (after > lastIndex && !isTerminal(status)) throw new CursorAheadError();
}

/** Pages of a run's log, as stored or as views. */
@Injectable()
export class History {
  constructor(
    private readonly events: EventQueries,
    private readonly pauses: PauseQueries,
    private readonly allowlist: Allowlist,
  ) {}

  async stored(tenant: TenantFilter, runId: string, query: EventsQuery): Promise<EventPage<StoredEvent>> {
    const { items, next_cursor } = await this.page(tenant, runId, query);
    return { items: items.map((event) => ({ run_id: runId, ...withData(event, event.json) })), next_cursor };
  }

  async views(
    tenant: TenantFilter,
    runId: string,
    query: EventsQuery,
    audience: Audience,
  ): Promise<EventPage> {
    const { items, next_cursor } = await this.page(tenant, runId, query);
    // Read second, so that a pause which ended meanwhile is shown as past.
    const context = await this.context(tenant, runId);
    return { items: items.map((event) => toView(event, audience, context)), next_cursor };
  }

  async view(
    tenant: TenantFilter,
    runId: string,
    event: StoredEvent | undefined,
    audience: Audience,
  ): Promise<EventView> {
    if (event?.run_id !== runId) throw new InvalidArgumentError('event must be a stored event of this run.');
    return toView({ ...event, json: stringifyJson(event.data) }, audience, await this.context(tenant, runId));
  }

  private async page(
    tenant: TenantFilter,
    runId: string,
    query: EventsQuery,
  ): Promise<EventPage<LoggedEvent>> {
    const after = query.after_sequence_index ?? -1;
    const { events, status, lastIndex } = await this.events.read(tenant, runId, {
      after,
      limit: query.limit,
      maxBytes: LIMITS.pageBytes,
      types: query.event_type,
    });
    assertCursorReached(after, status, lastIndex);
    return {
      items: events,
      next_cursor: events.at(-1)?.sequence_index ?? query.after_sequence_index ?? null,
    };
  }

  private async context(tenant: TenantFilter, runId: string): Promise<ViewContext> {
    const { tools, activePause } = await this.pauses.state(tenant, runId);
    return { allowlist: this.allowlist, tools, activePause };
  }
}
