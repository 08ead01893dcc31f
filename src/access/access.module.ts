import { Module } from '@nestjs/common';
import { DatabaseModule } from '../database/database.module.js';
import { StoreModule } from '../store/store.module.js';
import { AccessRecheck } from './access-recheck.js';
import { Access } from './access.js';
import { ApiKeys } from './api-keys.js';
import { BearerAuthenticator } from './bearer-authenticator.js';
import { Issuer } from './issuer.js';
import { KeyPurge } from './key-purge.js';
import { TenantRates } from './tenant-rates.js';
import { Tokens } from './tokens.js';

/** Who a caller is and what they reach: all that `TenantGuard` and `RunOwnershipGuard` need. */
@Module({
  imports: [DatabaseModule, StoreModule],
  providers: [Access, AccessRecheck, ApiKeys, BearerAuthenticator, Issuer, KeyPurge, TenantRates, Tokens],
  exports: [Access, AccessRecheck, ApiKeys, Issuer, KeyPurge, TenantRates],
})
export class AccessModule {}
