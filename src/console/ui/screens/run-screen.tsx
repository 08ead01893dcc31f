import { useSignal } from '@preact/signals';
import { useRef } from 'preact/hooks';
import type { Run, UsageFigure } from 'runfeed/client';
import { count, dollars } from '../model/format.js';
import { isGuestOf, mayCancel } from '../model/person.js';
import { links } from '../model/route.js';
import { listPlace } from '../model/run-filters.js';
import { isFinished, latestFigure } from '../model/runs.js';
import { STATUS, statusNote } from '../model/words.js';
import { Confirmation } from '../parts/dialog.js';
import { Fact } from '../parts/fact.js';
import { useOwned, useSession } from '../parts/hooks.js';
import { Icon } from '../parts/icon.js';
import { Empty, Loading, Notice, Problem } from '../parts/states.js';
import { Switch } from '../parts/switch.js';
import { Badge, Text } from '../parts/text.js';
import { PausePanel } from '../pause/pause-panel.js';
import { RunDetail } from '../state/run-detail.js';
import { RunLog } from '../state/run-log.js';
import { TimelineView } from '../timeline/timeline-view.js';
import { RunAbout } from './run-about.js';
import { RunFailure } from './run-failure.js';
import { RunPauseList } from './run-pauses.js';

interface Props {
  detail: RunDetail;
  run: Run;
}

export function RunScreen({ runId }: { runId: string }) {
  const session = useSession();
  const detail = useOwned((lifetime) => new RunDetail(session, runId.toLowerCase(), lifetime));
  const [run, problem] = [detail.run.value, detail.problem.value];
  if (detail.isGone.value) {
    return (
      <main class="screen">
        <Empty icon="alert" title="This run is not here">
          It was erased, or is not shared with you.{' '}
          <a href={links.runs(listPlace(session.address.route.value))}>Go to the runs</a>
        </Empty>
      </main>
    );
  }
  return (
    <main class="screen">
      <Problem message={problem} retry={() => detail.load()} />
      {run ? <RunPage detail={detail} run={run} /> : !problem && <Loading>Loading the run…</Loading>}
    </main>
  );
}

function RunPage({ detail, run }: Props) {
  const session = useSession();
  const route = session.address.route.value;
  const place = listPlace(route);
  const isGuest = isGuestOf(session.me, run);
  const maySeePayloads = !isGuest && session.can('runs:payloads');
  const payloads = maySeePayloads && route.query.get('include_payloads') === 'true';
  const log = useOwned(
    (lifetime) => new RunLog(session, run, payloads, (error) => detail.noteFailure(error), lifetime),
    [payloads],
  );
  const hasFailed = run.status === 'error';
  const note = !hasFailed && statusNote(run);
  const shownId = detail.shownPauseId.value;
  const shownPause = useRef<HTMLDivElement>(null);

  function switchPayloads(isOn: boolean): void {
    session.address.replace(links.run(run.run_id, { ...place, include_payloads: isOn ? 'true' : '' }));
  }

  function showPause(pauseId: string): void {
    detail.shownPauseId.value = pauseId;
    // Once it is drawn. It may be far from where it was chosen.
    requestAnimationFrame(() => shownPause.current?.scrollIntoView({ block: 'nearest' }));
  }

  return (
    <>
      <div class="screen-heading">
        <a class="button quiet square" href={links.runs(place)} aria-label="All runs">
          <Icon name="back" />
        </a>
        <h1>
          <Text>{run.agent_name}</Text>
        </h1>
        <Badge {...STATUS[run.status]} />
        {note && <span class="muted">{note}</span>}
        {run.cancel_requested && !isFinished(run) && <Badge label="Asked to stop" tone="warn" />}
        <div class="screen-controls run-controls">
          {isGuest && <Badge label="You are a guest" tone="neutral" />}
          {maySeePayloads && (
            <Switch isOn={payloads} onChange={switchPayloads}>
              Payloads
            </Switch>
          )}
          {mayCancel(session.me, run) && !isFinished(run) && <Cancel detail={detail} run={run} />}
        </div>
      </div>
      {detail.isCancelling.value && (
        <Notice tone="info">
          <p>Sending your cancel… If Runfeed does not answer, it is repeated for up to 30 seconds.</p>
        </Notice>
      )}
      <Problem message={detail.cancelProblem.value} />
      {hasFailed && <RunFailure detail={detail} run={run} maySeePayloads={maySeePayloads} />}
      <div class="run-body">
        <div class="card run-log">
          <Totals log={log} run={run} />
          <TimelineView log={log} startsAtEnd={hasFailed || !isFinished(run)} showPause={showPause} />
        </div>
        <aside class="run-side" aria-label="About this run">
          {run.pause_id && run.pause_id !== shownId && (
            <Notice tone="warn">
              <p>This run is waiting for a person.</p>
              <button onClick={() => (detail.shownPauseId.value = run.pause_id)}>Review</button>
            </Notice>
          )}
          {shownId && (
            <div class="card" key={shownId} ref={shownPause}>
              <PausePanel target={{ run_id: run.run_id, pause_id: shownId }} />
            </div>
          )}
          <RunPauseList runId={run.run_id} shownId={shownId} show={showPause} />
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

function Cancel({ detail, run }: Props) {
  // Fixed when the question is put, so that somebody else's cancel cannot turn this one into a forced one.
  const asking = useSignal<{ force: boolean }>();
  const force = asking.value?.force ?? run.cancel_requested;
  const isSending = detail.isCancelling.value;
  const label = force ? 'Force cancel' : 'Cancel run';
  return (
    <>
      <button
        class="danger"
        aria-disabled={isSending}
        onClick={() => isSending || (asking.value = { force })}
      >
        {isSending ? 'Cancelling…' : label}
      </button>
      {asking.value && (
        <Confirmation
          question="Cancel this run?"
          verb={label}
          action={() => detail.cancel(force)}
          onClose={() => (asking.value = undefined)}
        >
          <p>
            {run.status === 'running' && !force
              ? 'Its worker will be asked to stop.'
              : 'It ends at once, and cannot be resumed.'}
          </p>
        </Confirmation>
      )}
    </>
  );
}
