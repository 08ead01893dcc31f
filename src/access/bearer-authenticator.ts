import type { IncomingMessage } from 'node:http';
import { Injectable } from '@nestjs/common';
import type { Authenticator } from '../config/options.js';
import { Settings } from '../config/settings.js';
import { ApiKeys, hashSecret, KEY_PREFIX } from './api-keys.js';
import { ROOT } from './principals.js';
import { Tokens } from './tokens.js';

export function bearerOf({ headers }: IncomingMessage): string | undefined {
  return /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
}

/** The built-in authenticator: the root key, an API key or an OIDC token in `Authorization: Bearer`. */
@Injectable()
export class BearerAuthenticator {
  private readonly rootHash: string | undefined;

  constructor(
    private readonly keys: ApiKeys,
    private readonly tokens: Tokens,
    { rootKey }: Settings,
  ) {
    this.rootHash = rootKey && hashSecret(rootKey);
  }

  readonly authenticate: Authenticator = (request) => {
    const credential = bearerOf(request);
    if (credential === undefined) return undefined;
    // Hashes are compared, so the time that it takes says nothing of the secret.
    const hash = hashSecret(credential);
    if (hash === this.rootHash) return ROOT;
    return credential.startsWith(KEY_PREFIX) ? this.keys.find(hash) : this.tokens.find(credential, hash);
  };
}
