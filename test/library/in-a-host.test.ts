import { jest } from '@jest/globals';
import { Body, Controller, Get, Inject, Post, Req, Sse, UseFilters, UseGuards } from '@nestjs/common';
import { DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import { filter } from 'rxjs';
import {
  Caller,
  CurrentCaller,
  EventFeed,
  ExactNumber,
  lastEventId,
  liveStream,
  openLiveResponse,
  defaultReach,
  Open,
  ProblemFilter,
  RequireScopes,
  runfeedBody,
  RunfeedModule,
  RunOwnershipGuard,
  RunStore,
  stringifyJson,
  TenantGuard,
} from 'runfeed';
import { Api, approval, delta, outcome, USER_SCOPES } from '../support/api.js';
import { until } from '../support/until.js';
import { installGlobals, MISSING_ID, moduleOf, startHost, useHost, WORKER } from './host.js';

class DashboardGuard {
  constructor(@Inject(EventFeed) private readonly feed) {}

  async canActivate(context) {
    const request = context.switchToHttp().getRequest();
    const caller = Caller.required(request);
    const options = { caller, after: request.get('Last-Event-ID') };
    return openLiveResponse(context, await this.feed.followAll(caller.principal.tenant, {}, options));
  }
}

const hidingDeltas = ({ items$ }) => items$.pipe(filter((item) => item.data?.event_type !== 'message.delta'));
const WRAPPERS = {
  spread: (following) => ({ ...following, items$: hidingDeltas(following) }),
  rebuilt: (following) => ({
    drainedTerminal: following.drainedTerminal,
    items$: hidingDeltas(following),
    close: () => following.close(),
  }),
  inherited: (following) => Object.create(following, { items$: { value: hidingDeltas(following) } }),
  redefined: (following) => Object.defineProperty(following, 'items$', { value: hidingDeltas(following) }),
  proxied: (following) =>
    new Proxy(following, { get: (target, key) => (key === 'items$' ? hidingDeltas(target) : target[key]) }),
};

class WrappingGuard {
  constructor(@Inject(EventFeed) private readonly feed) {}

  async canActivate(context) {
    const request = context.switchToHttp().getRequest();
    const query = { after_sequence_index: lastEventId(request) };
    const following = await this.feed.follow('acme', request.params.run_id, query);
    return openLiveResponse(context, WRAPPERS[request.params.wrapper](following));
  }
}

/** What the host's request log and its handler saw of each body. */
const seen = { logged: [], handled: [] };

@Controller('own')
@UseGuards(TenantGuard)
@UseFilters(ProblemFilter)
class OwnController {
  constructor(@Inject(RunStore) private readonly store) {}

  @Get('undeclared')
  undeclared() {
    return 'reached';
  }

  @Open()
  @Post('echo')
  echo(@Body() body) {
    return body;
  }

  @RequireScopes()
  @Get('me')
  me(@CurrentCaller() caller) {
    return caller.principal.subject;
  }

  @RequireScopes('runs:erase')
  @Get('erasers')
  erasers() {
    return 'reached';
  }

  @RequireScopes('runs:read')
  @UseGuards(RunOwnershipGuard)
  @Get('runs/:run_id')
  owner(@CurrentCaller() caller) {
    return caller.run.owner_id;
  }

  @Open()
  @UseGuards(RunOwnershipGuard)
  @Get('open-runs/:run_id')
  ownershipAlone() {
    return 'reached';
  }

  @RequireScopes('runs:read')
  @UseGuards(DashboardGuard)
  @Sse('live')
  live(@Req() request) {
    return liveStream(request);
  }

  @Open()
  @UseGuards(WrappingGuard)
  @Sse('wrapped/:wrapper/:run_id')
  wrapped(@Req() request) {
    return liveStream(request);
  }

  @Open()
  @Post('runs/notes')
  note(@Req() request) {
    seen.handled.push('reached');
    return request.path;
  }

  @RequireScopes('runs:write')
  @Post('runs')
  async start(@CurrentCaller() { principal }, @Body() input) {
    return (
      await this.store.createRun(principal.tenant, { agent_name: 'billing', input }, { actor: principal })
    ).run.run_id;
  }
}

const trimmed = (value) =>
  typeof value === 'string'
    ? value.trim()
    : value instanceof Object && !Array.isArray(value) && !(value instanceof ExactNumber)
      ? Object.fromEntries(Object.entries(value).map(([key, part]) => [key, trimmed(part)]))
      : value;

const USERS = {
  north: { groups: ['north'] },
  south: { groups: ['south'] },
  manager: { groups: ['north', 'managers'] },
  foreigner: { groups: ['north'], tenant: 'globex' },
  expired: { expiresAt: new Date(0) },
  tenantless: { tenant: undefined },
  plain: {},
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

const host = useHost(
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

const as = (user) => Object.assign(new Api(`${host.url}/api`), { authorization: { 'x-user': user } });
const startIn = async (region, agent_name = 'billing') =>
  (await host.store.createRun('acme', { agent_name, labels: { region } }, WORKER)).run.run_id;
const pause = async (id, request = approval()) =>
  (await host.store.pause('acme', id, request, WORKER)).pause_id;
const approve = (id, expected_pause_id) =>
  host.store.submitApproval('acme', id, { expected_pause_id, approved: true }, WORKER);

describe('the built-in routes', () => {
  test("drive a whole run under the host's prefix, unchanged by its interceptor, pipe and filter", async () => {
    const user = as('plain');
    const id = await user.startRun();
    const feed = await user.feed(`/runs/${id}/live`);
    await user.append(id, delta('a'));
    expect(await user.ok('GET', `/runs/${id}/pending`)).toBeNull();
    await user.approve(id, await user.pause(id));
    expect((await user.claim(id)).pause.outcome).toBe('approved');
    expect(await user.ok('POST', `/runs/${id}/heartbeat`)).toEqual({ cancel_requested: false });
    await user.finish(id);
    await feed.done;
    expect(feed.events).toEqual(expect.arrayContaining([expect.objectContaining({ data: delta('a').data })]));
    expect(feed.end).toEqual({ reason: 'terminal', cursor: 5 });
    expect(outcome(await user.post(`/runs/${id}/finish`, { status: 'success' }))).toBe('409 run_finished');
    expect((await fetch(`${host.url}/runs`)).status).toBe(404);
  });

  test('keep text and keys that a pipe of the host would change', async () => {
    const data = '{"text":"  padded  ","__proto__":{"a":1},"id":9007199254740993}';
    const id = await as('plain').startRun({ agent_name: ' spaced ' });
    await as('plain').ok('POST', `/runs/${id}/events`, `{"events":[{"event_type":"note","data":${data}}]}`);
    expect(stringifyJson((await host.store.getEvents('acme', id)).items[1].data)).toBe(data);
    expect((await as('plain').ok('GET', '/runs?agent_name=%20spaced%20')).items).toHaveLength(1);
  });

  test("are in the host's OpenAPI document, with names that cannot clash with its own", () => {
    const { paths, components } = SwaggerModule.createDocument(host.app, new DocumentBuilder().build());
    expect(paths['/api/runs/{run_id}'].get.responses[200].content['application/json'].schema).toEqual({
      $ref: '#/components/schemas/RunfeedRun',
    });
    expect(Object.keys(components.schemas).filter((name) => !name.startsWith('Runfeed'))).toEqual([]);
  });

  test("stand behind the host's global guard", async () => {
    const response = await as('plain').get('/me', { 'x-banned': 'yes' });
    expect([response.status, response.body]).toEqual([403, { caughtByHost: true }]);
  });

  test("leave the service's own paths to the host", async () => {
    for (const path of ['/health', '/ready', '/metrics', '/docs', '/console'])
      expect((await as('plain').get(path)).body).toEqual({ caughtByHost: true });
  });

  test("allow the listed origins, on none of the host's routes", async () => {
    const allowed = async (path, body) =>
      (
        await as('plain').send(body ? 'POST' : 'GET', path, body, { origin: 'https://app.example' })
      ).headers.get('access-control-allow-origin');
    expect(await allowed('/runs')).toBe('https://app.example');
    expect(await allowed('/runs', '{"broken')).toBe('https://app.example');
    expect(await allowed('/own/me')).toBeNull();
  });

  test('check the credential before the body', async () => {
    expect(outcome(await as('nobody').post('/runs', '{"broken'))).toBe('401 unauthenticated');
    expect(outcome(await as('plain').post('/runs', '{"broken'))).toBe('400 invalid_argument');
  });
});

describe('runfeedBody', () => {
  const large = `{"id":9007199254740993,"text":"${'x'.repeat(200_000)}"}`;
  const input = async (id) => (await host.store.getEvents('acme', id)).items[0].data.input;

  test("keeps long numbers and takes large bodies, on built-in routes and the host's", async () => {
    const builtIn = await as('plain').ok('POST', '/runs', `{"agent_name":"billing","input":${large}}`);
    const own = await as('plain').ok('POST', '/own/runs', large);
    for (const id of [builtIn.run_id, own.result])
      expect(String((await input(id)).id)).toBe('9007199254740993');
  });

  test("refuses a malformed body on the host's route", async () => {
    expect(outcome(await as('plain').post('/own/runs', '{"broken'))).toBe('400 invalid_argument');
  });

  test.each(['/runs', '/own/runs', '/own/runs/notes'])(
    'leaves a malformed body to %s readable as undefined, and lets it reach no handler',
    async (path) => {
      Object.assign(seen, { logged: [], handled: [] });
      const broken = await as('plain').post(path, '{"broken');
      expect([outcome(broken), broken.body.detail]).toEqual([
        '400 invalid_argument',
        expect.stringContaining('not valid JSON'),
      ]);
      expect(outcome(await as('plain').post(path, '{}', { 'content-type': 'text/plain' }))).toBe(
        '415 unsupported_media_type',
      );
      await until(() => seen.logged.length === 2);
      expect(seen).toEqual({ logged: [undefined, undefined], handled: [] });
    },
  );

  test("leaves the host's parser on other paths", async () => {
    const form = await as('plain').post('/own/echo', 'a=1', {
      'content-type': 'application/x-www-form-urlencoded',
    });
    expect(form.body).toEqual({ result: { a: '1' } });
    expect((await as('plain').post('/own/echo', large)).body).toEqual({ caughtByHost: true });
  });
});

describe('a Following whose items$ was piped', () => {
  test.each(Object.keys(WRAPPERS))(
    'is refused by name and frees its slot, when it is %s',
    async (wrapper) => {
      const feed = await as('plain').feed(`/own/wrapped/${wrapper}/${await startIn('north')}`);
      expect(feed.status).toBe(500);
      await feed.done;
      expect(feed.text).toContain('openLiveResponse takes a Following as follow');
      expect(host.errors.at(-1)).toContain('openLiveResponse');
      expect(await host.gauge('followers')).toBe(0);
    },
  );

  test('still answers 204 for a drained run', async () => {
    const id = await startIn('north');
    await host.store.finish('acme', id, { status: 'success' }, WORKER);
    expect(outcome(await as('plain').get(`/own/wrapped/spread/${id}`, { 'last-event-id': '1' }))).toBe('204');
  });
});

test('in production the module needs its database chosen', async () => {
  const environment = jest.replaceProperty(process, 'env', { ...process.env, NODE_ENV: 'production' });
  const module = moduleOf({ imports: [RunfeedModule.forRoot({ databaseUrl: undefined })] });
  await expect(startHost({}, module).finally(() => environment.restore())).rejects.toThrow(
    /databaseUrl.*dataDir/,
  );
});

describe("the host's authenticator", () => {
  test('replaces bearer credentials', async () => {
    expect(await as('north').ok('GET', '/me')).toMatchObject({
      subject: 'north',
      tenant_id: 'acme',
      groups: ['north'],
    });
    for (const user of ['nobody', 'expired'])
      expect(outcome(await as(user).get('/me'))).toBe('401 unauthenticated');
  });

  test.each(['broken', 'tenantless'])('lets nobody in when it is %s', async (user) => {
    expect((await as(user).get('/runs')).status).toBeGreaterThanOrEqual(400);
  });
});

describe("the host's run access policy", () => {
  test('decides single runs, lists and the inbox', async () => {
    const [north, south] = [await startIn('north', 'listed'), await startIn('south', 'listed')];
    for (const id of [north, south]) await pause(id);
    const user = as('north');
    expect(outcome(await user.get(`/runs/${north}`))).toBe('200');
    for (const route of ['', '/events', '/pending', '/pauses', '/live'])
      expect(outcome(await user.get(`/runs/${south}${route}`))).toBe('404 run_not_found');
    expect(outcome(await user.post(`/runs/${south}/cancel`))).toBe('404 run_not_found');
    expect(outcome(await user.post('/runs', { agent_name: 'child', parent_run_id: south }))).toBe(
      '404 run_not_found',
    );
    expect((await user.ok('GET', '/runs?agent_name=listed')).items).toMatchObject([{ run_id: north }]);
    expect((await user.ok('GET', '/pending?agent_name=listed')).items).toMatchObject([
      { run: { run_id: north } },
    ]);
    expect((await as('foreigner').ok('GET', '/runs')).items).toEqual([]);
  });

  test('decides claims, waiting or not', async () => {
    const [south, north] = [await startIn('south', 'claimed'), await startIn('north', 'claimed')];
    await approve(south, await pause(south));
    expect(outcome(await as('north').post('/claims', { agent_name: 'claimed' }))).toBe('204');
    const waiting = as('north').ok('POST', '/claims', { agent_name: 'claimed', wait_s: 30 });
    await until(() => host.gauge('waitingClaims'));
    await approve(north, await pause(north));
    expect((await waiting).run.run_id).toBe(north);
    expect((await as('south').ok('POST', '/claims', { agent_name: 'claimed' })).run.run_id).toBe(south);
  });

  test('is not outlived by a waiting claim', async () => {
    USERS.demoted = { groups: ['north'] };
    const [north, south] = [await startIn('north', 'outlived'), await startIn('south', 'outlived')];
    const waiting = as('demoted').post('/claims', { agent_name: 'outlived', wait_s: 30 });
    await until(() => host.gauge('waitingClaims'));
    let checks = 0;
    USERS.demoted = {
      get groups() {
        checks++;
        return ['south'];
      },
    };
    await until(() => checks > 0);
    for (const id of [north, south]) await approve(id, await pause(id));
    expect((await waiting).body.run.run_id).toBe(south);
  });

  test.each(['/live', '/own/live'])('decides what %s sends, as it stands at delivery', async (path) => {
    USERS.mover = { groups: ['north'] };
    const feed = await as('mover').feed(path);
    await startIn('south', 'before');
    await startIn('north', 'before');
    await feed.received(1);
    USERS.mover = { groups: ['south'] };
    await until(async () => {
      await startIn('south', 'probe');
      return feed.events.length > 1;
    });
    await startIn('north', 'after');
    await startIn('south', 'after');
    const seen = () =>
      feed.events
        .map(({ run }) => `${run.agent_name} ${run.labels.region}`)
        .filter((text) => !text.startsWith('probe'));
    await until(() => seen().includes('after south'));
    expect(seen()).toEqual(['before north', 'after south']);
    feed.close();
  });
});

describe("the host's approval authority", () => {
  const refund = (amount, more) =>
    approval({ tool_calls: [{ id: 'c1', name: 'refund', params: { amount }, editable: true }], ...more });
  const decide = async (user, id, expected_pause_id) =>
    outcome(await as(user).post(`/runs/${id}/approval`, { expected_pause_id, approved: true }));

  test('decides approvals and can_answer', async () => {
    const id = await startIn('north', 'authority');
    const pauseId = await pause(id, refund(5_000));
    const canAnswer = async (user) =>
      (await as(user).ok('GET', '/pending?agent_name=authority')).items[0].can_answer;
    expect([await canAnswer('north'), await canAnswer('manager')]).toEqual([false, true]);
    expect(await decide('north', id, MISSING_ID)).toBe('409 pause_mismatch');
    expect(await decide('north', id, pauseId)).toBe('403 not_an_approver');
    expect(await decide('manager', id, pauseId)).toBe('200');
  });

  test("does not override a pause's approvers", async () => {
    const id = await startIn('north');
    expect(await decide('manager', id, await pause(id, refund(5, { approvers: ['user:north'] })))).toBe(
      '403 not_an_approver',
    );
  });

  test('judges edited arguments too', async () => {
    const id = await startIn('north');
    const decisions = [{ call_id: 'c1', approved: true, params: { amount: 5_000 } }];
    const edit = { expected_pause_id: await pause(id, refund(5)), decisions };
    expect(outcome(await as('north').post(`/runs/${id}/approval`, edit))).toBe('403 not_an_approver');
  });
});

describe("the guards on a host's route", () => {
  test('keep it closed until it declares who may call', async () => {
    expect(outcome(await as('plain').get('/own/undeclared'))).toBe('403 forbidden');
    expect(outcome(await as('nobody').post('/own/echo', {}))).toBe('201');
    expect(outcome(await as('nobody').get('/own/me'))).toBe('401 unauthenticated');
    expect(await as('plain').ok('GET', '/own/me')).toEqual({ result: 'plain' });
    expect(outcome(await as('plain').get('/own/erasers'))).toBe('403 forbidden');
  });

  test('let through only a caller who reaches the run', async () => {
    const id = await startIn('north');
    expect(await as('north').ok('GET', `/own/runs/${id}`)).toEqual({ result: 'worker' });
    const missing = await as('north').get(`/own/runs/${MISSING_ID}`);
    expect(outcome(missing)).toBe('404 run_not_found');
    for (const user of ['south', 'foreigner'])
      expect((await as(user).get(`/own/runs/${id}`)).text).toBe(missing.text);
    expect(outcome(await as('north').get('/own/runs/seven'))).toBe('400 invalid_argument');
    expect(outcome(await as('north').get(`/own/runs/${id}?include_payloads=true`))).toBe('403 forbidden');
  });

  test('fail closed where ownership is checked with nobody signed in', async () => {
    expect((await as('north').get(`/own/open-runs/${await startIn('north')}`)).status).toBe(500);
  });
});
