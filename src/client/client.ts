import { parseJson } from '../domain/json.js';
import type * as Wire from '../wire.js';
import { RunfeedError } from './errors.js';
import { type FeedOptions, followFeed } from './feed.js';
import { SharedAppends } from './shared-appends.js';
import { WAIT_S } from './timing.js';
import { type Call, type CallOptions, type ClientOptions, randomId, Transport } from './transport.js';

export interface WriteOptions extends CallOptions {
  /** Default: a random key for each call. Give your own to repeat a write from another call or process. */
  idempotencyKey?: string;
}

export interface ClaimHolder {
  /** The `claim_id` of the start or the claim. Once that claim is over, the write is refused with `claim_lost`. */
  claimId?: string;
}

export interface FollowOptions extends Wire.LiveQuery, FeedOptions {}

export interface FollowAllOptions extends Wire.ActivityQuery, FeedOptions {
  /** The `cursor` of the last item handled. Without one the feed starts from now. */
  cursor?: string;
}

/**
 * An item of `followAll`. `ready` comes once, first: whatever is listed after it is kept up to date by the activity
 * that follows, across reconnects.
 */
export type LiveItem = { cursor: string } & ({ type: 'ready' } | ({ type: 'activity' } & Wire.Activity));

/**
 * Runfeed's routes. A failed call throws a `RunfeedError`. Reads, and writes that the server can recognise when they come
 * again, are repeated after a lost connection or a 5xx; a refusal such as a 409 never is.
 */
export class RunfeedClient {
  /** What the runs of an `AgentWorker` send their events through. */
  readonly sharedAppends: SharedAppends;
  private readonly transport: Transport;

  constructor(options: ClientOptions) {
    this.transport = new Transport(options);
    this.sharedAppends = new SharedAppends(this.transport);
  }

  /** Who the token stands for. */
  me(options?: CallOptions): Promise<Wire.Me> {
    return this.get('/me', {}, options);
  }

  /** Never repeated, since each attempt would make another key. */
  createKey(body: Wire.KeyRequest, options?: CallOptions): Promise<Wire.IssuedKey> {
    return this.transport.json({ method: 'POST', path: '/keys', body }, options);
  }

  listKeys(query?: Wire.PageQuery, options?: CallOptions): Promise<Wire.Page<Wire.Key>> {
    return this.get('/keys', query, options);
  }

  async revokeKey(keyId: string, options?: CallOptions): Promise<void> {
    await this.transport.json({ method: 'DELETE', path: `/keys/${segment(keyId)}` }, options);
  }

  /** Newest first. */
  listRuns(query?: Wire.RunsQuery, options?: CallOptions): Promise<Wire.Page<Wire.Run>> {
    return this.get('/runs', query, options);
  }

  async getRun(runId: string, options?: CallOptions): Promise<Wire.Run> {
    return this.get(runPath(runId), {}, options);
  }

  /** How the run ended, or null if it has not within `wait_s`. */
  async getResult(
    runId: string,
    query: Wire.ResultQuery = {},
    options?: CallOptions,
  ): Promise<Wire.RunResult | null> {
    const path = runPath(runId, '/result');
    return this.transport.json(
      { method: 'GET', path, query, repeatable: true, waitS: query.wait_s },
      options,
    );
  }

  /** Waits for the run to end, through any outage. Only `signal` sets a limit. */
  async waitForResult(runId: string, options?: CallOptions): Promise<Wire.RunResult> {
    for (;;) {
      const result = await this.getResult(runId, { wait_s: WAIT_S }, { retryForMs: Infinity, ...options });
      if (result) return result;
    }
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

  /** Every event of a run, once and in order: history, then live, until the run finishes. Reconnects by itself. */
  follow(runId: string, options: FollowOptions = {}): AsyncGenerator<Wire.EventView, void, undefined> {
    const { after_sequence_index, include_payloads, max_duration_s } = options;
    return followFeed(
      this.transport,
      {
        path: runPath(runId, '/live'),
        query: { include_payloads, max_duration_s },
        cursor: after_sequence_index?.toString(),
        decode: ({ event, data }) => (event ? undefined : (parseJson(data) as unknown as Wire.EventView)),
      },
      options,
    );
  }

  /** The lifecycle events of every run that the caller reaches, on one connection. Reconnects by itself. */
  followAll(options: FollowAllOptions = {}): AsyncGenerator<LiveItem, void, undefined> {
    let ready = false;
    return followFeed<LiveItem>(
      this.transport,
      {
        path: '/live',
        query: { max_duration_s: options.max_duration_s },
        cursor: options.cursor,
        decode({ event, data, id: cursor = '' }) {
          if (!event) return { type: 'activity', cursor, ...(parseJson(data) as unknown as Wire.Activity) };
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

  /** Repeated only if it has a `request_id`. `AgentWorker` wraps this route and those below it. */
  createRun(body: Wire.CreateRunRequest, options?: WriteOptions): Promise<Wire.StartedRun> {
    return this.write({ path: '/runs', body, repeatable: body.request_id !== undefined }, options);
  }

  /** Stores all of the events or none. Takes the request, or its JSON text. */
  append(
    runId: string,
    body: Wire.AppendRequest | string,
    options?: WriteOptions & ClaimHolder,
  ): Promise<Wire.Appended> {
    return this.writeRun(runId, '/events', body, options);
  }

  /** Appends and heartbeats for many runs. An entry that fails has a `problem` in its result, and is not repeated. */
  appendMany(body: Wire.AppendManyRequest, options?: CallOptions): Promise<Wire.AppendResults> {
    return this.transport.json({ method: 'POST', path: '/appends', body, repeatable: true }, options);
  }

  pause(
    runId: string,
    body: Wire.PauseRequest,
    options?: WriteOptions & ClaimHolder,
  ): Promise<Wire.PendingPause> {
    return this.writeRun(runId, '/pauses', body, options);
  }

  /** Pauses on a new approval of calls that are in doubt. */
  askAgain(
    runId: string,
    body: Wire.AskAgainRequest,
    options?: WriteOptions & ClaimHolder,
  ): Promise<Wire.PendingPause> {
    return this.writeRun(runId, '/ask-again', body, options);
  }

  /** Replaces the run's checkpoint. */
  async checkpoint(
    runId: string,
    body: Wire.CheckpointRequest,
    options?: WriteOptions & ClaimHolder,
  ): Promise<Wire.Run> {
    return this.write({ method: 'PUT', path: runPath(runId, '/checkpoint'), body }, options);
  }

  /** Queues the run for another worker. */
  release(
    runId: string,
    body: Wire.ReleaseRequest = {},
    options?: WriteOptions & ClaimHolder,
  ): Promise<Wire.Run> {
    return this.writeRun(runId, '/release', body, options);
  }

  /** Takes a queued run. Null while it is still paused. */
  async claim<Request extends Wire.ClaimRequest = object>(
    runId: string,
    body?: Request,
    options?: WriteOptions,
  ): Promise<Wire.ClaimFor<Request> | null> {
    return this.write({ path: runPath(runId, '/claim'), body: body ?? {}, waitS: body?.wait_s }, options);
  }

  /** Takes the agent's longest-queued run. Null if there is none. */
  claimNext<Request extends Wire.ClaimNextRequest>(
    body: Request,
    options?: WriteOptions,
  ): Promise<Wire.ClaimFor<Request> | null> {
    return this.write({ path: '/claims', body, waitS: body.wait_s }, options);
  }

  /** Renews the run's lease. */
  async heartbeat(runId: string, options?: CallOptions & ClaimHolder): Promise<Wire.Heartbeat> {
    const path = runPath(runId, '/heartbeat');
    return this.transport.json(
      { method: 'POST', path, headers: claimHeader(options), repeatable: true },
      options,
    );
  }

  finish(runId: string, body: Wire.FinishRequest, options?: WriteOptions & ClaimHolder): Promise<Wire.Run> {
    return this.writeRun(runId, '/finish', body, options);
  }

  private get<Answer>(path: string, query: object | undefined, options?: CallOptions): Promise<Answer> {
    return this.transport.json({ method: 'GET', path, query, repeatable: true }, options);
  }

  private async writeRun<Answer>(runId: string, route: string, body: Call['body'], options?: WriteOptions) {
    return this.write<Answer>({ path: runPath(runId, route), body }, options);
  }

  private write<Answer>(
    call: Omit<Call, 'method'> & { method?: 'PUT' },
    options: WriteOptions & ClaimHolder = {},
  ): Promise<Answer> {
    const headers = { 'idempotency-key': options.idempotencyKey ?? randomId(), ...claimHeader(options) };
    return this.transport.json({ method: 'POST', repeatable: true, ...call, headers }, options);
  }
}

function claimHeader({ claimId }: ClaimHolder = {}): Record<string, string> {
  return claimId === undefined ? {} : { 'runfeed-claim': claimId };
}

function runPath(runId: string, route = ''): string {
  return `/runs/${segment(runId)}${route}`;
}

/** Escaping is not enough: an empty id, or one made of dots, would name another route. */
function segment(id: string): string {
  if (typeof id === 'string' && /^[\w-]+$/.test(id)) return id;
  throw new RunfeedError('invalid_argument', 'The id must be a UUID.');
}
