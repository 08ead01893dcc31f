import { shortId } from '../model/format.js';
import { links } from '../model/route.js';
import { useSession } from '../parts/hooks.js';
import { Notice } from '../parts/states.js';
import { Text } from '../parts/text.js';
import { FateNotice } from '../pause/fate-notice.js';

/** What happened out of sight. It sits below the screen, so that it moves no row under the pointer. */
export function Reports() {
  const session = useSession();
  const [answers, alerts] = [session.outbox.offScreen.value, session.alerts.value];
  if (answers.length + alerts.length === 0) return null;
  return (
    <section class="reports" aria-label="Reports">
      {answers.map((answer) => (
        <FateNotice
          key={answer}
          answer={answer}
          about={
            <>
              <a href={session.inboxList.link(answer.target)}>
                <Text>{answer.agentName}</Text>, run {shortId(answer.target.run_id)}
              </a>
              :{' '}
            </>
          }
        >
          {answer.fate.value.state !== 'sending' && (
            <button onClick={() => (answer.isSeen.value = true)}>Dismiss</button>
          )}
        </FateNotice>
      ))}
      {alerts.map((alert) => (
        <Notice key={alert} tone="warn">
          <p>
            {alert.runId && (
              <>
                <a href={links.run(alert.runId)}>Run {shortId(alert.runId)}</a>:{' '}
              </>
            )}
            {alert.text}
          </p>
          <button onClick={() => session.dismiss(alert)}>Dismiss</button>
        </Notice>
      ))}
    </section>
  );
}
