import { parseOwnJson, stringifyJson } from '../domain/json.js';
import type { BulkRoute } from './bulk-route.js';
import { Credential, type Token } from './credential.js';
import {
  connectionFailed,
  isRateLimited,
  isTransient,
  refusal,
  type RunfeedError,
  unexpectedResponse,
} from './errors.js';
import { type Backoff, retryDelayMs, sleep, Watchdog } from './timing.js';

export interface TimeLimits {
  /** How long one attempt may take, on top of any `wait_s`. Default 30,000. */
  timeoutMs?: number;
  /** How long after its first failure a request that is safe to repeat, or got a 429, is still repeated. Default 30,000; 0 for never. */
  retryForMs?: number;
}

export interface ClientOptions extends TimeLimits {
  /** Where Runfeed is, with any path prefix. In a browser it may be relative to the page. */
  url: string | URL;
  token: Token;
  /** Default: from 250 ms up to 10 s. */
  backoff?: Backoff;
  /** Replaces the global `fetch`, for instance to add headers. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

export interface CallOptions extends TimeLimits {
  /** Rejects the call with the signal's reason. A write may have committed all the same. */
  signal?: AbortSignal;
  /** Hears of each failure after which the call is repeated. */
  onRetry?: (error: RunfeedError) => void;
}

export interface Call {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: object;
  headers?: Record<string, string>;
  /** A value, or its JSON text. */
  body?: object | string;
  /** Whether it is safe to send again when its outcome is unknown. */
  repeatable?: boolean;
  /** How long the server may hold it on purpose. */
  waitS?: number;
  /** Where it may share a request with others, and its entry there. */
  bulk?: { route: BulkRoute; entry: unknown };
}

/** A larger entry would only hold up the others. */
const SHARED_CHARS = 64_000;

/** `crypto.randomUUID` is missing from pages served over plain HTTP. */
export function randomId(): string {
  return crypto.getRandomValues(new Uint8Array(16)).toHex();
}

/** Sends requests: the URL, the credential, time limits and retries. */
export class Transport {
  readonly backoff: Backoff;
  private readonly base: string;
  private readonly credential: Credential;

  constructor(private readonly options: ClientOptions) {
    const page = (globalThis as { location?: { href: string } }).location?.href;
    const url = URL.parse(options.url, page);
    if (!url || !/^https?:$/.test(url.protocol))
      throw new TypeError('url must start with http:// or https://');
    this.base = url.origin + url.pathname.replace(/\/$/, '');
    this.backoff = options.backoff ?? { minMs: 250, maxMs: 10_000 };
    this.credential = new Credential(options.token);
  }

  /** The parsed answer, or null for a 204. */
  json<Answer>(call: Call, options: CallOptions = {}): Promise<Answer> {
    const timeoutMs = (options.timeoutMs ?? this.options.timeoutMs ?? 30_000) + (call.waitS ?? 0) * 1000;
    let body: string | undefined;
    let entry: string | undefined;
    const alone = async () => {
      const watchdog = new Watchdog(options.signal);
      watchdog.arm(timeoutMs);
      try {
        return (await readJson(await this.open({ ...call, body }, watchdog.signal))) as Answer;
      } finally {
        watchdog.release();
      }
    };
    const attempt = () => {
      // Serialised once: an idempotency key holds only for the very same request.
      body ??= typeof call.body === 'object' ? stringifyJson(call.body) : call.body;
      if (!call.bulk || options.timeoutMs !== undefined || (body?.length ?? 0) > SHARED_CHARS) return alone();
      return call.bulk.route.add((entry ??= stringifyJson(call.bulk.entry)), alone, options.signal);
    };
    return this.retrying(attempt, options, call.repeatable ? isTransient : isRateLimited);
  }

  /** The body of a read, as it arrives. The read is repeated, and timed, only until it begins. */
  stream(call: Omit<Call, 'body'>, options: CallOptions = {}): Promise<ReadableStream<Uint8Array>> {
    return this.retrying(async () => {
      const watchdog = new Watchdog(undefined);
      watchdog.arm(options.timeoutMs ?? this.options.timeoutMs ?? 30_000);
      const signal = AbortSignal.any([watchdog.signal, ...(options.signal ? [options.signal] : [])]);
      const response = await this.open(call, signal).finally(() => watchdog.release());
      const reader = response.body?.getReader() as ReadableStreamDefaultReader<Uint8Array> | undefined;
      if (!reader || response.headers.get('content-type')?.includes('html'))
        throw unexpectedResponse(response);
      return new ReadableStream<Uint8Array>({
        async pull(controller) {
          const next = await reader.read().catch((cause: unknown) => {
            signal.throwIfAborted();
            throw connectionFailed(cause);
          });
          if (next.done) controller.close();
          else controller.enqueue(next.value);
        },
        cancel: (reason) => reader.cancel(reason),
      });
    }, options);
  }

  /** Repeats an attempt for as long as it fails in a way that may pass. */
  async retrying<Answer>(
    attempt: () => Promise<Answer>,
    { signal, retryForMs, onRetry }: CallOptions,
    mayRepeat = isTransient,
  ): Promise<Answer> {
    let giveUpAt: number | undefined;
    for (let failures = 0; ; failures++) {
      try {
        return await attempt();
      } catch (error) {
        signal?.throwIfAborted();
        if (!mayRepeat(error)) throw error;
        const delayMs = retryDelayMs(this.backoff, failures, error.retryAfterMs);
        giveUpAt ??= Date.now() + (retryForMs ?? this.options.retryForMs ?? 30_000);
        if (Date.now() + delayMs >= giveUpAt) throw error;
        onRetry?.(error);
        await sleep(delayMs, signal);
        signal?.throwIfAborted();
      }
    }
  }

  /** One attempt, as far as the headers of a 2xx. A 401 wrote nothing, so any request may follow it with a fresh token. */
  async open(call: Call & { body?: string }, signal: AbortSignal): Promise<Response> {
    const send = this.options.fetch ?? fetch;
    const { method, body } = call;
    const url = this.base + call.path + queryString(call.query);
    for (let mayRenew = this.credential.renewable; ; mayRenew = false) {
      const token = this.credential.get();
      const headers = new Headers({ ...call.headers, authorization: `Bearer ${await token}` });
      if (body !== undefined) headers.set('content-type', 'application/json');
      const response = await send(url, { method, headers, body, signal }).catch((cause: unknown) => {
        throw connectionFailed(cause);
      });
      if (response.ok) return response;
      const error = await refusal(response);
      if (response.status !== 401) throw error;
      this.credential.forget(token);
      if (!mayRenew) throw error;
    }
  }
}

async function readJson(response: Response): Promise<unknown> {
  const text = await response.text().catch((cause: unknown) => {
    throw connectionFailed(cause);
  });
  if (response.status === 204) return null;
  try {
    return parseOwnJson(text);
  } catch {
    throw unexpectedResponse(response);
  }
}

function queryString(query: object = {}): string {
  const params = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    for (const item of [value as unknown].flat()) if (item != null) params.append(name, item as string);
  }
  const text = params.toString();
  return text && `?${text}`;
}
