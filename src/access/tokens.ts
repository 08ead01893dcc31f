import { Injectable } from '@nestjs/common';
import { errors, jwtVerify, type JWTVerifyGetKey } from 'jose';
import { LRUCache } from 'lru-cache';
import { Settings } from '../config/settings.js';
import { RunfeedError, UnauthenticatedError, UnavailableError } from '../domain/errors.js';
import type { Principal } from '../domain/reach.js';
import { FailureLog } from '../telemetry/failure-log.js';
import { Issuer } from './issuer.js';
import { expiredCredential, wrongClaim } from './refusals.js';
import { assertAudience, principalOfClaims } from './token-claims.js';
import { assertAccessToken } from './token-kind.js';

/** With the age of the issuer's keys, this bounds how long a withdrawn one is still trusted. */
const TRUST_TOKEN_MS = 60_000;
/** How far the provider's clock may be ahead. Expiry gets no such allowance: every request checks it again. */
const CLOCK_TOLERANCE_S = 30;
/** A look-up of a key that fails with one of these is the token's fault, and no outage of the provider. */
const BAD_TOKEN_ERRORS = [errors.JWKSNoMatchingKey, errors.JWKSMultipleMatchingKeys, errors.JOSENotSupported];

/** Verifies OIDC access tokens against the issuer's published keys. */
@Injectable()
export class Tokens {
  private readonly failures = new FailureLog('Checking a token with the keys of RUNFEED_OIDC_ISSUER');
  private readonly verified = new LRUCache<string, Principal>({ max: 20_000, ttl: TRUST_TOKEN_MS });

  constructor(
    private readonly settings: Settings,
    private readonly issuer: Issuer,
  ) {}

  async find(token: string, tokenHash: string): Promise<Principal | undefined> {
    const { oidcIssuer: issuer } = this.settings;
    const known = this.verified.get(tokenHash);
    if (known) return known;
    if (issuer === undefined)
      throw new UnauthenticatedError('The credential is not an API key, and this service takes no tokens.');
    try {
      const verified = await jwtVerify(token, (header, input) => this.keyFor(header, input), {
        issuer,
        requiredClaims: ['exp'],
        clockTolerance: CLOCK_TOLERANCE_S,
      });
      assertAccessToken(verified);
      assertAudience(verified.payload, this.settings);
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

  private async keyFor(...token: Parameters<JWTVerifyGetKey>) {
    try {
      const { signingKeys } = await this.issuer.discover();
      return await signingKeys(...token);
    } catch (error) {
      if (BAD_TOKEN_ERRORS.some((kind) => error instanceof kind)) throw error;
      const outage = new UnavailableError(
        'The sign-in provider cannot be reached to check the token. Try again in a few seconds.',
        { cause: error },
      );
      this.failures.report(outage, reasonOf(error));
      throw outage;
    }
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
