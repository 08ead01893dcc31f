import { ExactNumber, defaultReach, runfeedBody, RunfeedModule } from 'runfeed';
import { Api, approval, USER_SCOPES } from '../support/api.js';
import { installGlobals, moduleOf, useHost, WORKER } from './host.js';
import { OwnController, seen } from './own-controller.js';

/** A host with every hook, a global guard, pipe, filter and interceptor, and routes of its own. Importing it starts it for the file. */

const trimmed = (value) =>
  typeof value === 'string'
    ? value.trim()
    : value instanceof Object && !Array.isArray(value) && !(value instanceof ExactNumber)
      ? Object.fromEntries(Object.entries(value).map(([key, part]) => [key, trimmed(part)]))
      : value;

export const USERS = {
  north: { groups: ['north'] },
  south: { groups: ['south'] },
  manager: { groups: ['north', 'managers'] },
  foreigner: { groups: ['north'], tenant: 'globex' },
  expired: { expiresAt: new Date(0) },
  tenantless: { tenant: undefined },
  plain: {},
  'scopes as text': { scopes: 'runs:readonly' },
  'groups as text': { groups: 'northern' },
  'a number as subject': { subject: 17 },
  'seconds as expiry': { expiresAt: 1999999999 },
};

const hooks = (users) => ({
  async authenticator(request) {
    const subject = request.get('X-User');
    if (subject === 'broken') throw new Error('The directory is down');
    return users[subject] && { subject, tenant: 'acme', scopes: USER_SCOPES, ...users[subject] };
  },
  runAccess: (principal) =>
    principal.groups
      ? { allows: async (run) => principal.groups.includes(run.labels.region) }
      : defaultReach(principal),
  approvalAuthority: async (actor, _, pause) =>
    pause.pending_tool_calls[0].params.amount < 100 || actor.groups.includes('managers'),
});

export const host = useHost(
  (settings) => {
    const directory = moduleOf({ providers: [{ provide: 'users', useValue: USERS }], exports: ['users'] });
    const runfeed = RunfeedModule.forRootAsync({
      routes: true,
      isGlobal: true,
      imports: [directory],
      inject: ['users'],
      useFactory: async (users) => ({ ...settings, ...hooks(users), corsOrigins: ['https://app.example'] }),
    });
    return moduleOf({ imports: [runfeed, moduleOf({ controllers: [OwnController] })] });
  },
  (app, host) => {
    installGlobals(app, host);
    app.useGlobalPipes({ transform: (value, { type }) => (type === 'custom' ? value : trimmed(value)) });
    app.useGlobalGuards({ canActivate: (context) => !context.switchToHttp().getRequest().get('X-Banned') });
    app.use((request, response, next) => {
      // A host would not catch this: thrown from a listener, it would end the process.
      response.on('finish', () =>
        Promise.resolve()
          .then(() => request.body)
          .then(
            (body) => seen.logged.push(body),
            () => seen.logged.push('threw'),
          ),
      );
      next();
    });
    app.use(['/api/claims', '/api/own/runs'], runfeedBody());
  },
);

export const as = (user) => Object.assign(new Api(`${host.url}/api`), { authorization: { 'x-user': user } });
export const startIn = async (region, agent_name = 'billing') =>
  (await host.store.createRun('acme', { agent_name, labels: { region } }, WORKER)).run.run_id;
export const pause = async (id, request = approval()) =>
  (await host.store.pause('acme', id, request, WORKER)).pause_id;
export const approve = (id, expected_pause_id) =>
  host.store.submitApproval('acme', id, { expected_pause_id, approved: true }, WORKER);
