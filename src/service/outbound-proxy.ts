import { setGlobalProxyFromEnv } from 'node:http';
import { StartError } from '../database/start-error.js';

/**
 * Sends `fetch`, which only reads the provider's keys, through `HTTPS_PROXY`, as `curl` would. It changes the whole
 * process, so the library leaves it to its host. Webhooks have agents of their own, and stay direct.
 */
export function useOutboundProxy(environment: NodeJS.ProcessEnv): void {
  const read = (name: string) => environment[name.toLowerCase()]?.trim() || environment[name]?.trim();
  const given = read('HTTPS_PROXY');
  if (!given) return;
  const proxy = URL.parse(given.includes('://') ? given : `http://${given}`);
  // The value may hold a password, so it is not quoted.
  if (!proxy || !/^https?:$/.test(proxy.protocol))
    throw new StartError('HTTPS_PROXY must be an http or https URL, such as http://proxy.example.com:3128.');
  setGlobalProxyFromEnv({ HTTPS_PROXY: proxy.href, NO_PROXY: read('NO_PROXY') });
}
