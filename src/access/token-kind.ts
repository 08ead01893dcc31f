import type { JWTPayload, JWTVerifyResult } from 'jose';
import { UnauthenticatedError } from '../domain/errors.js';

/** Where providers say what a token is for: `typ` is Keycloak's, `token_use` Cognito's and `tokenName` ForgeRock's. */
const KIND_CLAIMS = ['typ', 'token_use', 'token_type', 'token_usage', 'tokenName'];
const OTHER_KIND = /^(application\/)?(id|identity|refresh|offline|logout)([_-]?token)?(\+jwt)?$/i;
/** These bind an ID token to the rest of its response. `nonce` is no sign: Keycloak has put it in access tokens too. */
const ID_TOKEN_CLAIMS = ['at_hash', 'c_hash', 's_hash'];

/** Dex makes its access tokens as it does its ID tokens, `at_hash` included. Its `sub` is a protobuf of two strings. */
function isFromDex({ sub }: JWTPayload): boolean {
  if (typeof sub !== 'string') return false;
  const bytes = Buffer.from(sub, 'base64url');
  const second = 2 + (bytes[1] ?? 0);
  return (
    bytes[0] === 0x0a && bytes[second] === 0x12 && bytes.length === second + 2 + (bytes[second + 1] ?? 0)
  );
}

/** A provider signs its ID, refresh and logout tokens with the same keys, and often for the same audience. */
export function assertAccessToken({ payload, protectedHeader }: JWTVerifyResult): void {
  const isOtherKind = (kind: unknown) => typeof kind === 'string' && OTHER_KIND.test(kind);
  const claim =
    KIND_CLAIMS.find((name) => isOtherKind(payload[name])) ??
    ID_TOKEN_CLAIMS.find(
      (name) => payload[name] !== undefined && !(name === 'at_hash' && isFromDex(payload)),
    );
  if (claim === undefined && !isOtherKind(protectedHeader.typ)) return;
  throw new UnauthenticatedError(
    `The token's ${claim === undefined ? 'typ header' : `${claim} claim`} marks it as an ID token, or another kind that gives no access. Send the access token.`,
  );
}
