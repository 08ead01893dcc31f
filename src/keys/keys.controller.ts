import { Delete, Get, Post } from '@nestjs/common';
import { Keys } from '../access/keys.js';
import { describePrincipal } from '../access/principals.js';
import { KeyRequest } from '../domain/arguments/keys.js';
import { PageQuery } from '../domain/arguments/paging.js';
import type { Call } from '../http/call.js';
import { Operation, RunfeedController } from '../http/operation.js';
import { ISSUED_KEY, KEY, ME, pageOf } from '../http/schemas.js';

@RunfeedController('Access')
export class KeysController {
  constructor(private readonly keys: Keys) {}

  @Operation({
    summary: 'Show who you are',
    needs: 'signed-in',
    answers: { 200: ['What your credential stands for.', ME] },
  })
  @Get('me')
  getMe({ actor }: Call) {
    return describePrincipal(actor);
  }

  @Operation({
    summary: 'Issue an API key',
    description:
      'A key never exceeds its issuer in tenant, scopes, reach or lifetime, and dies with the key that issued it.',
    needs: 'keys:issue',
    body: KeyRequest,
    examples: {
      worker: { subject: 'billing-worker', tenant_id: 'acme', scopes: ['runs:read', 'runs:write'] },
      approver: {
        subject: 'support-lead',
        tenant_id: 'acme',
        groups: ['support'],
        scopes: ['runs:read', 'runs:approve', 'runs:respond'],
        expires_in_s: 3600,
      },
    },
    answers: { 201: ['The key. Its secret is shown this once.', ISSUED_KEY] },
    errors: ['run_not_found'],
  })
  @Post('keys')
  createKey({ actor, body }: Call<KeyRequest>) {
    return this.keys.issue(actor, body);
  }

  @Operation({
    summary: 'List keys',
    description: 'Those that you issued or, with `runs:all`, every key in your tenant scope.',
    needs: 'keys:issue',
    query: PageQuery,
    answers: { 200: ['Live keys, newest first.', pageOf(KEY)] },
  })
  @Get('keys')
  listKeys({ actor, query }: Call<never, PageQuery>) {
    return this.keys.list(actor, query);
  }

  @Operation({
    summary: 'Revoke a key',
    description: 'The keys that it issued go too. Their feeds and waiting claims end within 5 s.',
    needs: 'keys:issue',
    answers: { 204: ['Revoked.'] },
    errors: ['not_found'],
  })
  @Delete('keys/:key_id')
  revokeKey({ actor, request }: Call) {
    return this.keys.revoke(actor, request.params.key_id as string);
  }
}
