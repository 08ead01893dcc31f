import { runPath } from './paths.js';
import { type Call, type CallOptions, type ClientOptions, randomId, Transport } from './transport.js';

export interface WriteOptions extends CallOptions {
  /** Default: a random key for each call. Give your own to repeat a write from another call or process. */
  idempotencyKey?: string;
}

export interface ClaimHolder {
  /** The `claim_id` of the start or the claim. Once that claim is over, the write is refused with `claim_lost`. */
  claimId?: string;
}

/** The part of `RunfeedClient` that turns a read or a write into a call which is safe to repeat. */
export abstract class Routes {
  protected readonly transport: Transport;

  constructor(options: ClientOptions) {
    this.transport = new Transport(options);
  }

  protected get<Answer>(path: string, query: object | undefined, options?: CallOptions): Promise<Answer> {
    return this.transport.json({ method: 'GET', path, query, repeatable: true }, options);
  }

  protected async writeRun<Answer>(runId: string, route: string, body: Call['body'], options?: WriteOptions) {
    return this.write<Answer>({ path: runPath(runId, route), body }, options);
  }

  protected write<Answer>(
    call: Omit<Call, 'method'> & { method?: 'PUT' },
    options: WriteOptions & ClaimHolder = {},
  ): Promise<Answer> {
    const headers = { 'idempotency-key': options.idempotencyKey ?? randomId(), ...claimHeader(options) };
    return this.transport.json({ method: 'POST', repeatable: true, ...call, headers }, options);
  }
}

export function claimHeader({ claimId }: ClaimHolder = {}): Record<string, string> {
  return claimId === undefined ? {} : { 'runfeed-claim': claimId };
}
