import type { Me, Run } from 'runfeed/client';

/** The same for one person, whichever credential they use. */
export function personId({ subject, tenant_id, all_tenants }: Me): string {
  return JSON.stringify([subject, tenant_id, all_tenants]);
}

/** Whether what was read with one token may be shown, and what was decided may be sent, with the other. */
export function hasSameAccess(a: Me, b: Me): boolean {
  const access = (me: Me) => JSON.stringify([personId(me), me.scopes.toSorted(), me.groups.toSorted()]);
  return access(a) === access(b);
}

/**
 * Whether the person reaches the run only as an approver whom it named. A run does not say who created it, so anyone
 * who could have is taken for a member. Runfeed has the last word.
 */
export function seemsGuestOf({ subject, groups, scopes }: Me, { owner_id, shared_with }: Run): boolean {
  if (scopes.includes('runs:all') || scopes.includes('runs:write')) return false;
  // E-mail addresses match in any letter case.
  const members = new Set([`user:${owner_id}`, ...shared_with].map((entry) => entry.toLowerCase()));
  const entries = [`user:${subject}`, ...groups.map((group) => `group:${group}`)];
  return !entries.some((entry) => members.has(entry.toLowerCase()));
}
