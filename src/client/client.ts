import type * as Wire from '../wire.js';
import { BulkRoute } from './bulk-route.js';
import { runPath, segment } from './paths.js';
import { ReaderRoutes } from './reader-routes.js';
import { claimHeader, type ClaimHolder, type WriteOptions } from './routes.js';
import { SharedAppends } from './shared-appends.js';
import { WAIT_S } from './timing.js';
import { type Call, type CallOptions, type ClientOptions, randomId } from './transport.js';
import { WebhooksClient } from './webhooks.js';
import type { ClaimAttempt } from './wait-for-claim.js';

/**
 * Runfeed's routes. A failed call throws a `RunfeedError`. Reads, and writes that the server can recognise when they come
 * again, are repeated after a lost connection or a 5xx; a refusal such as a 409 never is.
 */
export class RunfeedClient extends ReaderRoutes {
  /** What the runs of an `AgentWorker` send their events through. */
  readonly sharedAppends: SharedAppends;
  readonly webhooks: WebhooksClient;
  private readonly bulk: Record<'starts' | 'finishes' | 'results', BulkRoute>;

  constructor(options: ClientOptions) {
    super(options);
    this.sharedAppends = new SharedAppends(this.transport);
    this.webhooks = new WebhooksClient(this.transport);
    this.bulk = {
      starts: new BulkRoute(this.transport, 'starts'),
      finishes: new BulkRoute(this.transport, 'finishes'),
      results: new BulkRoute(this.transport, 'results', { wait_s: WAIT_S }),
    };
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

  /** How the run ended, or null if it has not within `wait_s`. */
  async getResult(
    runId: string,
    query: Wire.ResultQuery = {},
    options?: CallOptions,
  ): Promise<Wire.RunResult | null> {
    return this.transport.json(resultCall(runId, query), options);
  }

  /** Waits for the run to end, through any outage. Only `signal` sets a limit. */
  async waitForResult(runId: string, options?: CallOptions): Promise<Wire.RunResult> {
    const call = {
      ...resultCall(runId, { wait_s: WAIT_S }),
      bulk: { route: this.bulk.results, entry: runId },
    };
    for (;;) {
      const result = await this.transport.json<Wire.RunResult | null>(call, {
        retryForMs: Infinity,
        ...options,
      });
      if (result) return result;
    }
  }

  /** Repeated only if it has a `request_id`. `AgentWorker` wraps this route and those below it. */
  createRun(body: Wire.CreateRunRequest, options?: WriteOptions): Promise<Wire.StartedRun> {
    const bulk = body.queued ? { route: this.bulk.starts, entry: body } : undefined;
    return this.write({ path: '/runs', body, repeatable: body.request_id != null, bulk }, options);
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

  /** What `serve` claims through. Claims that wait share a request, so their signals must all abort together. */
  sharedClaims(terms: Wire.ClaimNextRequest): ClaimAttempt {
    const route = new BulkRoute(this.transport, 'claims', {
      ...terms,
      wait_s: WAIT_S,
    });
    return (wait_s, options) => {
      const bulk = wait_s === WAIT_S ? { route, entry: options.idempotencyKey } : undefined;
      return this.write({ path: '/claims', body: { ...terms, wait_s }, waitS: wait_s, bulk }, options);
    };
  }

  /** Renews the run's lease. */
  async heartbeat(runId: string, options?: CallOptions & ClaimHolder): Promise<Wire.Heartbeat> {
    const path = runPath(runId, '/heartbeat');
    return this.transport.json(
      { method: 'POST', path, headers: claimHeader(options), repeatable: true },
      options,
    );
  }

  async finish(
    runId: string,
    body: Wire.FinishRequest,
    options: WriteOptions & ClaimHolder = {},
  ): Promise<Wire.Run> {
    const { claimId, idempotencyKey = randomId() } = options;
    const entry = { ...body, run_id: runId, claim_id: claimId, idempotency_key: idempotencyKey };
    const bulk = claimId ? { route: this.bulk.finishes, entry } : undefined;
    return this.write({ path: runPath(runId, '/finish'), body, bulk }, { ...options, idempotencyKey });
  }
}

function resultCall(runId: string, query: Wire.ResultQuery): Call {
  return { method: 'GET', path: runPath(runId, '/result'), query, repeatable: true, waitS: query.wait_s };
}
