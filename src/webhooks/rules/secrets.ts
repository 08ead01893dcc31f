/** Secrets and signatures, as Standard Webhooks has them. */
import { createHmac, hash, randomBytes } from 'node:crypto';
import { WEBHOOK_LIMITS } from './limits.js';

const PREFIX = 'whsec_';

export interface StoredSecret {
  secret: string;
  /** When one that has been replaced stops signing, in milliseconds. */
  until?: number;
}

export const newSigningSecret = () => PREFIX + randomBytes(32).toString('base64');

const inUse = (secrets: StoredSecret[], now: number) => secrets.filter(({ until = Infinity }) => until > now);

/** Every earlier secret overlaps, not only the last: a rotation whose answer was lost must not end the one in use. */
export function rotated(
  secrets: StoredSecret[],
  secret: string,
  overlapS: number,
  now: number,
): StoredSecret[] {
  const end = now + overlapS * 1000;
  const earlier = secrets.map((each) => ({ ...each, until: Math.min(each.until ?? end, end) }));
  return [{ secret }, ...inUse(earlier, now)].slice(0, WEBHOOK_LIMITS.secrets);
}

/** The same for every attempt at one event, on any instance. */
export function messageId(webhookId: string, runId: string, sequenceIndex: number): string {
  return `msg_${hash('sha256', `${webhookId} ${runId} ${sequenceIndex}`).slice(0, 32)}`;
}

export function signedHeaders(
  secrets: StoredSecret[],
  id: string,
  body: string,
  now: number,
): Record<string, string> {
  const timestamp = String(Math.floor(now / 1000));
  const signatures = inUse(secrets, now).map(({ secret }) => {
    const key = Buffer.from(secret.slice(PREFIX.length), 'base64');
    return `v1,${createHmac('sha256', key).update(`${id}.${timestamp}.${body}`).digest('base64')}`;
  });
  return { 'webhook-id': id, 'webhook-timestamp': timestamp, 'webhook-signature': signatures.join(' ') };
}
