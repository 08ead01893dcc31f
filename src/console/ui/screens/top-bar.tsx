import { useSignal } from '@preact/signals';
import { count } from '../model/format.js';
import { tenantOf } from '../model/person.js';
import { links } from '../model/route.js';
import { focusOn, useKeys, useSession } from '../parts/hooks.js';
import { Icon, type IconName } from '../parts/icon.js';
import { Text } from '../parts/text.js';
import { switchTheme } from '../state/page.js';
import { Connection } from './connection.js';
import { Shortcuts } from './shortcuts.js';

export function TopBar({ signOut }: { signOut: () => void }) {
  const { me, pending, address, inboxList, drafts } = useSession();
  const showsShortcuts = useSignal(false);
  const { screen } = address.route.value;
  useKeys({
    '1': () => (location.hash = inboxList.link()),
    '2': () => (location.hash = links.runs()),
    '3': () => (location.hash = links.overview()),
    '4': () => (location.hash = links.audit()),
    '/': () => focusOn('[role=search] input:not([type=checkbox])'),
    '?': () => (showsShortcuts.value = true),
  });

  function leave(): void {
    drafts.forget();
    signOut();
  }

  return (
    <header class="top-bar">
      <span class="brand">
        <img src="icon.svg" alt="" width={24} height={24} />
        <span class="wide-only">Runfeed</span>
      </span>
      <nav aria-label="Screens">
        <a href={inboxList.link()} aria-current={screen === 'inbox' && 'page'}>
          Inbox {pending.answerable.value > 0 && <span class="count">{count(pending.answerable.value)}</span>}
        </a>
        <a href={links.runs()} aria-current={(screen === 'runs' || screen === 'run') && 'page'}>
          Runs
        </a>
        <a href={links.overview()} aria-current={screen === 'overview' && 'page'}>
          Overview
        </a>
        <a href={links.audit()} aria-current={screen === 'audit' && 'page'}>
          Audit
        </a>
        {me.scopes.some((scope) => scope === 'keys:issue' || scope === 'webhooks:manage') && (
          <a href={links.settings()} aria-current={screen === 'settings' && 'page'}>
            Settings
          </a>
        )}
      </nav>
      <Connection />
      <span class="me" title={`${me.subject}: ${me.scopes.join(', ')}`}>
        <Text>{me.name ?? me.subject}</Text>
        <span class="muted">
          <Text>{tenantOf(me)}</Text>
        </span>
      </span>
      <span class="tools">
        <span class="wide-only">
          <Tool icon="keyboard" label="Keyboard shortcuts" action={() => (showsShortcuts.value = true)} />
        </span>
        <Tool icon="theme" label="Switch between light and dark" action={switchTheme} />
        <Tool icon="leave" label="Sign out" action={leave} />
      </span>
      {showsShortcuts.value && <Shortcuts onClose={() => (showsShortcuts.value = false)} />}
    </header>
  );
}

function Tool({ icon, label, action }: { icon: IconName; label: string; action: () => void }) {
  return (
    <button class="quiet square" aria-label={label} title={label} onClick={action}>
      <Icon name={icon} />
    </button>
  );
}
