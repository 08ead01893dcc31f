import { Injectable } from '@nestjs/common';
import type { Request } from 'express';
import { Settings } from '../config/settings.js';
import type { Principal } from '../domain/reach.js';
import { hashSecret, KEY_PREFIX, Keys } from './keys.js';
import { ROOT } from './principals.js';
import { Tokens } from './tokens.js';

/** Says who sent a request, or undefined for 401. It is asked again each second while a feed or a claim stays open. */
export type Authenticator = (request: Request) => Principal | undefined | Promise<Principal | undefined>;

export const AUTHENTICATOR = Symbol('AUTHENTICATOR');

/** The built-in authenticator: the root key, an API key or an OIDC token in `Authorization: Bearer`. */
@Injectable()
export class BearerAuthenticator {
  private readonly rootHash: string | undefined;

  constructor(
    private readonly keys: Keys,
    private readonly tokens: Tokens,
    { rootKey }: Settings,
  ) {
    this.rootHash = rootKey && hashSecret(rootKey);
  }

  readonly authenticate: Authenticator = (request) => {
    const credential = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1];
    if (credential === undefined) return undefined;
    // Hashes are compared, so the time that it takes says nothing of the secret.
    const hash = hashSecret(credential);
    if (hash === this.rootHash) return ROOT;
    return credential.startsWith(KEY_PREFIX) ? this.keys.find(hash) : this.tokens.find(credential, hash);
  };
}
