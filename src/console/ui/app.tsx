import { useSignalEffect } from '@preact/signals';
import { links } from './model/route.js';
import { SessionContext, useSession } from './parts/hooks.js';
import { Empty, Loading, Problem } from './parts/states.js';
import { AuditScreen } from './screens/audit-screen.js';
import { InboxScreen } from './screens/inbox-screen.js';
import { OverviewScreen } from './screens/overview-screen.js';
import { Reports } from './screens/reports.js';
import { RunListScreen } from './screens/run-list-screen.js';
import { RunScreen } from './screens/run-screen.js';
import { SignIn } from './screens/sign-in.js';
import { TopBar } from './screens/top-bar.js';
import { SettingsScreen } from './settings/settings-screen.js';
import type { Auth } from './state/auth.js';

export function App({ auth }: { auth: Auth }) {
  useSignalEffect(() => {
    const waiting = auth.session.value?.pending.answerable.value;
    document.title = waiting ? `(${waiting}) Runfeed` : 'Runfeed';
  });
  const session = auth.session.value;
  if (auth.isRestoring.value) return <Loading>Loading…</Loading>;
  if (!session) return <SignIn auth={auth} />;
  return (
    <SessionContext.Provider key={session} value={session}>
      <TopBar signOut={() => auth.signOut()} />
      <FeedProblem />
      <Screen />
      <Reports />
    </SessionContext.Provider>
  );
}

function FeedProblem() {
  const { feed } = useSession();
  return <Problem message={feed.problem.value} retry={() => feed.reconnect()} />;
}

function Screen() {
  const current = useSession().address.route.value;
  switch (current.screen) {
    case 'inbox':
      return <InboxScreen selected={current.pause} />;
    case 'runs':
      return <RunListScreen query={current.query} />;
    case 'run':
      return <RunScreen key={current.runId} runId={current.runId} />;
    case 'settings':
      return <SettingsScreen query={current.query} />;
    case 'overview':
      return <OverviewScreen query={current.query} />;
    case 'audit':
      return <AuditScreen query={current.query} />;
    case 'unknown':
      return (
        <main>
          <Empty icon="alert" title="There is no such page">
            <a href={links.inbox()}>Go to the inbox</a>
          </Empty>
        </main>
      );
  }
}
