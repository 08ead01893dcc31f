import type { Delivery, Webhook } from 'runfeed/client';
import { duration, moment, shortId } from '../model/format.js';
import { links } from '../model/route.js';
import { DELIVERY } from '../model/settings.js';
import { useSession } from '../parts/hooks.js';
import { Badge } from '../parts/text.js';
import { Moment } from '../parts/time.js';
import { Rows, useListing } from './rows.js';

export function Attempts({ webhook, query }: { webhook: Webhook; query: URLSearchParams }) {
  const { client } = useSession().api;
  const listing = useListing(
    (page, options) => client.webhooks.listDeliveries(webhook.webhook_id, page, options),
    query.get('attempts'),
    { keepsFresh: true },
  );
  return (
    <Rows
      label="Attempts"
      listing={listing}
      query={query}
      cursorName="attempts"
      empty={<p class="muted">Nothing has been sent yet.</p>}
      row={(attempt) => <AttemptRow key={attempt.delivery_id} webhook={webhook} attempt={attempt} />}
    />
  );
}

function AttemptRow({ webhook, attempt }: { webhook: Webhook; attempt: Delivery }) {
  const { settings } = useSession();
  const { run_id, attempted_at, next_attempt_at, status_code } = attempt;
  const isResent = settings.resent.value.includes(attempt.delivery_id);
  return (
    <li class="attempt">
      <Badge {...DELIVERY[attempt.outcome]} />
      <div>
        <p>
          <code>{attempt.event_type}</code> of <a href={links.run(run_id)}>run {shortId(run_id)}</a>
        </p>
        <p class="muted small">
          <Moment time={attempted_at} /> · attempt {attempt.attempt} ·{' '}
          {status_code === null ? 'no answer' : `HTTP ${status_code}`} · {duration(attempt.duration_ms)}
        </p>
        {attempt.error && (
          <p class="small">
            {attempt.error} {next_attempt_at && `Next attempt: ${moment(next_attempt_at)}.`}
          </p>
        )}
      </div>
      {!webhook.disabled_at && (
        <button aria-disabled={isResent} onClick={() => isResent || void settings.resend(webhook, attempt)}>
          {isResent ? 'Queued again' : 'Send again'}
        </button>
      )}
    </li>
  );
}
