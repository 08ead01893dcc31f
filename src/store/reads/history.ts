import { Injectable } from '@nestjs/common';
import { InvalidArgumentError } from '../../domain/errors.js';
import { stringifyJson } from '../../domain/json.js';
import { LIMITS } from '../../domain/limits.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import type { EventPage, EventsQuery, EventView } from '../../events/events.dto.js';
import { Allowlist } from '../../events/rules/allowlist.js';
import { toView, withData, type ViewContext } from '../../events/rules/event-views.js';
import type { LoggedEvent, StoredEvent } from '../../events/rules/stored-events.js';
import type { Audience } from '../../pauses/rules/audience.js';
import { assertCursorReached } from '../../runs/rules/status.js';
import { EventQueries } from './event-queries.js';
import { PauseQueries } from './pause-queries.js';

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
      limit: query.limit ?? LIMITS.defaultPageItems,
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
