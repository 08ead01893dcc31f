import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { createRemoteJWKSet, customFetch, errors, jwtVerify, type JWTVerifyGetKey } from 'jose';
import { LRUCache } from 'lru-cache';
import { Settings } from '../config/settings.js';
import { RunfeedError, UnauthenticatedError, UnavailableError } from '../domain/errors.js';
import type { Principal } from '../domain/reach.js';
import { FailureLog } from '../telemetry/failure-log.js';
import { expiredCredential, wrongClaim } from './refusals.js';
import { principalOfClaims } from './token-claims.js';
import { assertAccessToken } from './token-kind.js';

const PROVIDER_TIMEOUT_MS = 4_000;
/** A token with an unknown key id fetches the keys again, at most this often. */
const REFETCH_AFTER_MS = 1_000;
/** Together these bound how long a withdrawn signing key is still trusted. */
const TRUST_MS = { keys: 240_000, token: 60_000 };
/** How far the provider's clock may be ahead. Expiry gets no such allowance: every request checks it again. */
const CLOCK_TOLERANCE_S = 30;
const TOKENS_FAULTS = [errors.JWKSNoMatchingKey, errors.JWKSMultipleMatchingKeys, errors.JOSENotSupported];

/** Verifies OIDC access tokens against the issuer's published keys. */
@Injectable()
export class Tokens {
  private readonly failures = new FailureLog('Checking a token with the keys of RUNFEED_OIDC_ISSUER');
  private readonly verified = new LRUCache<string, Principal>({ max: 20_000, ttl: TRUST_MS.token });
  private signingKeys: Promise<JWTVerifyGetKey> | undefined;
  private nextFetchAt = 0;

  constructor(private readonly settings: Settings) {}

  async find(token: string, tokenHash: string): Promise<Principal | undefined> {
    const { oidcIssuer: issuer, oidcAudience: audience } = this.settings;
    const known = this.verified.get(tokenHash);
    if (known || issuer === undefined) return known;
    try {
      const verified = await jwtVerify(token, (header, input) => this.keyFor(issuer, header, input), {
        issuer,
        audience,
        requiredClaims: ['exp', 'sub'],
        clockTolerance: CLOCK_TOLERANCE_S,
      });
      assertAccessToken(verified);
      const principal = principalOfClaims(verified.payload, this.settings);
      this.verified.set(tokenHash, principal);
      return principal;
    } catch (error) {
      if (error instanceof RunfeedError) throw error;
      if (error instanceof errors.JOSEError) throw refusalOf(error);
      // Anything else is no fault of the token, such as a key of the provider's that is too short.
      this.failures.report(error);
      return undefined;
    }
  }

  private async keyFor(issuer: string, ...token: Parameters<JWTVerifyGetKey>) {
    try {
      const keys = await (this.signingKeys ??= this.discover(issuer));
      return await keys(...token);
    } catch (error) {
      if (TOKENS_FAULTS.some((kind) => error instanceof kind)) throw error;
      const outage = new UnavailableError(
        'The sign-in provider cannot be reached to check the token. Try again in a few seconds.',
        { cause: error },
      );
      this.failures.report(outage, reasonOf(error));
      throw outage;
    }
  }

  private async discover(issuer: string): Promise<JWTVerifyGetKey> {
    try {
      const response = await fetch(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`, {
        signal: AbortSignal.timeout(PROVIDER_TIMEOUT_MS),
      });
      if (!response.ok) throw new Error(`its discovery document answered ${response.status}`);
      const metadata = (await response.json()) as { issuer?: string; jwks_uri?: string };
      if (metadata.issuer !== issuer)
        throw new Error(`its discovery document names the issuer ${String(metadata.issuer)}`);
      if (!metadata.jwks_uri) throw new Error('its discovery document names no keys');
      return createRemoteJWKSet(new URL(metadata.jwks_uri), {
        timeoutDuration: PROVIDER_TIMEOUT_MS,
        cacheMaxAge: TRUST_MS.keys,
        cooldownDuration: 0,
        [customFetch]: (url, options) => this.pacedFetch(url, options),
      });
    } catch (error) {
      setTimeout(() => (this.signingKeys = undefined), REFETCH_AFTER_MS).unref();
      throw error;
    }
  }

  /** The library's own cool-down would refuse the first tokens of a new key, and would not pace failed fetches. */
  private async pacedFetch(url: string, options: RequestInit): Promise<Response> {
    await sleep(Math.max(0, this.nextFetchAt - performance.now()));
    this.nextFetchAt = performance.now() + REFETCH_AFTER_MS;
    return fetch(url, options);
  }
}

function refusalOf(error: errors.JOSEError): UnauthenticatedError {
  if (error instanceof errors.JWTExpired) return expiredCredential();
  if (error instanceof errors.JWTClaimValidationFailed) return wrongClaim(error.claim);
  return new UnauthenticatedError(
    error instanceof errors.JWSInvalid || error instanceof errors.JWTInvalid
      ? 'The credential is neither an API key nor a signed JWT. A provider must issue JWT access tokens for this service.'
      : "The token is not signed with a key that this service's issuer publishes.",
  );
}

/** A failed fetch keeps the useful part, such as a refused certificate, in its cause. */
function reasonOf(error: unknown): string {
  const { message, cause } = error as Error;
  return cause === undefined ? message : `${message} (${reasonOf(cause)})`;
}
