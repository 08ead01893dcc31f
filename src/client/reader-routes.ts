import { parseOwnJson } from '../domain/json.js';
import type * as Wire from '../wire.js';
import { type FeedOptions, followFeed } from './feed.js';
import { runPath } from './paths.js';
import { Routes, type WriteOptions } from './routes.js';
import type { CallOptions } from './transport.js';

export interface FollowOptions extends Wire.LiveQuery, FeedOptions {}

export interface FollowAllOptions extends Wire.ActivityQuery, FeedOptions {
  /** The `cursor` of the last item handled. Without one the feed starts from now. */
  cursor?: string;
}

/**
 * An item of `followAll`. `ready` comes once, first: whatever is listed after it is kept up to date by the activity
 * that follows, across reconnects.
 */
export type LiveItem = { cursor: string } & (
  | { type: 'ready' }
  | ({ type: 'activity' | 'changed' } & Wire.Activity)
  | ({ type: 'removed' } & Wire.Removal)
);

/** The part of `RunfeedClient` for those who watch runs, answer them and look after them. */
export abstract class ReaderRoutes extends Routes {
  /** Newest first. */
  listRuns(query?: Wire.RunsQuery, options?: CallOptions): Promise<Wire.Page<Wire.Run>> {
    return this.get('/runs', query, options);
  }

  /** Counts, cost and times to answer, over the runs that were created in a range. */
  getStats(query?: Wire.StatsQuery, options?: CallOptions): Promise<Wire.Stats> {
    return this.get('/stats', query, options);
  }

  async getRun(runId: string, options?: CallOptions): Promise<Wire.Run> {
    return this.get(runPath(runId), {}, options);
  }

  /** A page of history. Read on from `next_cursor` while `has_more` is true. */
  async getEvents(runId: string, query?: Wire.EventsQuery, options?: CallOptions): Promise<Wire.EventPage> {
    return this.get(runPath(runId, '/events'), query, options);
  }

  /** The run's active pause, or null. */
  async getPending(runId: string, options?: CallOptions): Promise<Wire.PendingPause | null> {
    return this.get(runPath(runId, '/pending'), {}, options);
  }

  /** The inbox: active pauses, oldest first. */
  listPending(query?: Wire.InboxQuery, options?: CallOptions): Promise<Wire.Page<Wire.InboxItem>> {
    return this.get('/pending', query, options);
  }

  /** The audit trail: each pause of a run, and its outcome. */
  async listPauses(
    runId: string,
    query?: Wire.PausesQuery,
    options?: CallOptions,
  ): Promise<Wire.Page<Wire.AuditedPause>> {
    return this.get(runPath(runId, '/pauses'), query, options);
  }

  /** The audit trail across runs, newest first. */
  searchPauses(query?: Wire.AuditQuery, options?: CallOptions): Promise<Wire.Page<Wire.AuditEntry>> {
    return this.get('/pauses', query, options);
  }

  /** All that `searchPauses` finds, as a CSV file. The stream fails if the file is cut short; `timeoutMs` covers only its start. */
  exportPauses(query?: Wire.ExportQuery, options?: CallOptions): Promise<ReadableStream<Uint8Array>> {
    return this.transport.stream(
      { method: 'GET', path: '/pauses', query: { ...query, format: 'csv' } },
      options,
    );
  }

  /** Every event of a run, once and in order: history, then live, until the run finishes. Reconnects by itself. */
  follow(runId: string, options: FollowOptions = {}): AsyncGenerator<Wire.EventView, void, undefined> {
    const { after_sequence_index, include_payloads, max_duration_s } = options;
    return followFeed(
      this.transport,
      {
        path: runPath(runId, '/live'),
        query: { include_payloads, max_duration_s },
        cursor: after_sequence_index?.toString(),
        decode: ({ event, data }) => (event ? undefined : (parseOwnJson(data) as unknown as Wire.EventView)),
      },
      options,
    );
  }

  /** The lifecycle events, changes and removals of every run that the caller reaches, on one connection. Reconnects by itself. */
  followAll(options: FollowAllOptions = {}): AsyncGenerator<LiveItem, void, undefined> {
    let ready = false;
    return followFeed<LiveItem>(
      this.transport,
      {
        path: '/live',
        query: { max_duration_s: options.max_duration_s },
        cursor: options.cursor,
        decode({ event, data, id: cursor = '' }) {
          if (!event)
            return { type: 'activity', cursor, ...(parseOwnJson(data) as unknown as Wire.Activity) };
          if (event === 'changed')
            return { type: event, cursor, ...(parseOwnJson(data) as unknown as Wire.Activity) };
          if (event === 'removed')
            return { type: event, cursor, ...(parseOwnJson(data) as unknown as Wire.Removal) };
          if (event !== 'ready' || ready) return undefined;
          ready = true;
          return { type: 'ready', cursor };
        },
      },
      options,
    );
  }

  /** Approves or rejects. The run still waits if it needs more people. After `pause_mismatch`, read the pending pause and ask the person again. */
  decide(runId: string, body: Wire.ApprovalRequest, options?: WriteOptions): Promise<Wire.Run> {
    return this.writeRun(runId, '/approval', body, options);
  }

  /** Replaces the approvers of the pending approval, which the caller can then no longer decide. */
  async setApprovers(runId: string, body: Wire.ApproversRequest, options?: WriteOptions): Promise<Wire.Run> {
    return this.write({ method: 'PUT', path: runPath(runId, '/approvers'), body }, options);
  }

  /** Answers an `input` pause: with `value` if it has a `schema`, and otherwise with `text`. */
  sendInput(runId: string, body: Wire.InputRequest, options?: WriteOptions): Promise<Wire.Run> {
    return this.writeRun(runId, '/input', body, options);
  }

  /** Answers a `client_tool` pause. */
  sendToolResults(runId: string, body: Wire.ToolResultsRequest, options?: WriteOptions): Promise<Wire.Run> {
    return this.writeRun(runId, '/tool-results', body, options);
  }

  /** Answers a pause of kind `paused`. */
  resume(runId: string, body: Wire.ResumeRequest, options?: WriteOptions): Promise<Wire.Run> {
    return this.writeRun(runId, '/resume', body, options);
  }

  /** Ends a paused or queued run, and asks the worker of a running one to stop. `force` ends that too. It reaches descendants. */
  cancel(runId: string, body: Wire.CancelRequest = {}, options?: WriteOptions): Promise<Wire.Run> {
    return this.writeRun(runId, '/cancel', body, options);
  }

  /** Replaces the run's owner and who it is shared with. */
  async setAccess(runId: string, body: Wire.AccessRequest, options?: CallOptions): Promise<Wire.Run> {
    return this.transport.json({ method: 'PUT', path: runPath(runId, '/access'), body }, options);
  }

  /** Sets some labels, and removes those that are null. */
  async setLabels(runId: string, body: Wire.LabelsRequest, options?: CallOptions): Promise<Wire.Run> {
    return this.transport.json({ method: 'PATCH', path: runPath(runId, '/labels'), body }, options);
  }

  /** Erases the run with its events and pauses. */
  async deleteRun(runId: string, options?: CallOptions): Promise<void> {
    await this.transport.json({ method: 'DELETE', path: runPath(runId) }, options);
  }
}
