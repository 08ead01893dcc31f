import { setImmediate as nextTurn } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import type { Request } from 'express';
import { UnavailableError } from '../domain/errors.js';
import { FailureLog } from '../telemetry/failure-log.js';
import type { Caller } from './caller.js';

const CHECK_EVERY_MS = 1_000;
/**
 * With the age of a cached answer, access is taken on trust for under 5 s. Counting ticks, not time, means that a busy
 * process does not cut its followers unasked, who would all come back and make it busier.
 */
const MAX_UNCONFIRMED_TICKS = 3;

/**
 * Checks start this many to a turn of the event loop, until half a tick has gone. Thousands in one turn would hold up
 * every request, and the 6 KiB that each allocates would outlive the young generation.
 */
const CHECKS_AT_ONCE = 200;

interface State {
  confirmedTick: number;
  checking: boolean;
}

/** Something that stays open on the strength of an access check. */
export interface Rechecked {
  /** Throws if access has gone. */
  confirm(): Promise<void>;
  /** Gets the refusal, or `UnavailableError` where access could not be confirmed in time. */
  lost(refusal: Error): void;
}

function isRefusal(error: unknown): error is Error {
  const { status } = Object(error) as { status?: unknown };
  return typeof status === 'number' && status >= 400 && status < 500;
}

/** Repeats the access checks of open feeds and waiting requests. Those that start together share two queries. */
@Injectable()
export class AccessRecheck {
  private readonly open = new Map<Rechecked, State>();
  private readonly failures = new FailureLog('Checking the access of open feeds and waiting requests');
  private tick = 0;
  private timer: NodeJS.Timeout | undefined;

  add(entry: Rechecked): void {
    this.open.set(entry, { confirmedTick: this.tick, checking: false });
    this.timer ??= setInterval(() => void this.checkAll(), CHECK_EVERY_MS);
  }

  remove(entry: Rechecked): void {
    this.open.delete(entry);
    if (this.open.size > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }

  /** Lets a request wait only while its client is there and still has access. Undefined if it ends with nothing. */
  async whilePresent<Answer>(
    caller: Caller,
    { socket }: Request,
    wait: (signal: AbortSignal) => Promise<Answer | null>,
  ): Promise<Answer | undefined> {
    const waiting = new AbortController();
    const leave = () => waiting.abort(null);
    const access: Rechecked = {
      confirm: () => caller.confirm({ sameReach: true }),
      lost: (refusal) => waiting.abort(refusal),
    };
    if (socket.destroyed) return undefined;
    socket.once('close', leave);
    this.add(access);
    try {
      const answer = await wait(waiting.signal);
      if (!answer && waiting.signal.reason instanceof Error) throw waiting.signal.reason;
      return answer ?? undefined;
    } finally {
      this.remove(access);
      socket.off('close', leave);
    }
  }

  private async checkAll(): Promise<void> {
    this.tick++;
    const hurryAt = performance.now() + CHECK_EVERY_MS / 2;
    for (const [entry, state] of this.open)
      if (this.tick - state.confirmedTick > MAX_UNCONFIRMED_TICKS) this.giveUp(entry);
    for (const [at, [entry, state]] of [...this.open].entries()) {
      if (at % CHECKS_AT_ONCE === CHECKS_AT_ONCE - 1 && performance.now() < hurryAt) await nextTurn();
      if (!state.checking && this.open.has(entry)) void this.check(entry, state);
    }
  }

  private async check(entry: Rechecked, state: State): Promise<void> {
    const { tick } = this;
    state.checking = true;
    try {
      await entry.confirm();
      state.confirmedTick = tick;
    } catch (error) {
      if (isRefusal(error)) this.drop(entry, error);
      else this.failures.report(error);
    } finally {
      state.checking = false;
    }
  }

  private giveUp(entry: Rechecked): void {
    const unconfirmed = new UnavailableError();
    this.failures.report(unconfirmed, 'it could not be confirmed in time.');
    this.drop(entry, unconfirmed);
  }

  private drop(entry: Rechecked, reason: Error): void {
    if (!this.open.has(entry)) return;
    this.remove(entry);
    entry.lost(reason);
  }
}
