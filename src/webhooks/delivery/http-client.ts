import type { LookupAddress } from 'node:dns';
import { request as httpRequest, type Agent, type ClientRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import type { LookupFunction } from 'node:net';
import { RequestFilteringHttpAgent, RequestFilteringHttpsAgent } from 'request-filtering-agent';
import { replyOf, type Failure, type Reply } from '../rules/attempts.js';
import { WEBHOOK_LIMITS } from '../rules/limits.js';
import { resolveHost, type DnsOptions } from './resolve-host.js';

/** Under the 5 s after which many servers close an idle connection. */
const IDLE_MS = 4_000;

class NotAllowedError extends Error {}
class UnresolvedError extends Error {}

function failureOf(error: NodeJS.ErrnoException): Failure {
  if (error instanceof NotAllowedError) return 'not_allowed';
  if (error instanceof UnresolvedError) return 'dns';
  return /CERT|TLS|SSL|EPROTO|UNABLE_TO/.test(error.code ?? '') ? 'tls' : 'connection';
}

/** Posts to one URL over connections of its own, each of which goes only to an allowed address. It follows no redirect. */
export class HttpClient {
  private readonly agent: Agent;
  private readonly request: typeof httpRequest;
  private readonly closing = new AbortController();
  /** Connections that open together share it. */
  private resolving: Promise<LookupAddress[]> | undefined;

  constructor(
    private readonly url: URL,
    isAllowed: (address: string) => boolean,
    private readonly limitMs: number = WEBHOOK_LIMITS.attemptMs,
    private readonly dns?: DnsOptions,
  ) {
    const lookupAllowed: LookupFunction = (hostname, { all }, done) =>
      void this.addressesOf(hostname).then(
        (addresses) => {
          const allowed = addresses.filter(({ address }) => isAllowed(address));
          if (addresses.length === 0) done(new UnresolvedError(), []);
          else if (!allowed[0]) done(new NotAllowedError(), []);
          else done(null, all ? allowed : allowed[0].address, allowed[0].family);
        },
        (error: unknown) => done(error as Error, []),
      );
    const options = {
      keepAlive: true,
      timeout: IDLE_MS,
      lookup: lookupAllowed,
      // The agent's own ranges are set aside for `filter`, so that creating and connecting judge by one rule.
      allowPrivateIPAddress: true,
      allowMetaIPAddress: true,
      filter(address: string) {
        if (!isAllowed(address)) throw new NotAllowedError();
        return true;
      },
    };
    const isSecure = url.protocol === 'https:';
    this.agent = isSecure ? new RequestFilteringHttpsAgent(options) : new RequestFilteringHttpAgent(options);
    this.request = isSecure ? httpsRequest : httpRequest;
  }

  /** Never rejects. It resolves once the connection is free or closed, so that attempts under way bound the sockets. */
  post(headers: Record<string, string>, body: string): Promise<Reply> {
    return new Promise((resolve) => {
      let reply: Reply | undefined;
      let request: ClientRequest;
      const finish = () => {
        clearTimeout(timer);
        resolve(reply ?? { status_code: null, failure: 'connection' });
      };
      const timer = setTimeout(() => {
        reply ??= { status_code: null, failure: 'timeout' };
        request.destroy();
        finish();
      }, this.limitMs);

      const send = (mayRepeat: boolean) => {
        let wasStale = false;
        request = this.request(this.url, { method: 'POST', agent: this.agent, headers }, (response) => {
          reply = replyOf(response.statusCode ?? 0);
          let bytes = 0;
          response.on('data', (chunk: Buffer) => {
            if ((bytes += chunk.length) > WEBHOOK_LIMITS.replyBytes) response.destroy();
          });
        });
        request.on('error', (error) => {
          // The receiver may have closed an idle connection just as it was taken.
          wasStale = mayRepeat && request.reusedSocket && !reply && !this.closing.signal.aborted;
          if (!wasStale) reply ??= { status_code: null, failure: failureOf(error) };
        });
        request.on('close', () => (wasStale ? send(false) : finish())).end(body);
      };
      send(true);
    });
  }

  /** Also ends the attempts that are under way. */
  close(): void {
    this.closing.abort();
    this.agent.destroy();
  }

  private addressesOf(hostname: string): Promise<LookupAddress[]> {
    this.resolving ??= resolveHost(hostname, this.closing.signal, this.dns).finally(() => {
      this.resolving = undefined;
    });
    return this.resolving;
  }
}
