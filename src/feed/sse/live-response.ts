import type { Socket } from 'node:net';
import type { ExecutionContext } from '@nestjs/common';
import type { Request, Response } from 'express';
import { noop, type Observable } from 'rxjs';
import { Caller } from '../../access/caller.js';
import { InternalError } from '../../domain/errors.js';
import { parseOwnJson, stringifyJson } from '../../domain/json.js';
import { Batch } from '../batch.js';
import { Follower } from '../follower.js';
import type { Following } from '../following.js';
import { chunkOf, framesOf } from './frames.js';
import { nothingForNest, prepareTakeOver } from './take-over.js';

/** How long the end frame may take to leave before the socket is destroyed. */
const END_GRACE_MS = 250;

type Present = ((data: never) => unknown) | undefined;

/** What the handler is to begin, for each request that a guard has opened. */
const opened = new WeakMap<Request, () => void>();

/**
 * Ties an admitted follower to the response, and returns true. Call it in a guard: with any interceptor installed, an
 * `@Sse` handler is too late to refuse with a status. It answers 204 for a drained run, enforces the deadline on the
 * socket, frees the slot however the response ends, and behind `TenantGuard` keeps checking the caller's access
 * and shows a guest no more than a guest may see.
 *
 * @param following exactly as `follow` or `followAll` gave it. It throws for a copy or a wrapper.
 * @param present turns each view or activity into the application's own shape. A removal is neither, and is sent as it is.
 */
export function openLiveResponse<Data>(
  context: ExecutionContext,
  following: Following<Data, unknown>,
  present?: (data: Data) => unknown,
): true {
  const [request, response] = context.getArgs<[Request, Response]>();
  if (following.drainedTerminal) {
    opened.set(request, noop);
    response.writeHead(204).end();
    return true;
  }
  // The response reads the batches beneath `items$`, so it would send what a changed one leaves out.
  if (!Follower.isUnchanged(following)) {
    following.close();
    throw new InternalError(
      'openLiveResponse takes a Following as follow or followAll gave it, not a copy or one with another items$. ' +
        'Reshape events with its third argument, or return your own items$ from the @Sse handler instead.',
    );
  }
  holdToCaller(following, Caller.of(request));

  const cutOffAfter = closeWithConnection(following, request.socket, response);
  const takeOver = prepareTakeOver(response);
  opened.set(request, () => void takeOver().then(() => send(following, response, present, cutOffAfter)));
  return true;
}

function holdToCaller(follower: Follower, caller: Caller | undefined): void {
  if (caller) follower.requireAccess(() => caller.confirm());
  if (caller?.principal.isGuest) follower.source.audience = caller.audience;
}

/** What the `@Sse` handler returns, after a guard has called `openLiveResponse`. */
export function liveStream(request: Request): Observable<never> {
  const begin = opened.get(request);
  if (!begin) throw new Error('A guard must call openLiveResponse first');
  opened.delete(request);
  begin();
  return nothingForNest(request.res as Response);
}

/** Frees the slot when the connection goes, and cuts the connection at the deadline. Gives a way to cut it sooner. */
function closeWithConnection(follower: Follower, socket: Socket, response: Response): (ms: number) => void {
  const close = () => {
    clearTimeout(timer);
    socket.off('close', close);
    follower.close();
    if (!response.writableFinished) socket.destroy();
  };
  let timer = setTimeout(close, Math.max(0, follower.deadlineAt - performance.now() + END_GRACE_MS));
  // The socket too, because a pipelined response never hears that its connection has gone.
  socket.on('close', close);
  response.on('close', close);
  if (socket.destroyed) close();
  return (ms) => {
    clearTimeout(timer);
    timer = setTimeout(close, ms);
  };
}

function send(
  follower: Follower,
  response: Response,
  present: Present,
  cutOffAfter: (ms: number) => void,
): void {
  const { socket, method } = response.req;
  if (response.writableEnded || socket.destroyed) return;
  if (method === 'HEAD') {
    response.end();
    return;
  }

  function sendBatch(batch: Batch): void {
    // Straight to the socket, a shared chunk is one system call; through the response it is four buffered writes.
    // That gives about 18% more deliveries in lockstep.
    if (response.chunkedEncoding) socket.write(chunkOf(batch));
    else response.write(framesOf(batch));
    if (!socket.writableNeedDrain) return;
    follower.pause();
    socket.once('drain', () => follower.resume());
  }

  follower.messages$.subscribe({
    next(message) {
      try {
        if (message.type === 'batch') sendBatch(present ? reshape(message, present) : message);
        else if (message.type === 'end') response.end(framesOf(message));
        else response.write(framesOf(message));
      } catch (error) {
        follower.fail(error);
      }
      // A slow reader may collect what it was sent until its deadline, unless it has lost the right to.
      if (message.type === 'end' && ['access_ended', 'error'].includes(message.reason))
        cutOffAfter(END_GRACE_MS);
    },
    error: () => socket.destroy(),
    // Closed from the server's side, as at a shutdown.
    complete: () => response.closed || socket.destroyed || cutOffAfter(END_GRACE_MS),
  });
}

function reshape({ entries, position }: Batch, present: NonNullable<Present>): Batch {
  const presented = entries.map((entry) =>
    entry.name === 'removed'
      ? entry
      : { ...entry, json: stringifyJson(present(parseOwnJson(entry.json) as never) ?? null) },
  );
  return new Batch(presented, position);
}
