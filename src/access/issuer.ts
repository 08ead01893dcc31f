import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { createRemoteJWKSet, customFetch, type JWTVerifyGetKey } from 'jose';
import { Settings } from '../config/settings.js';

const PROVIDER_TIMEOUT_MS = 4_000;
/** A failed discovery, or a token with an unknown key id, asks the provider again at most this often. */
const REFETCH_AFTER_MS = 1_000;
const TRUST_KEYS_MS = 240_000;

interface Discovered {
  signingKeys: JWTVerifyGetKey;
  tokenEndpoint: unknown;
}

/** What `RUNFEED_OIDC_ISSUER` publishes, read when it is first needed. */
@Injectable()
export class Issuer {
  private discovered: Promise<Discovered> | undefined;
  private nextFetchAt = 0;

  constructor(private readonly settings: Settings) {}

  discover(): Promise<Discovered> {
    return (this.discovered ??= this.read().catch((error: unknown) => {
      setTimeout(() => (this.discovered = undefined), REFETCH_AFTER_MS).unref();
      throw error;
    }));
  }

  private async read(): Promise<Discovered> {
    const { oidcIssuer: issuer } = this.settings;
    if (issuer === undefined) throw new Error('it is not set');
    const response = await fetch(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`, {
      signal: AbortSignal.timeout(PROVIDER_TIMEOUT_MS),
    });
    if (!response.ok) throw new Error(`its discovery document answered ${response.status}`);
    const metadata = (await response.json()) as {
      issuer?: string;
      jwks_uri?: string;
      token_endpoint?: unknown;
    };
    if (metadata.issuer !== issuer)
      throw new Error(`its discovery document names the issuer ${String(metadata.issuer)}`);
    if (!metadata.jwks_uri) throw new Error('its discovery document names no keys');
    const signingKeys = createRemoteJWKSet(new URL(metadata.jwks_uri), {
      timeoutDuration: PROVIDER_TIMEOUT_MS,
      cacheMaxAge: TRUST_KEYS_MS,
      cooldownDuration: 0,
      [customFetch]: (url, options) => this.pacedFetch(url, options),
    });
    return { signingKeys, tokenEndpoint: metadata.token_endpoint };
  }

  /** The library's own cool-down would refuse the first tokens of a new key, and would not pace failed fetches. */
  private async pacedFetch(url: string, options: RequestInit): Promise<Response> {
    await sleep(Math.max(0, this.nextFetchAt - performance.now()));
    this.nextFetchAt = performance.now() + REFETCH_AFTER_MS;
    return fetch(url, options);
  }
}
