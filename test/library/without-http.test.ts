import { AsyncLocalStorage } from 'node:async_hooks';
import { jest } from '@jest/globals';
import * as runfeed from 'runfeed';
import { lastValueFrom, tap, toArray } from 'rxjs';
import { Database } from '../../dist/src/database/database.js';
import { ERROR_STATUS } from '../../src/wire.js';
import { approval, delta } from '../support/api.js';
import { createDatabase } from '../support/database.js';
import { fingerprint } from '../support/fingerprint.js';
import { range, until } from '../support/until.js';
import { MISSING_ID, moduleOf, startHost, useHost, WORKER } from './host.js';

const { EventFeed, InvalidArgumentError, redactEvent, RunfeedModule, RunNotFoundError, RunStore, UNSCOPED } =
  runfeed;
const viewRules = { 'order.placed': { total: 'number' } };
const host = useHost((settings) =>
  moduleOf({
    imports: [RunfeedModule.forRoot({ ...settings, viewRules, heartbeatS: 0.05, maxFollowersPerTenant: 2 })],
  }),
);

const start = async (scope = 'acme', request = {}) =>
  (await host.store.createRun(scope, { agent_name: 'billing', ...request }, WORKER)).run.run_id;
const append = (id, ...events) => host.store.append('acme', id, { events }, WORKER);
const finish = (id) => host.store.finish('acme', id, { status: 'success' }, WORKER);
const stored = async (id) => (await host.store.getEvents('acme', id, { limit: 1000 })).items;
const dataSource = () => host.app.get(Database).dataSource;

function collect({ items$ }) {
  const items = [];
  return { items, subscription: items$.subscribe((item) => items.push(item)) };
}

describe('the module', () => {
  test.each([
    [{ maxFollowers: 0 }, 'maxFollowers must be'],
    [{ maxFolowers: 5 }, 'maxFolowers is not known'],
    [{ viewRules: { 'run.started': { input: 'text' } } }, 'viewRules'],
    [{ authenticator: { authenticate: () => undefined } }, 'authenticator must be a function'],
    [{ approvalAuthority: null }, 'approvalAuthority must be a function'],
  ])('does not start with %j', async (options, message) => {
    await expect(startHost({}, moduleOf({ imports: [RunfeedModule.forRoot(options)] }))).rejects.toThrow(
      message,
    );
  });

  test('does not start when it is configured twice, as both would get the first configuration', async () => {
    const database = await createDatabase();
    const twice = [{}, { maxFollowers: 1 }].map((more) =>
      RunfeedModule.forRoot({ ...database.settings, ...more }),
    );
    await expect(startHost({}, moduleOf({ imports: twice }))).rejects.toThrow('forRoot once');
    await database.drop();
  });

  test('has one typed error for each code', () => {
    const errors = Object.values(runfeed)
      .filter((value) => value.prototype instanceof runfeed.RunfeedError)
      .map((Type) => new Type());
    expect(errors.map(({ code, status }) => [code, status]).sort()).toEqual(
      Object.entries(ERROR_STATUS).sort(),
    );
    for (const error of errors) expect(runfeed[error.name]).toBe(error.constructor);
  });
});

describe('every method of the store and the feed', () => {
  const PRIVATE = ['constructor', 'answer', 'change'];
  const ACROSS_TENANTS = ['getHeads', 'readNews', 'getActivityHead', 'countActivity', 'changes', 'sweep'];
  const namesIn = (prototype) =>
    prototype === Object.prototype
      ? []
      : [...Object.getOwnPropertyNames(prototype), ...namesIn(Object.getPrototypeOf(prototype))];
  const methods = [RunStore, EventFeed].flatMap((Type) =>
    namesIn(Type.prototype)
      .filter((name) => ![...PRIVATE, ...ACROSS_TENANTS].includes(name))
      .map((name) => [name, Type]),
  );

  test.each(ACROSS_TENANTS)('that spans tenants needs UNSCOPED: %s', async (name) => {
    for (const scope of [undefined, null, 'acme'])
      await expect((async () => host.store[name](scope, {}))()).rejects.toThrow(InvalidArgumentError);
  });

  /** Arguments that succeed in the right tenant scope, and the pause that the run must be in for that. */
  const answer = (kind, body) => [
    { ...approval(), kind, question: 'Which?' },
    ({ id, pauseId }) => [id, { expected_pause_id: pauseId, ...body }, WORKER],
  ];
  const running = (...rest) => [undefined, ({ id }) => [id, ...rest]];
  const withoutRun = (...rest) => [undefined, () => rest];
  const CALLS = {
    getRun: running(),
    getRunAccess: running(),
    getRunState: running(),
    readLog: running({ after: -1, limit: 1, maxBytes: 1 }),
    readActivity: withoutRun({ after: 0 }, { caller: { principal: WORKER.actor } }),
    getPending: running(),
    listPauses: running(),
    getEvents: running(),
    getEventViews: running(),
    getEventView: [undefined, ({ id, event }) => [id, event]],
    append: running({ events: [delta('a')] }, WORKER),
    pause: running(approval(), WORKER),
    heartbeat: running(),
    finish: running({ status: 'success' }, WORKER),
    cancel: running({}, WORKER),
    setAccess: running({ owner_id: 'other', shared_with: [] }),
    eraseRun: running(),
    follow: running(),
    claim: [approval(), ({ id }) => [id, {}, WORKER]],
    submitApproval: answer('approval', { approved: true }),
    submitInput: answer('input', { text: 'This' }),
    submitToolResults: answer('client_tool', { results: [{ call_id: 'c1', success: true }] }),
    resume: answer('paused'),
    listRuns: withoutRun(),
    listPending: withoutRun({}, WORKER),
    eraseRuns: withoutRun(),
    followAll: withoutRun({}, { caller: { principal: WORKER.actor } }),
    appendMany: withoutRun({ appends: [{ run_id: MISSING_ID, claim_id: MISSING_ID }] }, WORKER),
    createRun: withoutRun({ agent_name: 'billing' }, WORKER),
    claimNext: withoutRun({ agent_name: 'billing' }, WORKER),
  };

  test.each(methods)('needs its tenant scope, and without it writes nothing: %s', async (name, Type) => {
    const [pause, argumentsFor] = CALLS[name];
    const id = await start();
    const pauseId = pause && (await host.store.pause('acme', id, pause, WORKER)).pause_id;
    const rest = argumentsFor({ id, pauseId, event: (await stored(id))[0] });
    const call = (...all) => host.app.get(Type)[name](...all);

    const before = await fingerprint(dataSource());
    for (const scope of [undefined, '', 0, false, {}, [], Symbol('UNSCOPED'), 'a\0'])
      await expect(call(scope, ...rest)).rejects.toThrow(
        new InvalidArgumentError('The tenant scope must be a tenant name, null or UNSCOPED.'),
      );
    await expect(call(...rest)).rejects.toThrow(InvalidArgumentError);
    if (rest[0] === id)
      for (const other of ['globex', null])
        await expect(call(other, ...rest)).rejects.toThrow(RunNotFoundError);
    expect(await fingerprint(dataSource())).toEqual(before);
    expect(await host.gauge('followers')).toBe(0);

    (await call('acme', ...rest))?.close?.();
  });
});

describe('the store', () => {
  test('keeps a tenant, the untenanted runs and all runs apart', async () => {
    const labels = { test: 'scopes' };
    const [tenanted, untenanted] = [await start('acme', { labels }), await start(null, { labels })];
    const ids = async (scope) =>
      (await host.store.listRuns(scope, { label: ['test:scopes'] })).items.map((run) => run.run_id).sort();
    expect([await ids('acme'), await ids(null), await ids('globex')]).toEqual([[tenanted], [untenanted], []]);
    expect(await ids(UNSCOPED)).toEqual([tenanted, untenanted].sort());
    await expect(start(UNSCOPED)).rejects.toThrow(InvalidArgumentError);
  });

  test('checks arguments, and throws typed errors', async () => {
    const [{ store }, id] = [host, await start()];
    await expect(store.getRun('acme', 'seven')).rejects.toThrow(InvalidArgumentError);
    await expect(store.getRun('acme', MISSING_ID)).rejects.toThrow(RunNotFoundError);
    await expect(store.getEvents('acme', id, { limit: '5' })).rejects.toThrow(InvalidArgumentError);
    await expect(store.getEvents('acme', id, { after_sequence_index: 9 })).rejects.toThrow(
      runfeed.CursorAheadError,
    );
    await expect(store.append('acme', id, { events: [delta('a')] })).rejects.toThrow('actor.subject');
    await expect(store.eraseRuns('acme', { ownerId: undefined })).rejects.toThrow('ownerId');
    for (const value of [new Date(), NaN, new Map(), () => 1])
      await expect(append(id, { event_type: 'note', data: { value } })).rejects.toThrow(InvalidArgumentError);

    const { pause_id } = await store.pause('acme', id, approval(), WORKER);
    const decide = (request) =>
      store.submitApproval('acme', id, { approved: true, ...request }, { actor: { subject: 'lead' } });
    await expect(append(id, delta('a'))).rejects.toThrow(runfeed.RunNotRunningError);
    await expect(decide({})).rejects.toThrow(runfeed.PauseIdRequiredError);
    await expect(decide({ expected_pause_id: MISSING_ID })).rejects.toThrow(runfeed.PauseMismatchError);
    await expect(decide({ expected_pause_id: pause_id, approved: 'false' })).rejects.toThrow(
      InvalidArgumentError,
    );
    await decide({ expected_pause_id: pause_id });
    expect((await store.claim('acme', id, {}, WORKER)).pause).toMatchObject({
      outcome: 'approved',
      answered_by: 'lead',
    });
    await expect(store.claim('acme', id, {}, WORKER)).rejects.toThrow(runfeed.AlreadyClaimedError);
  });

  test('gives activity to a consumer that keeps its own place', async () => {
    const options = { caller: { principal: { subject: 'lead' }, reach: { readers: ['group:pull'] } } };
    const { position } = await host.store.getActivityHead(UNSCOPED);
    const id = await start('acme', { shared_with: ['group:pull'] });
    await Promise.all([start('globex', { shared_with: ['group:pull'] }), start()]);
    await finish(id);

    const page = await host.store.readActivity('acme', { after: position }, options);
    expect(page.items.map(({ activity }) => [activity.event_type, activity.run.run_id])).toEqual([
      ['run.started', id],
      ['run.completed', id],
    ]);
    const readOn = async (after) => (await host.store.readActivity('acme', { after }, options)).items;
    expect(await readOn(page.items[0].position)).toEqual(page.items.slice(1));
    expect(await readOn(page.position)).toEqual([]);

    const far = page.position + 1_000_000;
    expect(await host.store.readActivity('acme', { after: position, upTo: far }, options)).toEqual(page);
    await expect(readOn(far)).rejects.toThrow(runfeed.CursorAheadError);
  });

  test('keeps bigints exact', async () => {
    const id = await start();
    const data = { large: 2n ** 64n + 1n, small: 7n };
    await append(id, { event_type: 'note', data });
    await host.store.pause(
      'acme',
      id,
      approval({ tool_calls: [{ id: 'c1', name: 'pay', params: data }] }),
      WORKER,
    );
    const { pending_tool_calls } = await host.store.getPending('acme', id);
    for (const read of [(await stored(id))[1].data, pending_tool_calls[0].params]) {
      expect(read).toEqual({ large: new runfeed.ExactNumber('18446744073709551617'), small: 7 });
      expect(runfeed.stringifyJson(read)).toBe('{"large":18446744073709551617,"small":7}');
    }
  });
});

describe('views', () => {
  const tool = { event_type: 'tool.started', data: { tool_name: 'refund', params: { card: 'private' } } };
  const order = { event_type: 'order.placed', data: { total: 12, address: 'private' } };
  let id;
  beforeAll(async () => {
    id = await start('acme', { tools: ['refund'], input: 'private' });
    await append(id, tool, order);
    await host.store.pause('acme', id, approval(), WORKER);
  });

  test('are the same one at a time as in a page, while getEvents hides nothing', async () => {
    const events = await stored(id);
    expect(events.slice(1, 3)).toMatchObject([
      { run_id: id, ...tool },
      { run_id: id, ...order },
    ]);
    const { items } = await host.store.getEventViews('acme', id);
    expect(items.map(({ data }) => data)).toEqual([
      { agent_name: 'billing' },
      { tool_name: 'refund' },
      { total: 12 },
      await host.store.getPending('acme', id),
    ]);
    expect(await Promise.all(events.map((event) => host.store.getEventView('acme', id, event)))).toEqual(
      items,
    );
  });

  test("are refused for another run's event", async () => {
    const [foreign] = await stored(await start());
    await expect(host.store.getEventView('acme', id, foreign)).rejects.toThrow(InvalidArgumentError);
  });

  test('from redactEvent treat every pause as past and every tool as undeclared', async () => {
    const events = await stored(id);
    const [started, called, placed, paused] = events.map((event) => redactEvent(event).data);
    expect([started, called, placed]).toEqual([
      { agent_name: 'billing' },
      { tool_name: '<unknown_tool>' },
      {},
    ]);
    expect(paused.pending_tool_calls).toEqual([{ name: 'refund', target: 'server' }]);
    expect(redactEvent(events[2], { rules: viewRules }).data).toEqual({ total: 12 });
  });

  test('cost two queries a page, however many events and pauses it holds', async () => {
    const busy = await start();
    for (let round = 0; round < 10; round++) {
      await append(busy, ...range(20).map(() => tool));
      const { pause_id } = await host.store.pause('acme', busy, { kind: 'paused' }, WORKER);
      await host.store.resume('acme', busy, { expected_pause_id: pause_id }, WORKER);
      await host.store.claim('acme', busy, {}, WORKER);
    }
    // The context tells this call's queries from those of background work.
    const [context, queries] = [new AsyncLocalStorage(), []];
    const { driver } = dataSource();
    const borrow = driver.obtainMasterConnection.bind(driver);
    const logged = jest.spyOn(driver, 'obtainMasterConnection').mockImplementation(() => {
      context.getStore()?.push('query');
      return borrow();
    });
    const { items } = await context.run(queries, () =>
      host.store.getEventViews('acme', busy, { limit: 1000 }),
    );
    logged.mockRestore();
    expect([items.length, queries.length]).toEqual([231, 2]);
  });
});

describe('the feed', () => {
  afterEach(() =>
    until(async () => (await host.gauge('followers')) + (await host.gauge('watchedRuns')) === 0),
  );

  test('gives history, live events and heartbeats, then one end', async () => {
    const id = await start();
    await append(id, delta('a'));
    const following = await host.feed.follow('acme', id, { after_sequence_index: 0 });
    expect(following.drainedTerminal).toBe(false);
    const { items, subscription } = collect(following);
    await until(() => items.some(({ type }) => type === 'heartbeat'));
    await append(id, delta('b'));
    await finish(id);
    await until(() => subscription.closed);
    const { items: views } = await host.store.getEventViews('acme', id, { after_sequence_index: 0 });
    expect(items.filter(({ type }) => type !== 'heartbeat')).toEqual([
      ...views.map((data) => ({ type: 'event', cursor: data.sequence_index, data })),
      { type: 'end', reason: 'terminal', cursor: 3 },
    ]);
  });

  test('says that a finished run is drained, with no slot', async () => {
    const id = await start();
    await finish(id);
    const following = await host.feed.follow('acme', id, { after_sequence_index: 1 });
    expect([following.drainedTerminal, await host.gauge('followers')]).toEqual([true, 0]);
    expect(await lastValueFrom(following.items$.pipe(toArray()))).toEqual([
      { type: 'end', reason: 'terminal', cursor: 1 },
    ]);
  });

  test('refuses past its cap, until a follower closes or unsubscribes', async () => {
    const id = await start();
    const follow = () => host.feed.follow('acme', id);
    const [first, second] = [await follow(), collect(await follow())];
    await expect(follow()).rejects.toThrow(runfeed.FollowCapacityError);
    first.close();
    second.subscription.unsubscribe();
    expect(await host.gauge('followers')).toBe(0);
    (await follow()).close();
  });

  test('frees the slot of a follower that nobody subscribes to, at its deadline', async () => {
    const following = await host.feed.follow('acme', await start(), { max_duration_s: 0.1 });
    await until(async () => (await host.gauge('followers')) === 0);
    expect(collect(following).items).toEqual([{ type: 'end', reason: 'max_duration', cursor: null }]);
  });

  test('reads history no faster than a loop, or a subscriber that pauses it, takes it', async () => {
    const id = await start();
    for (let count = 0; count < 6; count++) await append(id, ...range(500).map(() => delta('x'.repeat(500))));
    await finish(id);
    const reads = jest.spyOn(host.store, 'readLog');
    const paused = await host.feed.follow('acme', id);
    const { items, subscription } = collect({ items$: paused.items$.pipe(tap(() => paused.pause())) });
    await until(() => items.length > 0);
    const cursors = [];
    for await (const { cursor } of await host.feed.follow('acme', id)) {
      if (cursors.push(cursor) === 1) await host.store.getEvents('acme', id);
      if (cursors.length === 2) expect(reads).toHaveBeenCalledTimes(2);
    }
    reads.mockRestore();
    expect(cursors.filter((cursor) => cursor !== undefined)).toEqual([...range(3002), 3001]);
    expect(items.length).toBeLessThan(1000);
    await until(() => (paused.resume(), subscription.closed));
    expect(items.filter(({ type }) => type === 'event')).toHaveLength(3002);
  });

  test('stops asking stillAllowed once the follower has gone', async () => {
    const [id, asked] = [await start(), { gone: 0, staying: 0 }];
    const follow = (name) => host.feed.follow('acme', id, {}, { stillAllowed: () => ++asked[name] > 0 });
    (await follow('gone')).close();
    const staying = await follow('staying');
    await until(() => asked.staying > 0);
    staying.close();
    expect(asked.gone).toBe(0);
  });

  test('ends when stillAllowed says no', async () => {
    const following = await host.feed.follow('acme', await start(), {}, { stillAllowed: async () => false });
    expect(await lastValueFrom(following.items$)).toEqual({ type: 'end', reason: 'access_ended', cursor: 0 });
  });

  test('follows every run within reach, and resumes from a cursor', async () => {
    const options = { caller: { principal: { subject: 'lead' }, reach: { readers: ['group:support'] } } };
    const shared = { shared_with: ['group:support'] };
    const activity = ({ items }) => items.filter(({ type }) => type === 'event');
    const first = collect(await host.feed.followAll('acme', {}, options));
    await start('globex', shared);
    await start();
    const id = await start('acme', shared);
    await until(() => activity(first).length > 0);
    first.subscription.unsubscribe();
    expect(first.items[0].type).toBe('ready');
    expect(activity(first)).toMatchObject([{ data: { event_type: 'run.started', run: { run_id: id } } }]);

    await host.store.pause('acme', id, approval(), WORKER);
    const second = collect(
      await host.feed.followAll('acme', {}, { ...options, after: activity(first)[0].cursor }),
    );
    await until(() => activity(second).length > 0);
    second.subscription.unsubscribe();
    expect(activity(second)).toMatchObject([
      { data: { event_type: 'run.paused', pause: { kind: 'approval' }, can_answer: true } },
    ]);
  });
});
