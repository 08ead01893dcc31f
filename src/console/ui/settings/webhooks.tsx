import { useSignal } from '@preact/signals';
import type { Webhook } from 'runfeed/client';
import { count, shortId } from '../model/format.js';
import { tenantOf } from '../model/person.js';
import { FORMATS, LIFECYCLE_EVENTS, NEW_WEBHOOK, PERIODS, type WebhookDraft } from '../model/settings.js';
import type { Term } from '../model/words.js';
import { Fact } from '../parts/fact.js';
import { useSession } from '../parts/hooks.js';
import { Empty, Notice } from '../parts/states.js';
import { Badge, Text } from '../parts/text.js';
import { Ago } from '../parts/time.js';
import { Attempts } from './attempts.js';
import { Confirmed } from './confirmed.js';
import { Creator } from './creator.js';
import { Menu, TextField, Ticks } from './fields.js';
import { Chips, Rows, settingsLink, useListing } from './rows.js';

export function Webhooks({ query }: { query: URLSearchParams }) {
  const { api, me, settings } = useSession();
  const listing = useListing(
    (page, options) => api.client.webhooks.list(page, options),
    query.get('cursor'),
    { keepsFresh: true },
  );
  return (
    <>
      {me.key_id !== null && me.run_id === null ? (
        <Creator
          creation={settings.newWebhook}
          title="New webhook"
          about="A webhook is sent the events of the runs that your key reaches, and dies with that key."
          blank={NEW_WEBHOOK}
          verb="Create webhook"
          fields={(draft) => <WebhookFields draft={draft} />}
        />
      ) : (
        <Notice tone="neutral">
          <p>
            A webhook belongs to a stored key. To create one, sign in with a key that has webhooks:manage and
            runs:read, and is not confined to a run.
          </p>
        </Notice>
      )}
      <Rows
        label="Webhooks"
        listing={listing}
        query={query}
        cursorName="cursor"
        empty={<Empty icon="handoff" title="No webhooks yet" />}
        row={(webhook) => <WebhookRow key={webhook.webhook_id} webhook={webhook} query={query} />}
      />
    </>
  );
}

function WebhookFields({ draft }: { draft: WebhookDraft }) {
  const { newWebhook } = useSession().settings;
  return (
    <>
      <TextField
        label="URL"
        required
        inputMode="url"
        placeholder="https://example.com/runfeed"
        {...newWebhook.field(draft, 'url')}
      />
      <div class="settings-fields">
        <Menu label="Format" choices={Object.entries(FORMATS)} {...newWebhook.field(draft, 'format')} />
        <TextField label="Only this agent (optional)" {...newWebhook.field(draft, 'agentName')} />
      </div>
      <Ticks
        label="Events (all, if you choose none)"
        choices={Object.entries(LIFECYCLE_EVENTS)}
        {...newWebhook.field(draft, 'eventTypes')}
      />
    </>
  );
}

function healthOf({ disabled_at, consecutive_failures }: Webhook): Term {
  if (disabled_at) return { label: 'Disabled', tone: 'bad' };
  if (consecutive_failures === 0) return { label: 'Active', tone: 'good' };
  return { label: `${count(consecutive_failures)} failed in a row`, tone: 'warn' };
}

function WebhookRow({ webhook, query }: { webhook: Webhook; query: URLSearchParams }) {
  const { me, settings } = useSession();
  const { webhook_id, origin, event_types, agent_name, disabled_at } = webhook;
  const isOpen = query.get('webhook') === webhook_id;
  return (
    <li>
      <div class="settings-row">
        <h2>
          <Text>{origin}</Text>{' '}
          <code class="muted" title={webhook_id}>
            {shortId(webhook_id)}
          </code>{' '}
          <Badge {...healthOf(webhook)} />
        </h2>
        <div class="settings-buttons">
          <a
            class="button"
            aria-expanded={isOpen}
            href={settingsLink(query, { tab: 'webhooks', webhook: isOpen ? '' : webhook_id, attempts: '' })}
          >
            Attempts
          </a>
          {!disabled_at && <Rotate webhook={webhook} />}
          <Confirmed verb="Delete" question="Delete this webhook?" action={() => settings.delete(webhook)}>
            <p>
              The webhook {shortId(webhook_id)} sends nothing more to <Text>{origin}</Text>. Its retries and
              attempts go too.
            </p>
          </Confirmed>
        </div>
      </div>
      {disabled_at && (
        <p>
          Its receiver answered 410 <Ago time={disabled_at} />, which ends a webhook for good. Create another.
        </p>
      )}
      <dl class="facts">
        {me.all_tenants && (
          <Fact name="Tenant">
            <Text>{tenantOf(webhook)}</Text>
          </Fact>
        )}
        <Fact name="Format">{FORMATS[webhook.format]}</Fact>
        <Fact name="Agent">{agent_name === null ? 'Any' : <Text>{agent_name}</Text>}</Fact>
        <Fact name="Created">
          <Ago time={webhook.created_at} /> by <Text>{webhook.created_by}</Text>, with key{' '}
          {shortId(webhook.key_id)}
        </Fact>
        <Fact name="Events">{event_types ? <Chips names={event_types} /> : 'All'}</Fact>
      </dl>
      {isOpen && <Attempts webhook={webhook} query={query} />}
    </li>
  );
}

function Rotate({ webhook }: { webhook: Webhook }) {
  const { settings } = useSession();
  const overlapS = useSignal('86400');
  return (
    <Confirmed
      verb="Rotate secret"
      question="Replace the signing secret?"
      action={() => settings.rotate(webhook, Number(overlapS.value))}
    >
      <p>
        Deliveries to <Text>{webhook.origin}</Text> get a signature for each secret, until the old one ends.
      </p>
      <Menu
        label="The old secret lasts for"
        choices={Object.entries({ 0: 'No time: it has leaked', ...PERIODS })}
        value={overlapS.value}
        set={(value) => (overlapS.value = value)}
      />
    </Confirmed>
  );
}
