import { collectDefaultMetrics } from 'prom-client';
import { shutdownDelayMs, type ServiceSettings } from '../config/settings.js';
import { unknownVariablesWarning } from '../config/variables.js';
import { createLogger } from '../service/logger.js';
import { useOutboundProxy } from '../service/outbound-proxy.js';
import { generatedRootKey, rootKeyPath } from '../service/root-key.js';
import { startService } from '../service/service.js';
import { Metrics } from '../telemetry/metrics.js';

/** Whatever is stuck, such as a silent database, the process is gone this long after its delay. */
const EXIT_WITHIN_MS = 7_800;

const shellQuote = (text: string) => (/^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

function welcome(url: string, keySource: string): string {
  return `
Runfeed is running on the embedded database.

  API       ${url}
  Console   ${url}/console
  API docs  ${url}/docs

  curl -H "Authorization: Bearer ${keySource}" ${url}/me
`;
}

export async function serve(settings: ServiceSettings): Promise<void> {
  if (settings.oidcIssuer?.startsWith('https:')) useOutboundProxy(process.env);
  const isEmbedded = settings.databaseUrl === undefined;
  const keySource = settings.rootKey
    ? '$RUNFEED_ROOT_KEY'
    : `$(cat ${shellQuote(rootKeyPath(settings.dataDir))})`;
  if (isEmbedded) settings.rootKey ??= generatedRootKey(settings.dataDir);

  const logger = createLogger(settings.logLevel);
  const warning = unknownVariablesWarning(process.env);
  if (warning) logger.warn(warning);
  const service = await startService(settings, logger);
  collectDefaultMetrics({ register: service.app.get(Metrics).registry });

  let stopping = false;
  for (const signal of ['SIGTERM', 'SIGINT']) {
    process.on(signal, () => {
      if (stopping) return;
      stopping = true;
      logger.info({ signal }, 'stopping');
      const delayMs = signal === 'SIGTERM' ? shutdownDelayMs(settings) : 0;
      setTimeout(() => process.exit(1), delayMs + EXIT_WITHIN_MS).unref();
      void service.stop(delayMs).then(() => process.exit(0));
    });
  }
  logger.info({ url: service.url }, 'listening');
  if (isEmbedded) console.error(welcome(service.url, keySource));
}
