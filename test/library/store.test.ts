import { AsyncLocalStorage } from 'node:async_hooks';
import { jest } from '@jest/globals';
import * as runfeed from 'runfeed';
import { approval, delta } from '../support/api.js';
import { range } from '../support/until.js';
import { useBareHost } from './bare-host.js';
import { MISSING_ID, WORKER } from './host.js';

const { InvalidArgumentError, redactEvent, RunNotFoundError, UNSCOPED } = runfeed;
const viewRules = { 'order.placed': { total: 'number' } };
const { host, start, append, finish, stored, dataSource } = useBareHost({ viewRules });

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
