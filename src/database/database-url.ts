/** Reads a `postgres://` URL as `psql` does, or refuses it with what to change. */
import pg from 'pg';
import { parse, toClientConfig } from 'pg-connection-string';

/**
 * `psql` does not check the certificate in the first three, and `pg` always has. Dropping the check unasked would hand the
 * password to whoever sits in between, so they keep it, and a certificate that fails it is explained.
 */
const VERIFYING_MODES = ['allow', 'prefer', 'require', 'verify-full'];
const MODES = [...VERIFYING_MODES, 'verify-ca', 'disable', 'no-verify'];

/** `psql` would connect elsewhere or more strictly for these, and `pg` would pass over them. */
const UNSUPPORTED: Record<string, string> = {
  hostaddr: 'Give the address as the host.',
  service: "Write out the service's host, database and user.",
  passfile: 'Set RUNFEED_DATABASE_PASSWORD_FILE to a file that holds only the password.',
  sslpassword: 'Give sslkey a key that is not encrypted.',
  sslcrl: 'Remove it.',
  sslcrldir: 'Remove it.',
  requirepeer: 'Remove it.',
  require_auth: 'Remove it, and use sslmode=verify-full.',
};

const USER_PART = /(?<=^[^/]*\/\/)[^/@]*@/;

/** `pg` has always taken `options=-c+x=y`, which `psql` cannot use. */
const withPlusKept = (pair: string) => (pair.startsWith('options=') ? pair : pair.replaceAll('+', '%2B'));

export interface DatabaseAddress {
  config: pg.ClientConfig;
  /** Nothing says whether to use TLS, so it is used if the server takes it. */
  isTlsOpen: boolean;
}

export function parseDatabaseUrl(url: string): DatabaseAddress {
  // For libpq the user and the password run to the first @, and a plus is no space.
  const [address = '', ...query] = url
    .replace(USER_PART, (user) => user.replace(/[?#]/g, encodeURIComponent))
    .split('?');
  const given = new URLSearchParams(query.join('?').split('&').map(withPlusKept).join('&'));
  assertSupported(address, given);
  // Given a bare percent sign or a space, `parse` would escape the whole URL again.
  const escaped = address.replace(/ |%(?![\da-f]{2})/gi, encodeURIComponent);
  const text = `${escaped}?${inLibpqTerms(given).toString()}`;
  const { dbname, channel_binding, ...parsed } = parse(text, { useLibpqCompat: true });
  const config = toClientConfig({ ...parsed, database: (dbname as string | undefined) ?? parsed.database });
  const isSocket = config.host?.startsWith('/');
  return {
    config: {
      ...config,
      ...(isSocket && { ssl: false }),
      enableChannelBinding: channel_binding === 'require',
    },
    isTlsOpen: !isSocket && config.ssl === undefined && !process.env.PGSSLMODE && !pg.defaults.ssl,
  };
}

function assertSupported(address: string, given: URLSearchParams): void {
  const hosts = given.get('host') ?? /^[^/]*\/\/(?:[^/]*@)?([^/]*)/.exec(address)?.[1];
  if (hosts?.includes(','))
    throw new Error('it names several hosts. Give one name that always leads to the primary.');
  for (const [name, remedy] of Object.entries(UNSUPPORTED))
    if (given.has(name)) throw new Error(`${name} is not supported. ${remedy}`);
  if (given.get('gssencmode') === 'require')
    throw new Error('gssencmode=require is not supported. Use sslmode=verify-full.');
  const mode = given.get('sslmode');
  if (mode !== null && !MODES.includes(mode)) throw new Error(`sslmode must be one of ${MODES.join(', ')}.`);
  if (mode === 'verify-ca' && (given.get('sslrootcert') ?? 'system') === 'system')
    throw new Error(
      "sslmode=verify-ca needs sslrootcert, the path of your CA's certificate. Add it, or use verify-full.",
    );
}

/** The same parameters, with the modes that are `pg`'s own spelled as libpq has them. */
function inLibpqTerms(given: URLSearchParams): URLSearchParams {
  const terms = new URLSearchParams(given);
  const mode = given.get('sslmode') ?? given.get('ssl') ?? '';
  if (mode === 'no-verify') terms.set('sslmode', 'prefer');
  else if (VERIFYING_MODES.includes(mode) && given.get('uselibpqcompat') !== 'true')
    terms.set('sslmode', 'verify-full');
  if (given.get('sslrootcert') === 'system') terms.set('sslmode', 'verify-full');
  terms.delete('sslrootcert', 'system');
  terms.delete('uselibpqcompat');
  return terms;
}
