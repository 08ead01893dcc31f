import { stringifyJson, type AuditedCall, type AuditEntry } from 'runfeed/client';
import { clipped, shortId } from '../model/format.js';
import { tenantOf } from '../model/person.js';
import { rejecterOf, tallyOf } from '../model/quorum.js';
import { links } from '../model/route.js';
import { firstText, OUTCOME, outcomeTerm } from '../model/words.js';
import { useSession } from '../parts/hooks.js';
import { Badge, Person, Text } from '../parts/text.js';
import { Moment } from '../parts/time.js';
import { KINDS } from '../pause/kinds.js';

/** A row is a summary. The run's page and the CSV have the rest. */
const SHOWN = { calls: 3, chars: 140 };

export function AuditTable({ entries }: { entries: AuditEntry[] }) {
  return (
    <table>
      <thead>
        <tr>
          <th>Run</th>
          <th>Asked</th>
          <th>Outcome</th>
          <th>By</th>
          <th>When</th>
        </tr>
      </thead>
      <tbody>
        {entries.map((entry) => (
          <Row key={entry.pause_id} entry={entry} />
        ))}
      </tbody>
    </table>
  );
}

function Row({ entry }: { entry: AuditEntry }) {
  const { me } = useSession();
  const { run_id, outcome, answered_at, created_at } = entry;
  return (
    <tr>
      <td class="audit-run">
        <a class="row-link" href={links.run(run_id)}>
          <Text>{entry.agent_name}</Text> <code class="muted">{shortId(run_id)}</code>
        </a>
        {me.all_tenants && (
          <p class="muted small">
            <Text>{tenantOf(entry)}</Text>
          </p>
        )}
      </td>
      <td>
        <Asked entry={entry} />
      </td>
      <td class="audit-outcome">
        <Badge {...outcomeTerm(outcome)} /> <span class="muted small">{tallyOf(entry)}</span>
      </td>
      <td class="audit-people">
        <People entry={entry} />
      </td>
      <td class="audit-when">
        {answered_at && <Moment time={answered_at} />}
        <p class="muted small">
          Asked <Moment time={created_at} />
        </p>
      </td>
    </tr>
  );
}

function Asked({ entry }: { entry: AuditEntry }) {
  const { kind, tool_calls, text, value } = entry;
  const words = firstText(entry);
  const answer = value === null ? text : stringifyJson(value);
  return (
    <>
      {kind !== 'approval' && <p class="muted small">{KINDS[kind].label}</p>}
      {tool_calls.slice(0, SHOWN.calls).map((call) => (
        <Call call={call} showsVerdict={entry.outcome === 'mixed'} />
      ))}
      {tool_calls.length > SHOWN.calls && (
        <p class="muted small">and {tool_calls.length - SHOWN.calls} more</p>
      )}
      {words && tool_calls.length === 0 && (
        <p>
          <Text>{clipped(words, SHOWN.chars)}</Text>
        </p>
      )}
      {answer && <Note label="Answer" text={answer} />}
    </>
  );
}

function Call({ call, showsVerdict }: { call: AuditedCall; showsVerdict: boolean }) {
  const { name, params, edited_params, approved, reason } = call;
  const rejecter = rejecterOf(call);
  return (
    <div>
      <p>
        <code>
          <Text>{name}</Text>
        </code>{' '}
        {showsVerdict && approved !== undefined && <Badge {...OUTCOME[approved ? 'approved' : 'rejected']} />}{' '}
        {params !== null && (
          <code class="muted small">
            <Text>{clipped(stringifyJson(params), SHOWN.chars)}</Text>
          </code>
        )}
      </p>
      {edited_params !== undefined && <Note label="Edited to" text={stringifyJson(edited_params)} />}
      {rejecter && <Note label="Rejected by" text={rejecter} />}
      {reason && <Note label="Reason" text={reason} />}
    </div>
  );
}

function Note({ label, text }: { label: string; text: string }) {
  return (
    <p class="small">
      <span class="muted">{label}:</span> <Text>{clipped(text, SHOWN.chars)}</Text>
    </p>
  );
}

function People({ entry }: { entry: AuditEntry }) {
  const { answers, answered_by, answered_by_name, outcome } = entry;
  const people =
    outcome === 'cancelled' && answered_by
      ? [...answers, { answered_by, answered_by_name, outcome }]
      : answers;
  const differ = people.some((person) => person.outcome !== outcome);
  return (
    <>
      {people.map((person) => (
        <p>
          <span class="muted narrow-only">By </span>
          <Person subject={person.answered_by} name={person.answered_by_name} />{' '}
          {differ && <Badge {...OUTCOME[person.outcome]} />}
        </p>
      ))}
    </>
  );
}
