import { jest } from '@jest/globals';
import * as runfeed from 'runfeed';
import { lastValueFrom, tap, toArray } from 'rxjs';
import { approval, delta } from '../support/api.js';
import { range, until } from '../support/until.js';
import { useBareHost } from './bare-host.js';
import { WORKER } from './host.js';

const { host, start, append, finish } = useBareHost({ heartbeatS: 0.05, maxFollowersPerTenant: 2 });

function collect({ items$ }) {
  const items = [];
  return { items, subscription: items$.subscribe((item) => items.push(item)) };
}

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
