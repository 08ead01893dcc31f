import { InvalidArgumentError } from '../errors.js';
import * as wire from '../wire.js';
import { durationS, listOf, name, nullable, oneOf, uuid, type Rule } from './rules.js';
import { Field, OptionalField } from './shape.js';

const onlyTrue: Rule = {
  expects: 'true, or left out',
  accepts: (value) => value === true,
  schema: { type: 'boolean', enum: [true] },
};

export class KeyRequest implements wire.KeyRequest {
  @Field(name)
  subject!: string;

  @Field(listOf(oneOf(wire.SCOPES), 1))
  scopes!: wire.Scope[];

  @OptionalField(listOf(name))
  groups: string[] = [];

  @OptionalField(nullable(name), {
    description: 'Null for untenanted runs only. An issuer bound to a tenant may leave it out.',
  })
  tenant_id?: string | null;

  @OptionalField(onlyTrue, { description: 'Instead of `tenant_id`. Needs the scope `runs:all`.' })
  all_tenants?: true;

  @OptionalField(durationS, { description: 'By default the key lasts as long as its issuer.' })
  expires_in_s?: number;

  @OptionalField(uuid, { description: 'Confine the key to this run.' })
  run_id?: string;

  verify(): void {
    if (this.all_tenants && this.tenant_id !== undefined)
      throw new InvalidArgumentError('Send tenant_id or all_tenants, not both.');
    if (this.all_tenants && !this.scopes.includes('runs:all')) {
      throw new InvalidArgumentError('scopes must include runs:all for an all-tenant key.');
    }
    if (this.run_id && this.scopes.includes('keys:issue')) {
      throw new InvalidArgumentError('scopes must not include keys:issue for a key with run_id.');
    }
  }
}
