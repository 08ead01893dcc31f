import type { AuditedPause } from 'runfeed/client';
import { deciders, nameOfDecider } from '../model/quorum.js';
import { outcomeTerm } from '../model/words.js';
import { useOwned, useSession } from '../parts/hooks.js';
import { Problem } from '../parts/states.js';
import { Badge, Text } from '../parts/text.js';
import { Moment } from '../parts/time.js';
import { KINDS } from '../pause/kinds.js';
import { RunPauses } from '../state/run-pauses.js';

interface Props {
  runId: string;
  shownId: string | null;
  show: (pauseId: string) => void;
}

/** Every pause of a run, with who decided what and when. Shows nothing for a run that has had none. */
export function RunPauseList({ runId, shownId, show }: Props) {
  const session = useSession();
  const pauses = useOwned((lifetime) => new RunPauses(session, runId, lifetime));
  const { listing } = pauses;
  const [page, problem] = [listing.page.value, listing.problem.value];
  const items = page?.items ?? [];
  if (items.length === 0 && !problem) return null;
  return (
    <section class="card run-pauses" aria-label="Decisions">
      <h2>Decisions</h2>
      <Problem message={problem} retry={() => listing.load()} />
      <ol>
        {items.map((pause) => (
          <li key={pause.pause_id}>
            <button aria-current={pause.pause_id === shownId} onClick={() => show(pause.pause_id)}>
              <Decision pause={pause} />
            </button>
          </li>
        ))}
      </ol>
      {page?.next_cursor && <button onClick={() => pauses.showMore()}>Show later ones</button>}
    </section>
  );
}

function Decision({ pause }: { pause: AuditedPause }) {
  const { kind, tool_calls, outcome, answered_at, created_at } = pause;
  const names = deciders(pause).map((subject) => nameOfDecider(pause, subject));
  return (
    <>
      <span class="clipped">
        {KINDS[kind].label}{' '}
        <code>
          <Text>{tool_calls.map((call) => call.name).join(', ')}</Text>
        </code>
      </span>
      <Badge {...outcomeTerm(outcome)} />
      <span class="muted small">
        {outcome && names.length > 0 && (
          <>
            <Text>{names.join(', ')}</Text> ·{' '}
          </>
        )}
        {!answered_at && 'Asked '}
        <Moment time={answered_at ?? created_at} />
      </span>
    </>
  );
}
