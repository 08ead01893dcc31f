import { useSignalEffect } from '@preact/signals';
import { links } from './model/route.js';
import { SessionContext, useSession } from './parts/hooks.js';
import { Empty, Loading, Problem } from './parts/states.js';
import { InboxScreen } from './screens/inbox-screen.js';
import { RunScreen } from './screens/run-screen.js';
import { RunsScreen } from './screens/runs-screen.js';
import { SignIn } from './screens/sign-in.js';
import { TopBar } from './screens/top-bar.js';
import type { Auth } from './state/auth.js';
import { route } from './state/page.js';

export function App({ auth }: { auth: Auth }) {
  useSignalEffect(() => {
    const waiting = auth.session.value?.inbox.answerable.value;
    document.title = waiting ? `(${waiting}) Runfeed` : 'Runfeed';
  });
  const session = auth.session.value;
  if (!auth.restored.value) return <Loading>Loading…</Loading>;
  if (!session) return <SignIn auth={auth} />;
  return (
    <SessionContext.Provider value={session}>
      <TopBar signOut={() => auth.signOut()} />
      <FeedProblem />
      <Screen />
    </SessionContext.Provider>
  );
}

function FeedProblem() {
  const session = useSession();
  return <Problem message={session.problem.value} retry={() => session.reconnect()} />;
}

function Screen() {
  const current = route.value;
  switch (current.screen) {
    case 'inbox':
      return <InboxScreen selected={current.pause} />;
    case 'runs':
      return <RunsScreen filters={current.filters} />;
    case 'run':
      return <RunScreen key={current.runId} runId={current.runId} />;
    case 'unknown':
      return (
        <main>
          <Empty icon="alert" title="There is no such page">
            <a href={links.inbox}>Go to the inbox</a>
          </Empty>
        </main>
      );
  }
}
