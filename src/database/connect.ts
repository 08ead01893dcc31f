/** How every connection of Runfeed's is made: the pool's, the migrator's, the listener's and the canceller's. */
import { readFile } from 'node:fs/promises';
import pg from 'pg';
import type { Settings } from '../config/settings.js';
import { parseDatabaseUrl } from './database-url.js';
import { OWN_PARSERS } from './type-parsers.js';

export const CONNECT_WITHIN_MS = 10_000;

const NO_TLS = 'The server does not support SSL connections';
/** No rule of `pg_hba.conf` fits, or there is no such role. */
const NOT_AUTHORIZED = '28000';
const UNKNOWN_ISSUER = /^(UNABLE_TO_(VERIFY|GET)_|SELF_SIGNED_|DEPTH_ZERO_SELF_SIGNED_)/;

/** A `pg` client that takes nothing from the server's defaults, or from what an application has set on the `pg` module. */
export class OwnClient extends pg.Client {
  protected readonly binary = false;

  constructor(config?: pg.ClientConfig) {
    // The pool hides the password from a spread.
    super({ ...config, password: config?.password, types: OWN_PARSERS });
  }

  /** PgBouncer passes both on, and refuses nearly any other. */
  protected getStartupConf(): object {
    // `pg` does not declare it.
    const usual = (Reflect.get(pg.Client.prototype, 'getStartupConf') as () => object).call(this);
    return { ...usual, DateStyle: 'ISO', standard_conforming_strings: 'on' };
  }
}

/** Where the URL leaves it open, this asks the server whether it takes TLS. */
export async function connectionTo(url: string, settings: Settings): Promise<pg.ClientConfig> {
  const { config, isTlsOpen } = parseDatabaseUrl(url);
  config.password ||= passwordOf(settings);
  if (!isTlsOpen) return config;
  const [encrypted, plain] = [
    { ...config, ssl: { rejectUnauthorized: false } },
    { ...config, ssl: false },
  ];
  const failure = await tryConnecting(encrypted);
  if (!failure) return encrypted;
  if (failure.message === NO_TLS) return plain;
  const mayTakePlain =
    failure.code === NOT_AUTHORIZED || /^(ERR_SSL_|EPROTO|ECONNRESET)/.test(failure.code ?? '');
  if (mayTakePlain && !(await tryConnecting(plain))) return plain;
  throw failure;
}

function passwordOf({ databasePassword, databasePasswordFile: path }: Settings): pg.ClientConfig['password'] {
  if (path === undefined) return databasePassword;
  return async () => new TextDecoder().decode(await readFile(path)).replace(/[\r\n]+$/, '');
}

async function tryConnecting(config: pg.ClientConfig): Promise<NodeJS.ErrnoException | undefined> {
  const client = new OwnClient({ ...config, connectionTimeoutMillis: CONNECT_WITHIN_MS });
  try {
    await client.on('error', () => undefined).connect();
    await client.end();
    return undefined;
  } catch (error) {
    client.connection.stream.destroy();
    return error as Error;
  }
}

/** Why a connection failed, with what to change where that is TLS. */
export function explainFailure({ message, code = '' }: NodeJS.ErrnoException): string {
  if (message === NO_TLS) return 'the server has no TLS. Turn it on there, or use sslmode=disable.';
  if (UNKNOWN_ISSUER.test(code))
    return `its certificate is not from a known CA (${message}). Add sslrootcert=<the path of your CA's certificate>, or use sslmode=no-verify to encrypt without checking who answers.`;
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID')
    return 'its certificate is for another name. Use that name as the host, or sslmode=verify-ca with sslrootcert.';
  return message || code;
}
