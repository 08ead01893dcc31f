import type { Run } from 'runfeed/client';
import { FAILURE } from '../model/words.js';
import { JsonView } from '../parts/json-view.js';
import { Notice, Problem } from '../parts/states.js';
import type { RunDetail } from '../state/run-detail.js';

interface Props {
  detail: RunDetail;
  run: Run;
  maySeePayloads: boolean;
}

/** Why a run failed. Its worker's error is a payload, and so is read only when asked for. */
export function RunFailure({ detail, run: { failure_reason }, maySeePayloads }: Props) {
  const result = maySeePayloads ? detail.result.value : undefined;
  const error = result?.error ?? undefined;

  function cause(): string {
    if (failure_reason) return `${FAILURE[failure_reason]}.`;
    if (!maySeePayloads) return 'Its error is shown only to those who may see its payloads (runs:payloads).';
    return result && error === undefined ? 'Its worker recorded no error.' : '';
  }

  return (
    <>
      <Notice tone="bad">
        <div class="run-failure">
          <p>
            <strong>This run failed.</strong> {cause()}
          </p>
          {error !== undefined && (
            <div class="value" role="group" aria-label="Error" tabIndex={0}>
              <JsonView value={error} />
            </div>
          )}
        </div>
        {maySeePayloads && !failure_reason && !result && (
          <button onClick={() => void detail.loadResult()}>Show the error</button>
        )}
      </Notice>
      <Problem message={detail.resultProblem.value} />
    </>
  );
}
