import pg from 'pg';
import { READ_ONLY } from './failures.js';

/**
 * A `pg` pool that keeps only connections that can write. An address can lead to a standby or a demoted primary for a
 * moment, and a connection made then would stay there for as long as it was in use.
 */
export class PrimaryPool extends pg.Pool {
  private readonly idle = new Set<pg.ClientBase>();
  /** Connections that could write when they were made, unless another has been refused a write since. */
  private writable = new WeakSet<pg.ClientBase>();

  constructor(config: pg.PoolConfig) {
    // eslint-disable-next-line @typescript-eslint/no-misused-promises -- The pool awaits it, though its type says void.
    super({ ...config, onConnect: (client) => this.admit(client as pg.Client) });
    this.on('acquire', (client) => this.idle.delete(client));
    this.on('remove', (client) => this.idle.delete(client));
    this.on('release', (error: Error | undefined, client) => {
      if (error) return;
      if (this.writable.has(client)) this.idle.add(client);
      // The pool removes a connection that is ending.
      else void (client as unknown as pg.Client).end();
    });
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
