import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { BackendCanceller } from './backend-canceller.js';
import { OwnClient } from './connect.js';
import { KeptPlans } from './kept-plans.js';

/** How long a cancelled statement may take to answer before its connection is taken for dead. */
const CANCEL_GRACE_MS = 1_000;

/** The function of PostgreSQL's that warns when it stops waiting for a standby. Unlike the text, it is not translated. */
const STANDBY_WAIT = 'SyncRepWaitForLSN';

/** The server has been told to end this backend, or is shutting down. */
const ENDS_SESSION = /^57P0/;

/** The write has committed on the primary, and a failover could undo it. */
class UnconfirmedCommitError extends Error {
  readonly code = 'STANDBY_UNCONFIRMED';
}

interface Cancellable {
  processID: number;
  secretKey: number;
}

interface CancelConnection extends pg.Connection {
  connect(portOrPath: number | string, host?: string): void;
  cancel(processID: number, secretKey: number): void;
}

/**
 * A `pg` client whose statements are cancelled after a time. `statement_timeout` would be session state, which a
 * transaction pooler refuses, and would not notice a connection that has gone silent.
 *
 * A commit whose wait for a synchronous standby is cancelled, by anyone, reports success with a warning. Here it fails.
 */
export function boundedClient(timeoutMs: number): typeof pg.Client {
  const canceller = new BackendCanceller();

  class BoundedClient extends OwnClient {
    /** Starts each statement, so that it can be found on the server. A pooler hides the backend's process id. */
    private readonly tag = `/* ${randomBytes(8).toString('hex')} */`;
    private readonly plans = new KeptPlans(this as unknown as pg.Client);
    private unconfirmedCommits = 0;

    constructor(private readonly config?: pg.ClientConfig) {
      super(config);
      this.on('notice', ({ routine }) => {
        if (routine === STANDBY_WAIT) this.unconfirmedCommits++;
      });
    }

    async queryRecurring(text: string, values: unknown[]): Promise<pg.QueryResult> {
      return this.query(text, values, await this.plans.nameOf(text));
    }

    // @ts-expect-error TypeORM uses only the promise form of the many overloads.
    override async query(text: string, values?: unknown[], name?: string): Promise<pg.QueryResult> {
      const { unconfirmedCommits } = this;
      let cancelled = false;
      let timer = setTimeout(() => {
        cancelled = true;
        this.requestCancel();
        timer = setTimeout(() => {
          canceller.cancel(this.tag, this.config);
          timer = setTimeout(() => this.drop(), CANCEL_GRACE_MS / 2);
        }, CANCEL_GRACE_MS / 2);
      }, timeoutMs);
      try {
        const result = await super.query({ text: this.tag + text, values, name });
        if (this.unconfirmedCommits > unconfirmedCommits) throw new UnconfirmedCommitError();
        // The warning can be turned off, or dropped by a proxy, so success after our own cancel is not believed either.
        if (cancelled as boolean) throw new Error('The statement timed out');
        return result;
      } catch (error) {
        // Its socket closes a moment later, by when the pool could have given it to another statement.
        if (ENDS_SESSION.test((error as { code?: string }).code ?? '')) this.drop(error as Error);
        throw error;
      } finally {
        clearTimeout(timer);
        // A cancel still on its way could hit the next statement on this connection.
        if (cancelled as boolean) this.drop();
      }
    }

    private drop(reason = new Error('The statement timed out')): void {
      this.connection.stream.destroy();
      // The pool must hear of it before the failed statement's caller hands the connection back.
      if (this.listenerCount('error') > 0) this.emit('error', reason);
    }

    private requestCancel(): void {
      const { processID, secretKey } = this as unknown as Cancellable;
      const connection = new pg.Connection() as CancelConnection;
      connection.on('error', () => undefined).once('connect', () => connection.cancel(processID, secretKey));
      if (this.host.startsWith('/')) connection.connect(`${this.host}/.s.PGSQL.${this.port}`);
      else connection.connect(this.port, this.host);
      setTimeout(() => connection.stream.destroy(), CANCEL_GRACE_MS).unref();
    }
  }
  return BoundedClient as unknown as typeof pg.Client;
}
