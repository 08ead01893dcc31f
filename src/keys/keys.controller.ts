import { Body, Delete, Get, Param, Post, Query } from '@nestjs/common';
import { Caller, CurrentCaller } from '../access/caller.js';
import { describePrincipal } from '../access/principals.js';
import { Operation, RunfeedController } from '../http/operation.js';
import { pageOf } from '../validation/page-of.js';
import { PageQuery } from '../validation/paging.dto.js';
import { IssuedKey, Key, KeyRequest, Me } from './keys.dto.js';
import { KeysService } from './keys.service.js';

@RunfeedController('Access')
export class KeysController {
  constructor(private readonly keys: KeysService) {}

  @Get('me')
  @Operation({
    summary: 'Show who you are',
    scope: 'signed-in',
    responses: { 200: ['What your credential stands for.', Me] },
  })
  getMe(@CurrentCaller() caller: Caller) {
    return describePrincipal(caller.principal);
  }

  @Post('keys')
  @Operation({
    summary: 'Issue an API key',
    description:
      'A key never exceeds its issuer in tenant, scopes, reach or lifetime, and dies with the key that issued it.',
    scope: 'keys:issue',
    examples: {
      worker: {
        subject: 'billing-worker',
        tenant_id: 'acme',
        groups: ['agent:billing'],
        scopes: ['runs:read', 'runs:write'],
      },
      approver: {
        subject: 'support-lead',
        name: 'Support lead',
        tenant_id: 'acme',
        groups: ['support'],
        scopes: ['runs:read', 'runs:approve', 'runs:respond'],
        expires_in_s: 3600,
      },
    },
    responses: { 201: ['The key. Its secret is shown this once.', IssuedKey] },
    errors: ['run_not_found'],
  })
  createKey(@CurrentCaller() caller: Caller, @Body() body: KeyRequest) {
    return this.keys.issue(caller.principal, body);
  }

  @Get('keys')
  @Operation({
    summary: 'List keys',
    description: 'Those that you issued or, with `runs:all`, every key in your tenant scope.',
    scope: 'keys:issue',
    responses: { 200: ['Live keys, newest first.', pageOf(Key)] },
  })
  listKeys(@CurrentCaller() caller: Caller, @Query() query: PageQuery) {
    return this.keys.list(caller.principal, query);
  }

  @Delete('keys/:key_id')
  @Operation({
    summary: 'Revoke a key',
    description: 'The keys that it issued go too. Their feeds and waiting claims end within 5 s.',
    scope: 'keys:issue',
    responses: { 204: ['Revoked.'] },
    errors: ['not_found'],
  })
  revokeKey(@CurrentCaller() caller: Caller, @Param('key_id') keyId: string) {
    return this.keys.revoke(caller.principal, keyId);
  }
}
