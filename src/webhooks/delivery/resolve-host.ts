import type { LookupAddress } from 'node:dns';
import { Resolver } from 'node:dns/promises';

const LIMIT_MS = 5_000;
/** Once one family has addresses, how long the other may still take. Some servers never answer for IPv6. */
const OTHER_FAMILY_MS = 250;
const QUERIES = { timeout: 1_000, tries: 3 };

const LOOPBACK = [
  { address: '127.0.0.1', family: 4 },
  { address: '::1', family: 6 },
];

export interface DnsOptions {
  /** By default the system's. */
  servers?: string[];
  limitMs?: number;
}

/**
 * A name's addresses, or none if DNS gives none in time. `dns.lookup` would hold one of the few threads that the whole
 * process shares, and cannot be cancelled. This takes none, but knows no hosts file and no search domains.
 */
export async function resolveHost(
  hostname: string,
  signal: AbortSignal,
  { servers, limitMs = LIMIT_MS }: DnsOptions = {},
): Promise<LookupAddress[]> {
  if (/(^|\.)localhost\.?$/.test(hostname)) return LOOPBACK;
  const resolver = new Resolver(QUERIES);
  if (servers) resolver.setServers(servers);
  const cancel = () => resolver.cancel();
  const timers = [setTimeout(cancel, limitMs)];
  signal.addEventListener('abort', cancel);
  const ask = async (family: 4 | 6) => {
    const addresses = await resolver[`resolve${family}`](hostname).catch(() => []);
    if (addresses.length > 0) timers.push(setTimeout(cancel, OTHER_FAMILY_MS));
    return addresses.map((address) => ({ address, family }));
  };
  try {
    return (await Promise.all([ask(4), ask(6)])).flat();
  } finally {
    timers.forEach(clearTimeout);
    signal.removeEventListener('abort', cancel);
  }
}
