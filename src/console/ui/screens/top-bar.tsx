import { useSignal } from '@preact/signals';
import { isRunfeedError } from 'runfeed/client';
import { count } from '../model/format.js';
import { links } from '../model/route.js';
import type { Term } from '../model/words.js';
import { Dialog } from '../parts/dialog.js';
import { Fact } from '../parts/fact.js';
import { focusOn, useKeys, useSession } from '../parts/hooks.js';
import { Icon, type IconName } from '../parts/icon.js';
import { Text } from '../parts/text.js';
import { switchTheme } from '../state/page.js';
import type { Session } from '../state/session.js';

const SHORTCUTS = {
  '1': 'Inbox',
  '2': 'Runs',
  '3': 'Overview',
  '4': 'Audit',
  '/': 'Filter',
  j: 'Next pause',
  k: 'Previous pause',
  a: 'Go to Approve, or to the answer; Enter confirms',
  r: 'Go to Reject; Enter confirms',
  o: "Open the pause's run",
  '?': 'This list',
};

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
          <Text>{me.all_tenants ? 'All tenants' : (me.tenant_id ?? 'No tenant')}</Text>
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

function Connection() {
  const { label, tone } = describeConnection(useSession());
  return (
    <span class={`connection ${tone}`} role="status" aria-label="Connection">
      {label}
    </span>
  );
}

/** The worse of the two feeds. */
function describeConnection({ feed: { problem, connection }, runConnection }: Session): Term {
  if (problem.value) return { label: 'Offline', tone: 'bad' };
  for (const state of [connection.value, runConnection.value]) {
    // A feed that has used its time is replaced at once, which is no news.
    if (state?.status !== 'reconnecting' || state.cause === 'max_duration') continue;
    return {
      label: isRunfeedError(state.cause, 'feed_full', 'rate_limited') ? 'Server busy' : 'Reconnecting',
      tone: 'warn',
    };
  }
  return connection.value.status === 'connecting'
    ? { label: 'Connecting', tone: 'neutral' }
    : { label: 'Live', tone: 'good' };
}

function Shortcuts({ onClose }: { onClose: () => void }) {
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <dl class="shortcuts">
        {Object.entries(SHORTCUTS).map(([key, action]) => (
          <Fact name={key}>{action}</Fact>
        ))}
      </dl>
      <div class="buttons">
        <button>Close</button>
      </div>
    </Dialog>
  );
}
