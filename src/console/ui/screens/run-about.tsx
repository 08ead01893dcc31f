import { useSignal } from '@preact/signals';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Run } from 'runfeed/client';
import { labelChanges, type LabelDraft } from '../model/label-drafts.js';
import { mayEditLabels } from '../model/person.js';
import { links } from '../model/route.js';
import { timeTaken } from '../model/runs.js';
import { Fact } from '../parts/fact.js';
import { focusOn, useSession } from '../parts/hooks.js';
import { Icon } from '../parts/icon.js';
import { Labels } from '../parts/labels.js';
import { Problem } from '../parts/states.js';
import { Text } from '../parts/text.js';
import { Moment } from '../parts/time.js';
import type { RunDetail } from '../state/run-detail.js';

interface Props {
  detail: RunDetail;
  run: Run;
}

export function RunAbout({ detail, run }: Props) {
  const mayEdit = mayEditLabels(useSession().me, run);
  const facts = {
    Took: timeTaken(run),
    Attempt: String(run.attempt),
    'Started by': run.created_by,
    Owner: run.owner_id,
    Tenant: run.tenant_id,
    'Shared with': run.shared_with.join(', '),
    'Request id': run.request_id,
  };
  return (
    <dl class="card about">
      <Fact name="Run">
        <code>{run.run_id}</code>
      </Fact>
      <Fact name="Started">
        <Moment time={run.created_at} />
      </Fact>
      {Object.entries(facts).map(
        ([name, value]) =>
          value && (
            <Fact key={name} name={name}>
              <Text>{value}</Text>
            </Fact>
          ),
      )}
      {(mayEdit || Object.keys(run.labels).length > 0) && (
        <Fact name="Labels">
          <Labels run={run} /> {mayEdit && <EditLabels detail={detail} run={run} />}
        </Fact>
      )}
      <Fact name="Related">
        {run.parent_run_id && <a href={links.run(run.parent_run_id)}>Parent run</a>}{' '}
        <a href={links.runs({ parent_run_id: run.run_id })}>Child runs</a>
      </Fact>
    </dl>
  );
}

function EditLabels({ detail, run }: Props) {
  // The labels as they stood when the form opened.
  const before = useSignal<Run['labels']>();
  const opener = useRef<HTMLButtonElement>(null);

  function close(): void {
    before.value = undefined;
    detail.labelsProblem.value = undefined;
    opener.current?.focus();
  }

  return (
    <>
      <button
        class="small"
        ref={opener}
        aria-expanded={before.value !== undefined}
        onClick={() => (before.value ? close() : (before.value = run.labels))}
      >
        {before.value ? 'Discard changes' : 'Edit labels'}
      </button>
      {before.value && <LabelsForm detail={detail} before={before.value} close={close} />}
    </>
  );
}

const NAME_CHARS = 255;

function LabelsForm({
  detail,
  before,
  close,
}: {
  detail: RunDetail;
  before: Run['labels'];
  close: () => void;
}) {
  const drafts = useSignal<LabelDraft[]>(Object.entries(before));
  const isSaving = useSignal(false);
  const { value: changes, problem } = labelChanges(before, drafts.value);
  // There is always an empty row to add a label in.
  const rows: LabelDraft[] =
    drafts.value.at(-1)?.join('') === '' ? drafts.value : [...drafts.value, ['', '']];
  useLayoutEffect(() => focusOn('.labels-form input'), []);

  async function save(event: Event): Promise<void> {
    event.preventDefault();
    if (!changes || isSaving.value) return;
    isSaving.value = true;
    if (await detail.setLabels(changes)) close();
    isSaving.value = false;
  }

  return (
    <form class="labels-form" aria-label="Labels" onSubmit={(event) => void save(event)}>
      {rows.map((row, at) => (
        <div class="label-row">
          {['Name', 'Value'].map((part, column) => (
            <input
              aria-label={`${part} of label ${at + 1}`}
              placeholder={part}
              maxLength={NAME_CHARS}
              readOnly={isSaving.value}
              value={row[column]}
              onInput={({ currentTarget }) =>
                (drafts.value = rows.with(at, row.with(column, currentTarget.value) as LabelDraft))
              }
            />
          ))}
          {at < rows.length - 1 && (
            <button
              type="button"
              class="quiet square"
              aria-label={`Remove label ${at + 1}`}
              disabled={isSaving.value}
              onClick={() => (drafts.value = rows.toSpliced(at, 1))}
            >
              <Icon name="cross" />
            </button>
          )}
        </div>
      ))}
      <p class="field-problem" aria-live="polite">
        {problem}
      </p>
      <Problem message={detail.labelsProblem.value} />
      <button class="primary" disabled={!changes} aria-disabled={isSaving.value}>
        {isSaving.value ? 'Saving…' : 'Save labels'}
      </button>
    </form>
  );
}
