import { useSignal } from '@preact/signals';
import type { Run, UsageFigure } from 'runfeed/client';
import { count, dollars } from '../model/format.js';
import { isGuestOf, mayCancel } from '../model/person.js';
import { links } from '../model/route.js';
import { isFinished, latestFigure } from '../model/runs.js';
import { STATUS, statusNote } from '../model/words.js';
import { Dialog } from '../parts/dialog.js';
import { Fact } from '../parts/fact.js';
import { useOwned, useSession } from '../parts/hooks.js';
import { Icon } from '../parts/icon.js';
import { Loading, Notice, Problem } from '../parts/states.js';
import { Badge, Text } from '../parts/text.js';
import { PausePanel } from '../pause/pause-panel.js';
import { RunDetail } from '../state/run-detail.js';
import { RunLog } from '../state/run-log.js';
import { TimelineView } from '../timeline/timeline-view.js';
import { RunAbout } from './run-about.js';

interface Props {
  detail: RunDetail;
  run: Run;
}

export function RunScreen({ runId }: { runId: string }) {
  const session = useSession();
  const detail = useOwned((lifetime) => new RunDetail(session, runId, lifetime));
  const [run, problem] = [detail.run.value, detail.problem.value];
  return (
    <main class="run">
      <Problem message={problem} retry={() => detail.load()} />
      {run ? <RunPage detail={detail} run={run} /> : !problem && <Loading>Loading the run…</Loading>}
    </main>
  );
}

function RunPage({ detail, run }: Props) {
  const session = useSession();
  const payloads = useSignal(false);
  const log = useOwned((lifetime) => new RunLog(session, run, payloads.value, lifetime), [payloads.value]);
  const isGuest = isGuestOf(session.me, run);
  const note = statusNote(run);
  return (
    <>
      <div class="run-heading">
        <a class="button quiet square" href={links.runs()} aria-label="All runs">
          <Icon name="back" />
        </a>
        <h1>
          <Text>{run.agent_name}</Text>
        </h1>
        <Badge {...STATUS[run.status]} />
        {note && <span class="muted">{note}</span>}
        {run.cancel_requested && !isFinished(run) && <Badge label="Asked to stop" tone="warn" />}
        <div class="run-controls">
          {isGuest && <Badge label="You are a guest" tone="neutral" />}
          {!isGuest && session.can('runs:payloads') && (
            <label class="switch">
              <input
                type="checkbox"
                role="switch"
                checked={payloads.value}
                onChange={() => (payloads.value = !payloads.value)}
              />
              Payloads
            </label>
          )}
          {mayCancel(session.me, run) && !isFinished(run) && <Cancel detail={detail} run={run} />}
        </div>
      </div>
      <Problem message={detail.cancelProblem.value} />
      <div class="run-body">
        <div class="card run-log">
          <Totals log={log} run={run} />
          <TimelineView
            key={payloads.value}
            log={log}
            startsAtEnd={!isFinished(run)}
            showPause={(pauseId) => (detail.shownPauseId.value = pauseId)}
          />
        </div>
        <aside class="run-side" aria-label="About this run">
          <RunPause detail={detail} run={run} />
          <RunAbout detail={detail} run={run} />
        </aside>
      </div>
    </>
  );
}

function Totals({ log, run }: { log: RunLog; run: Run }) {
  const { modelCalls, toolCalls } = log.timeline.totals;
  function usage(figure: UsageFigure, format: (sum: number) => string) {
    const sum = latestFigure(figure, run, log.timeline.usage);
    return sum === undefined ? <span class="muted">Hidden</span> : format(sum);
  }
  return (
    <dl class="totals">
      <Fact name="Tokens in">{usage('input_tokens', count)}</Fact>
      <Fact name="Tokens out">{usage('output_tokens', count)}</Fact>
      <Fact name="Cost">{usage('cost_usd', dollars)}</Fact>
      <Fact name="Model calls">{count(modelCalls)}</Fact>
      <Fact name="Tool calls">{count(toolCalls)}</Fact>
      <Fact name="Events">{count(log.length.value)}</Fact>
    </dl>
  );
}

function RunPause({ detail: { shownPauseId }, run: { run_id, pause_id } }: Props) {
  const shown = shownPauseId.value;
  return (
    <>
      {pause_id && pause_id !== shown && (
        <Notice tone="warn">
          <p>This run is waiting for a person.</p>
          <button onClick={() => (shownPauseId.value = pause_id)}>Review</button>
        </Notice>
      )}
      {shown && (
        <div class="card" key={shown}>
          <PausePanel target={{ run_id, pause_id: shown }} />
        </div>
      )}
    </>
  );
}

function Cancel({ detail, run }: Props) {
  // Fixed when the question is put, so that somebody else's cancel cannot turn this one into a forced one.
  const asking = useSignal<{ force: boolean }>();
  const force = asking.value?.force ?? run.cancel_requested;
  const label = force ? 'Force cancel' : 'Cancel run';
  return (
    <>
      <button class="danger" onClick={() => (asking.value = { force })}>
        {label}
      </button>
      {asking.value && (
        <Dialog title="Cancel this run?" onClose={() => (asking.value = undefined)}>
          <p>
            {run.status === 'running' && !force
              ? 'Its worker will be asked to stop.'
              : 'It ends at once, and cannot be resumed.'}
          </p>
          <div class="buttons">
            <button>Keep it</button>
            <button class="danger" onClick={() => void detail.cancel(force)}>
              {label}
            </button>
          </div>
        </Dialog>
      )}
    </>
  );
}
