import { links } from '../model/route.js';
import { useSession } from '../parts/hooks.js';
import { Empty } from '../parts/states.js';
import { Keys } from './keys.js';
import { SecretCard } from './secret-card.js';
import { Webhooks } from './webhooks.js';

const TABS = [
  { tab: 'keys', label: 'Keys', scope: 'keys:issue', Content: Keys },
  { tab: 'webhooks', label: 'Webhooks', scope: 'webhooks:manage', Content: Webhooks },
] as const;

export function SettingsScreen({ query }: { query: URLSearchParams }) {
  const session = useSession();
  const tabs = TABS.filter(({ scope }) => session.can(scope));
  const current = tabs.find(({ tab }) => tab === query.get('tab')) ?? tabs[0];
  if (!current) {
    return (
      <main>
        <Empty icon="alert" title="There is nothing for you to set">
          Settings need the scope keys:issue or webhooks:manage.
        </Empty>
      </main>
    );
  }
  return (
    <main class="screen">
      <div class="screen-heading settings-heading">
        <h1>Settings</h1>
        <nav aria-label="Settings">
          {tabs.map(({ tab, label }) => (
            <a href={links.settings({ tab })} aria-current={tab === current.tab && 'page'}>
              {label}
            </a>
          ))}
        </nav>
      </div>
      {session.settings.secrets.value.map((secret) => (
        <SecretCard key={secret} secret={secret} />
      ))}
      <current.Content query={query} />
    </main>
  );
}
