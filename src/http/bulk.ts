/** Requests that carry many entries, each of which succeeds or fails by itself. */
import { setMaxListeners } from 'node:events';
import type { Request, Response } from 'express';
import { Caller } from '../access/caller.js';
import { Quota } from '../concurrency/quota.js';
import { TooLargeError, UnavailableError } from '../domain/errors.js';
import { JsonText, stringifyJson } from '../domain/json.js';
import { LIMITS, MIB } from '../domain/limits.js';
import { spend } from './body-bytes.js';
import type { BulkResult, BulkResults } from './bulk.dto.js';
import { toProblem } from './problem.js';

/** Above what may wait for claims and results together, so that those leave room for writes. */
const underWay = new Quota({ total: 40_000, perTenant: 9_000 });
/** Handling an entry takes about as long as parsing this much. */
const ENTRY_COST_BYTES = 1024;

/** Works on all the entries at once, and gives each one's answer or problem. */
export async function answerEach<Entry>(
  request: Request,
  entries: Entry[],
  work: (entry: Entry) => Promise<object | null>,
): Promise<BulkResults<object>> {
  const tenant = Caller.tenantKeyOf(request);
  if (!underWay.take(tenant, entries.length))
    throw new UnavailableError(
      'Too many entries of bulk requests are under way. Try again in a few seconds.',
    );
  const answerOne = async (entry: Entry): Promise<BulkResult<object>> => {
    try {
      return { answer: (await work(entry)) ?? undefined };
    } catch (error) {
      return { problem: toProblem(error, request.res as Response) };
    }
  };
  try {
    await spend(tenant, entries.length * ENTRY_COST_BYTES);
    return { results: await Promise.all(entries.map(answerOne)) };
  } finally {
    underWay.give(tenant, entries.length);
  }
}

/** As `answerEach`, but the first answer or problem ends the others' waits. Null if none has either. Entries must be safe to repeat. */
export async function answerFirst<Entry>(
  request: Request,
  entries: Entry[],
  wait: (entry: Entry, signal: AbortSignal) => Promise<object | null>,
  signal: AbortSignal,
): Promise<BulkResults<object> | null> {
  const waiting = new AbortController();
  const stop = () => waiting.abort(null);
  setMaxListeners(entries.length, waiting.signal);
  signal.addEventListener('abort', stop);
  const fit = within(LIMITS.bulkAnswerBytes);
  const answers = await answerEach(request, entries, async (entry) =>
    signal.aborted ? null : fit(await wait(entry, waiting.signal).finally(stop)),
  );
  return answers.results.some(({ answer, problem }) => answer ?? problem) ? answers : null;
}

/** Turns answers into text as they come, for as long as there is room. */
function within(room: number): (answer: object | null) => JsonText | null {
  return (answer) => {
    if (!answer) return null;
    const json = stringifyJson(answer);
    const bytes = Buffer.byteLength(json);
    if (bytes > room)
      throw new TooLargeError(
        `The answers of one request are limited to ${LIMITS.bulkAnswerBytes / MIB} MiB. Repeat this entry on its own route to get its answer.`,
      );
    room -= bytes;
    return new JsonText(json);
  };
}
