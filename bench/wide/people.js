export const TENANT = 'acme';

const person = (subject, scopes, groups = []) => ({ tenant_id: TENANT, subject, scopes, groups });

/** Who calls, each as a request for a key. */
export const PEOPLE = {
  worker: person('worker', ['runs:read', 'runs:write']),
  owner: person('alice', ['runs:read', 'runs:approve', 'runs:erase']),
  member: person('bob', ['runs:read', 'runs:approve'], ['reviewers', 'staff']),
  administrator: person('carol', ['runs:read', 'runs:approve', 'runs:all']),
};

/** Those whose lists are found in different ways. */
export const READERS = ['owner', 'member', 'administrator'];

/** Gives each person the API that `open` makes for them. */
export async function forEveryone(open) {
  const entries = Object.entries(PEOPLE).map(async ([role, who]) => [role, await open(who)]);
  return Object.fromEntries(await Promise.all(entries));
}
