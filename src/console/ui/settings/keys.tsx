import type { Key } from 'runfeed/client';
import { shortId } from '../model/format.js';
import { tenantOf } from '../model/person.js';
import { links } from '../model/route.js';
import {
  grantableScopes,
  LONG_PERIODS,
  newKeyDraft,
  PERIODS,
  SCOPE_USES,
  TENANT_CHOICES,
  type KeyDraft,
} from '../model/settings.js';
import { Fact } from '../parts/fact.js';
import { useSession } from '../parts/hooks.js';
import { Empty } from '../parts/states.js';
import { Badge, Person, Text } from '../parts/text.js';
import { Ago, TimeUntil } from '../parts/time.js';
import { Confirmed } from './confirmed.js';
import { Creator } from './creator.js';
import { Menu, TextField, Ticks } from './fields.js';
import { Chips, Rows, useListing } from './rows.js';

export function Keys({ query }: { query: URLSearchParams }) {
  const { api, me, settings } = useSession();
  const listing = useListing((page, options) => api.client.listKeys(page, options), query.get('cursor'));
  return (
    <>
      <Creator
        creation={settings.newKey}
        title="New key"
        about="A key never exceeds its issuer in tenant, scopes or lifetime, and dies with the key that issued it."
        blank={newKeyDraft(me)}
        verb="Issue key"
        fields={(draft) => <KeyFields draft={draft} />}
      />
      <Rows
        label="Keys"
        listing={listing}
        query={query}
        cursorName="cursor"
        empty={<Empty icon="approval" title="No keys yet" />}
        row={(key) => <KeyRow key={key.key_id} apiKey={key} />}
      />
    </>
  );
}

function KeyFields({ draft }: { draft: KeyDraft }) {
  const { me, settings } = useSession();
  const field = <Name extends keyof KeyDraft>(name: Name) => settings.newKey.field(draft, name);
  const lifetimes = Object.entries({ ...PERIODS, ...LONG_PERIODS });
  return (
    <>
      <div class="settings-fields">
        <TextField
          label="Subject"
          required
          readOnly={!me.scopes.includes('runs:all')}
          placeholder="billing-worker"
          {...field('subject')}
        />
        <TextField label="Display name (optional)" placeholder="Billing worker" {...field('name')} />
        {me.all_tenants && (
          <Menu label="Works in" choices={Object.entries(TENANT_CHOICES)} {...field('tenants')} />
        )}
        {me.all_tenants && draft.tenants === 'named' && (
          <TextField label="Tenant" required {...field('tenant')} />
        )}
        <Menu
          label="Lasts for"
          choices={[['', 'As long as your credential'], ...lifetimes]}
          {...field('expiresInS')}
        />
        <TextField label="Only this run (optional)" placeholder="Run id" {...field('runId')} />
      </div>
      <Ticks
        label="Scopes"
        choices={grantableScopes(me).map((scope) => [scope, SCOPE_USES[scope]])}
        {...field('scopes')}
      />
      <label>
        Groups, one on each line (optional)
        <textarea
          spellcheck={false}
          autocapitalize="off"
          value={draft.groups}
          onInput={(event) => field('groups').set(event.currentTarget.value)}
        />
      </label>
    </>
  );
}

function KeyRow({ apiKey }: { apiKey: Key }) {
  const { me, settings } = useSession();
  const { subject, name, key_id, groups, run_id, expires_at } = apiKey;
  const isInUse = key_id === me.key_id;
  return (
    <li>
      <div class="settings-row">
        <h2>
          <Person subject={subject} name={name} />{' '}
          <code class="muted" title={key_id}>
            {shortId(key_id)}
          </code>{' '}
          {isInUse && <Badge label="Signed in" tone="info" />}
        </h2>
        <Confirmed verb="Revoke" question="Revoke this key?" action={() => settings.revoke(apiKey)}>
          <p>
            The key {shortId(key_id)} of <Text>{subject}</Text> stops working at once, and so do its webhooks
            and the keys that it issued.
          </p>
          {isInUse && (
            <p>
              <strong>You are signed in with it, and will be signed out.</strong>
            </p>
          )}
        </Confirmed>
      </div>
      <Chips names={apiKey.scopes} />
      <dl class="facts">
        {me.all_tenants && (
          <Fact name="Tenant">
            <Text>{tenantOf(apiKey)}</Text>
          </Fact>
        )}
        <Fact name="Issued">
          <Ago time={apiKey.created_at} /> by <Text>{apiKey.issued_by}</Text>
        </Fact>
        <Fact name="Expires">{expires_at ? <TimeUntil time={expires_at} /> : 'Never'}</Fact>
        {groups.length > 0 && (
          <Fact name="Groups">
            <Chips names={groups} />
          </Fact>
        )}
        {run_id && (
          <Fact name="Only for">
            <a href={links.run(run_id)}>Run {shortId(run_id)}</a>
          </Fact>
        )}
      </dl>
    </li>
  );
}
