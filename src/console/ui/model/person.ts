import type { Me, Run } from 'runfeed/client';

/** The same for one person, whichever credential they use. */
export function personId({ subject, tenant_id, all_tenants }: Me): string {
  return JSON.stringify([subject, tenant_id, all_tenants]);
}

/** Of a credential, a webhook or a run. */
export function tenantOf({
  all_tenants,
  tenant_id,
}: {
  all_tenants?: boolean;
  tenant_id: string | null;
}): string {
  return all_tenants ? 'All tenants' : (tenant_id ?? 'No tenant');
}

/** Whether what was read with one token may be shown, and what was decided may be sent, with the other. */
export function hasSameAccess(a: Me, b: Me): boolean {
  const access = (me: Me) => JSON.stringify([personId(me), me.scopes.toSorted(), me.groups.toSorted()]);
  return access(a) === access(b);
}

/** As Runfeed compares subjects: an e-mail address in any ASCII letter case, and any other exactly. */
function userEntry(subject: string): string {
  const isAddress = /^[^@ ]+@[^@ ]+\.[^@ ]+$/.test(subject);
  return `user:${isAddress ? subject.replace(/[A-Z]/g, (letter) => letter.toLowerCase()) : subject}`;
}

const isPerson = (me: Me, subject: string) => userEntry(me.subject) === userEntry(subject);

function isOwnerOrCreator(me: Me, run: Run): boolean {
  return isPerson(me, run.owner_id) || isPerson(me, run.created_by);
}

/** Whether the person reaches the run only as an approver whom it named. */
export function isGuestOf(me: Me, run: Run): boolean {
  if (me.scopes.includes('runs:all') || isOwnerOrCreator(me, run)) return false;
  const workers = run.started_queued ? [`group:agent:${run.agent_name}`] : [];
  return ![...workers, ...run.shared_with].some((entry) =>
    entry.startsWith('user:')
      ? isPerson(me, entry.slice('user:'.length))
      : me.groups.includes(entry.slice('group:'.length)),
  );
}

export function mayCancel(me: Me, run: Run): boolean {
  if (me.scopes.includes('runs:start') && run.started_queued && isPerson(me, run.created_by)) return true;
  return me.scopes.includes('runs:respond') && !isGuestOf(me, run);
}

export function mayReassign({ scopes }: Me): boolean {
  return scopes.includes('runs:write') && scopes.includes('runs:all');
}

export function mayEditLabels(me: Me, run: Run): boolean {
  return me.scopes.includes('runs:write') && (me.scopes.includes('runs:all') || isOwnerOrCreator(me, run));
}
