import { Injectable, Logger } from '@nestjs/common';
import { createRemoteJWKSet, errors, jwtVerify, type JWTVerifyGetKey } from 'jose';
import { LRUCache } from 'lru-cache';
import { Settings } from '../config/settings.js';
import { RunfeedError, UnauthenticatedError, UnavailableError } from '../domain/errors.js';
import type { Principal } from '../domain/reach.js';
import { principalOfClaims } from './token-claims.js';

const PROVIDER_TIMEOUT_MS = 3_000;
/** A token with an unknown key id fetches the keys again, at most this often. */
const REFETCH_AFTER_MS = 1_000;
/** Together these bound how long a withdrawn signing key is still trusted. */
const TRUST_MS = { keys: 240_000, token: 60_000 };

/** Verifies OIDC access tokens against the issuer's published keys. */
@Injectable()
export class Tokens {
  private readonly logger = new Logger('Runfeed');
  private readonly verified = new LRUCache<string, Principal>({ max: 20_000, ttl: TRUST_MS.token });
  private signingKeys: Promise<JWTVerifyGetKey> | undefined;

  constructor(private readonly settings: Settings) {}

  async find(token: string, tokenHash: string): Promise<Principal | undefined> {
    const { oidcIssuer: issuer, oidcAudience: audience } = this.settings;
    const known = this.verified.get(tokenHash);
    if (known || issuer === undefined) return known;
    try {
      const { payload } = await jwtVerify(token, (header, input) => this.keyFor(issuer, header, input), {
        issuer,
        audience,
        requiredClaims: ['exp', 'sub'],
      });
      const principal = principalOfClaims(payload, this.settings);
      this.verified.set(tokenHash, principal);
      return principal;
    } catch (error) {
      if (error instanceof RunfeedError) throw error;
      if (error instanceof errors.JWTClaimValidationFailed)
        throw new UnauthenticatedError(
          `The token's ${error.claim} claim is missing or is not what this service expects.`,
        );
      return undefined;
    }
  }

  private async keyFor(issuer: string, ...token: Parameters<JWTVerifyGetKey>) {
    try {
      const keys = await (this.signingKeys ??= this.discover(issuer));
      return await keys(...token);
    } catch (error) {
      const isTokensFault = [
        errors.JWKSNoMatchingKey,
        errors.JWKSMultipleMatchingKeys,
        errors.JOSENotSupported,
      ].some((kind) => error instanceof kind);
      if (isTokensFault) throw error;
      throw new UnavailableError(
        'The sign-in provider cannot be reached to check the token. Try again in a few seconds.',
        { cause: error },
      );
    }
  }

  private async discover(issuer: string): Promise<JWTVerifyGetKey> {
    try {
      const response = await fetch(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`, {
        signal: AbortSignal.timeout(PROVIDER_TIMEOUT_MS),
      });
      const metadata = (await response.json()) as { issuer?: string; jwks_uri?: string };
      if (metadata.issuer !== issuer || !metadata.jwks_uri)
        throw new Error('its discovery document names another issuer, or no keys');
      return createRemoteJWKSet(new URL(metadata.jwks_uri), {
        timeoutDuration: PROVIDER_TIMEOUT_MS,
        cooldownDuration: REFETCH_AFTER_MS,
        cacheMaxAge: TRUST_MS.keys,
      });
    } catch (error) {
      this.logger.warn(`Cannot use RUNFEED_OIDC_ISSUER: ${(error as Error).message}`);
      setTimeout(() => (this.signingKeys = undefined), REFETCH_AFTER_MS).unref();
      throw error;
    }
  }
}
