import { UnauthenticatedError } from '../domain/errors.js';

export const expiredCredential = () => new UnauthenticatedError('The credential has expired.');

export const wrongClaim = (claim: string) =>
  new UnauthenticatedError(`The token's ${claim} claim is missing or is not what this service expects.`);
