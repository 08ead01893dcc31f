import pg from 'pg';
import { READ_ONLY, TOO_MANY_CONNECTIONS } from './failures.js';

/** How long the pool keeps to the connections that it has, once the server has refused it another. */
const REGROW_AFTER_MS = 2_000;

type OnConnected = Parameters<pg.Pool['connect']>[0];

/**
 * A `pg` pool that keeps only connections that can write. An address can lead to a standby or a demoted primary for a
 * moment, and a connection made then would stay there for as long as it was in use.
 *
 * While the server has no connection to spare, callers wait for those that the pool has.
 */
export class PrimaryPool extends pg.Pool {
  private readonly size = this.options.max;
  private regrowth: NodeJS.Timeout | undefined;
  private readonly open = new Set<pg.ClientBase>();
  private readonly idle = new Set<pg.ClientBase>();
  /** Connections that could write when they were made, unless another has been refused a write since. */
  private writable = new WeakSet<pg.ClientBase>();

  constructor(config: pg.PoolConfig) {
    // eslint-disable-next-line @typescript-eslint/no-misused-promises -- The pool awaits it, though its type says void.
    super({ ...config, onConnect: (client) => this.admit(client as pg.Client) });
    this.on('acquire', (client) => this.idle.delete(client));
    this.on('connect', (client) => this.open.add(client));
    this.on('remove', (client) => {
      this.open.delete(client);
      this.idle.delete(client);
    });
    this.on('release', (error: Error | undefined, client) => {
      if (error) return;
      if (this.writable.has(client)) this.idle.add(client);
      // The pool removes a connection that is ending.
      else void (client as unknown as pg.Client).end();
    });
  }

  // @ts-expect-error TypeORM uses only the callback form.
  override connect(callback: OnConnected): void {
    const giveUpAt = performance.now() + (this.options.connectionTimeoutMillis ?? 0);
    const attempt = (isFirst: boolean) =>
      super.connect((error, client, release) => {
        const isServerFull = (error as pg.DatabaseError | undefined)?.code === TOO_MANY_CONNECTIONS;
        // Connections that are still being made are worth one wait.
        const canWait = this.open.size > 0 || (isFirst && this.totalCount > 0);
        if (isServerFull && canWait && performance.now() < giveUpAt) {
          this.stopGrowing();
          attempt(false);
        } else callback(error, client, release);
      });
    attempt(true);
  }

  private stopGrowing(): void {
    this.options.max = Math.max(1, Math.min(this.open.size, this.totalCount));
    clearTimeout(this.regrowth);
    this.regrowth = setTimeout(() => (this.options.max = this.size), REGROW_AFTER_MS).unref();
  }

  private async admit(client: pg.Client): Promise<void> {
    const { rows } = await client.query<{ is_standby: boolean; is_writable: boolean }>(
      `SELECT pg_is_in_recovery() AS is_standby, current_setting('transaction_read_only') = 'off' AS is_writable`,
    );
    // Its reads could be behind: a revoked key would work, and a new run would look erased.
    if (rows[0]?.is_standby) {
      throw Object.assign(new Error('it leads to a standby, and Runfeed needs the primary'), {
        code: READ_ONLY,
      });
    }
    if (rows[0]?.is_writable) this.writable.add(client);
    client.connection.on('errorMessage', ({ code }: pg.DatabaseError) => {
      if (code === READ_ONLY && this.writable.has(client)) this.retireAll();
    });
  }

  /** The others lead to the same server, and each would cost a caller a refusal to find out. */
  private retireAll(): void {
    this.writable = new WeakSet();
    for (const client of this.idle) client.emit('error', new Error('The database has become read-only'));
    this.idle.clear();
  }
}
