import { Equals } from 'class-validator';
import { InvalidArgumentError } from '../domain/errors.js';
import { SCOPES, type Scope } from '../domain/vocabulary.js';
import {
  ID,
  IsId,
  IsListOf,
  IsName,
  IsSeconds,
  Nullable,
  oneOf,
  Optional,
  OptionalOrNull,
  orNull,
  TIME,
} from '../validation/decorators.js';
import { ApiProperty } from '../validation/swagger.js';

export class Me {
  @ApiProperty() subject!: string;
  @ApiProperty(orNull({ type: String, description: 'The display name. It decides nothing.' }))
  name!: string | null;
  @ApiProperty() groups!: string[];
  @ApiProperty({ enum: SCOPES, isArray: true }) scopes!: Scope[];
  @ApiProperty(orNull()) tenant_id!: string | null;
  @ApiProperty() all_tenants!: boolean;
  @ApiProperty(orNull(ID)) key_id!: string | null;
  @ApiProperty(orNull(ID)) run_id!: string | null;
  @ApiProperty(orNull(TIME)) expires_at!: string | null;
}

export class Key extends Me {
  @ApiProperty({ nullable: false }) declare key_id: string;
  @ApiProperty() issued_by!: string;
  @ApiProperty(TIME) created_at!: string;
}

export class IssuedKey extends Key {
  /** The secret. It is shown this once. */
  @ApiProperty() key!: string;
}

export class KeyRequest {
  @IsName() subject!: string;
  @IsListOf(oneOf(SCOPES), 1) scopes!: Scope[];
  @OptionalOrNull() @IsListOf(IsName) groups?: string[];

  @OptionalOrNull({ description: 'A display name, for the console and the audit trail. It decides nothing.' })
  @IsName()
  name?: string;

  @Optional({ description: 'Null for untenanted runs only. An issuer bound to a tenant may leave it out.' })
  @Nullable()
  @IsName()
  tenant_id?: string | null;

  @OptionalOrNull({ description: 'Instead of `tenant_id`. Needs the scope `runs:all`.' })
  @ApiProperty({ type: 'boolean', enum: [true] })
  @Equals(true)
  all_tenants?: true;

  @Optional({ description: 'By default the key lasts as long as its issuer.' })
  @IsSeconds()
  expires_in_s?: number;

  @Optional({ description: 'Confine the key to this run.' }) @IsId() run_id?: string;

  static verify({ name, all_tenants, tenant_id, scopes, run_id }: KeyRequest): void {
    if (name?.trim() === '') throw new InvalidArgumentError('name must not be blank. Leave it out instead.');
    if (all_tenants && tenant_id !== undefined)
      throw new InvalidArgumentError('Send tenant_id or all_tenants, not both.');
    if (all_tenants && !scopes.includes('runs:all'))
      throw new InvalidArgumentError('scopes must include runs:all for an all-tenant key.');
    if (run_id && scopes.includes('keys:issue'))
      throw new InvalidArgumentError('scopes must not include keys:issue for a key with run_id.');
  }
}
