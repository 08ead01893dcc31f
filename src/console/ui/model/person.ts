import type { Me } from 'runfeed/client';

/** The same for one person, whichever credential they use. */
export function personId({ subject, tenant_id, all_tenants }: Me): string {
  return JSON.stringify([subject, tenant_id, all_tenants]);
}

/** Whether what was read with one token may be shown, and what was decided may be sent, with the other. */
export function hasSameAccess(a: Me, b: Me): boolean {
  const access = (me: Me) => JSON.stringify([personId(me), me.scopes.toSorted(), me.groups.toSorted()]);
  return access(a) === access(b);
}
