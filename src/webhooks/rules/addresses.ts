/** Which addresses a webhook may connect to. Nothing here opens a socket or looks up a name. */
import { BlockList, isIP } from 'node:net';

const familyOf = (address: string) => (isIP(address) === 4 ? 'ipv4' : 'ipv6');

export function isRange(value: unknown): boolean {
  const [, address = '', bits = '0'] =
    (typeof value === 'string' && /^([\da-f.:]+)(?:\/(\d{1,3}))?$/i.exec(value)) || [];
  return isIP(address) !== 0 && Number(bits) <= (isIP(address) === 4 ? 32 : 128);
}

function listOf(ranges: readonly string[]): BlockList {
  const list = new BlockList();
  for (const [address = '', bits] of ranges.map((range) => range.split('/'))) {
    if (bits === undefined) list.addAddress(address, familyOf(address));
    else list.addSubnet(address, Number(bits), familyOf(address));
  }
  return list;
}

/** The rest of IPv6 is local, multicast, unassigned, or a way to spell an IPv4 address. */
const GLOBAL_IPV6 = listOf(['2000::/3']);

const NOT_PUBLIC = listOf(
  Object.values({
    thisHost: ['0.0.0.0/8', '127.0.0.0/8'],
    private: ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '100.64.0.0/10'],
    linkLocal: ['169.254.0.0/16'],
    // Outside the reserved ranges, but only a machine in Azure reaches it, and finds its own host there.
    azureHost: ['168.63.129.16'],
    protocols: ['192.0.0.0/24', '2001::/23'],
    tunnels: ['192.88.99.0/24', '2002::/16'],
    examples: ['192.0.2.0/24', '198.51.100.0/24', '203.0.113.0/24', '2001:db8::/32', '3fff::/20'],
    benchmarks: ['198.18.0.0/15'],
    multicastAndReserved: ['224.0.0.0/3'],
  }).flat(),
);

/** Gives the test of an IP address: it must be public, or in one of the ranges. */
export function addressRule(allowedRanges: readonly string[]): (address: string) => boolean {
  const allowed = listOf(allowedRanges);
  return (address) => {
    if (isIP(address) === 0) return false;
    const family = familyOf(address);
    if (allowed.check(address, family)) return true;
    return (family === 'ipv4' || GLOBAL_IPV6.check(address, family)) && !NOT_PUBLIC.check(address, family);
  };
}

/** The URL's host if that is an IP address, however it was spelled. */
export function literalAddress({ hostname }: URL): string | undefined {
  const host = hostname.replace(/^\[|\]$/g, '');
  return isIP(host) === 0 ? undefined : host;
}
