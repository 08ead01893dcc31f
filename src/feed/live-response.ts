import type { Socket } from 'node:net';
import type { Readable } from 'node:stream';
import type { ExecutionContext } from '@nestjs/common';
import type { Request, Response } from 'express';
import onHeaders from 'on-headers';
import { EMPTY, type Observable } from 'rxjs';
import { Caller } from '../access/caller.js';
import { sequenceIndex } from '../domain/arguments/rules.js';
import { InternalError } from '../domain/errors.js';
import { parseJson, stringifyJson } from '../domain/json.js';
import type { EndReason, FeedEnd } from '../domain/wire.js';
import { checkedHeader } from '../http/arguments.guard.js';
import { audienceOf } from '../views/audience.js';
import { Batch, type Cursor } from './batch.js';
import { Follower, type Following, type Sink } from './follower.js';

/** How long the end frame may take to leave before the socket is destroyed. */
const END_GRACE_MS = 250;
const LIVE = Symbol('live');
type LiveRequest = Request & { [LIVE]?: LiveResponse | 'drained' };

/**
 * Writes a follower to an `@Sse` response. Nest sends the headers and is then cut loose, because its own stream
 * cannot share encoded frames, shows no backpressure, and numbers frames that must have no id.
 */
class LiveResponse implements Sink {
  private readonly socket: Socket;
  private handled = false;
  private started = false;
  private lastFrame: string | undefined;
  private cutOff: NodeJS.Timeout | undefined;

  constructor(
    request: Request,
    private readonly response: Response,
    private readonly follower: Follower,
    private readonly present: ((data: never) => unknown) | undefined,
  ) {
    this.socket = request.socket;
    // The socket, because a pipelined response never hears that its connection has gone.
    this.socket.on('close', this.close);
    response.on('close', this.close);
    response.once('pipe', (nestStream: Readable) => queueMicrotask(() => nestStream.unpipe(response)));
    onHeaders(response, () => {
      // Otherwise a stalled reader could keep the connection past the deadline, once the last bytes are with the kernel.
      response.setHeader('Connection', 'close');
      this.startSoon();
    });
    if (!response.socket) response.once('socket', () => this.startSoon());
    follower.attach(this);
    if (this.socket.destroyed) follower.close();
  }

  /** The handler was reached, so no guard, pipe or interceptor refused the request. */
  handle(): void {
    this.handled = true;
    this.startSoon();
  }

  send(shared: Batch): boolean {
    const batch = this.present ? this.reshape(shared, this.present) : shared;
    // Straight to the socket, a shared chunk is one system call; through the response it is four buffered writes.
    if (this.response.chunkedEncoding) this.socket.write(batch.chunk);
    else this.response.write(batch.frames);
    if (!this.socket.writableNeedDrain) return true;
    this.socket.once('drain', () => this.follower.resume());
    return false;
  }

  heartbeat(): void {
    this.response.write(': keepalive\n\n');
  }

  end(reason: EndReason, cursor: Cursor | null): void {
    this.lastFrame = `event: end\ndata: ${JSON.stringify({ reason, cursor } satisfies FeedEnd<Cursor>)}\n\n`;
    if (this.started) this.response.end(this.lastFrame);
    // A slow reader may still collect what it was sent until its deadline, unless it has lost the right to.
    const patienceMs =
      reason === 'access_ended' || reason === 'error' ? 0 : this.follower.deadlineAt - performance.now();
    this.cutOff = setTimeout(this.close, Math.max(0, patienceMs) + END_GRACE_MS);
  }

  closed(): void {
    clearTimeout(this.cutOff);
    this.socket.off('close', this.close);
    if (!this.response.writableFinished) this.socket.destroy();
  }

  private readonly close = (): void => this.follower.close();

  private startSoon(): void {
    queueMicrotask(() => {
      const { response, follower } = this;
      if (
        this.started ||
        !this.handled ||
        !response.headersSent ||
        !response.socket ||
        response.writableEnded
      )
        return;
      this.started = true;
      if (follower.course.announces) response.write(`event: ready\nid: ${follower.cursor}\ndata: {}\n\n`);
      if (this.lastFrame !== undefined || response.req.method === 'HEAD') response.end(this.lastFrame);
      else follower.resume();
    });
  }

  private reshape({ entries, position }: Batch, present: (data: never) => unknown): Batch {
    return new Batch(
      entries.map(({ id, json }) => ({ id, json: stringifyJson(present(parseJson(json) as never) ?? null) })),
      position,
    );
  }
}

/**
 * Ties an admitted follower to the response, and returns true. Call it in a guard: with any interceptor installed, an
 * `@Sse` handler is too late to refuse with a status. It answers 204 for a drained run, enforces the deadline on the
 * socket, frees the slot however the response ends, and behind `TenantGuard` keeps checking the caller's access
 * and shows a guest no more than a guest may see.
 *
 * @param following exactly as `follow` or `followAll` gave it. It throws for a copy or a wrapper.
 * @param present turns each view into the application's own shape.
 */
export function openLiveResponse<Data>(
  context: ExecutionContext,
  following: Following<Data, unknown>,
  present?: (data: Data) => unknown,
): true {
  const [request, response] = context.getArgs<[LiveRequest, Response]>();
  if (following.drainedTerminal) {
    request[LIVE] = 'drained';
    response.writeHead(204).end();
    return true;
  }
  // The response takes its frames from the follower itself, so it would send what a changed `items$` leaves out.
  if (!Follower.isUnchanged(following)) {
    following.close();
    throw new InternalError(
      'openLiveResponse takes a Following as follow or followAll gave it, not a copy or one with another items$. ' +
        'Reshape events with its third argument, or return your own items$ from the @Sse handler instead.',
    );
  }
  const caller = Caller.of(request);
  if (caller?.principal.isGuest) following.course.audience = audienceOf(caller.principal);
  request[LIVE] = new LiveResponse(request, response, following, present);
  if (caller) following.requireAccess(() => caller.confirm());
  return true;
}

/** What the `@Sse` handler returns, after a guard has called `openLiveResponse`. */
export function liveStream(request: Request): Observable<never> {
  const live = (request as LiveRequest)[LIVE];
  if (!live) throw new Error('A guard must call openLiveResponse first');
  if (live !== 'drained') live.handle();
  return EMPTY;
}

/** The request's `Last-Event-ID` as a sequence index. Throws `InvalidArgumentError` for anything else. */
export function lastEventId(request: Request): number | undefined {
  return checkedHeader(request, 'Last-Event-ID', sequenceIndex) as number | undefined;
}
