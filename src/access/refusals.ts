import { ForbiddenError, UnauthenticatedError } from '../domain/errors.js';
import type { Scope } from '../wire.js';

export const expiredCredential = () => new UnauthenticatedError('The credential has expired.');

export const accessChanged = () => new ForbiddenError('Your access has changed. Make the request again.');

export const wrongClaim = (claim: string) =>
  new UnauthenticatedError(`The token's ${claim} claim is missing or is not what this service expects.`);

/** The credential needs any one of `scopes`. */
export class MissingScopeError extends ForbiddenError {
  override readonly name = 'ForbiddenError';

  constructor(readonly scopes: readonly Scope[]) {
    super(`This needs the scope ${scopes.join(' or ')}. Use a credential that has it.`);
  }
}
