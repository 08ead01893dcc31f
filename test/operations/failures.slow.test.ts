import { lastValueFrom } from 'rxjs';
import { EventFeed, RunStore } from '../../src/index.js';
import { delta } from '../support/api.js';
import { useService } from '../support/service.js';
import { range, until } from '../support/until.js';

const service = useService();
let owner, runId, mend;

beforeAll(async () => (owner = await service.root.issue()));
beforeEach(async () => {
  runId = await owner.startRun();
  service.logs.length = 0;
});
afterEach(async () => {
  await mend?.();
  mend = undefined;
});

/** Makes every statement that uses a table or a function fail, as a botched change to the schema would. */
async function takeAway(kind, name) {
  await service.sql(`ALTER ${kind} runfeed.${name} RENAME TO gone`);
  mend = () => service.sql(`ALTER ${kind} runfeed.gone RENAME TO ${name}`);
}

/** Moves the run's head as another instance would, so that this one has to read the table. */
const moveHead = (by) =>
  service.sql('UPDATE runfeed.runs SET last_sequence_index = last_sequence_index + $2 WHERE id = $1', [
    runId,
    by,
  ]);

const logged = (start) =>
  service.logs
    .map((line) => JSON.parse(line))
    .filter(({ msg }) => msg.startsWith(start))
    .map(({ level, msg }) => `${level} ${msg}`);

async function endOf(feed) {
  await until(() => feed.end, 10_000).finally(feed.close);
  return feed.end;
}

async function follow() {
  const feed = await owner.feed(`/runs/${runId}/live`);
  await feed.received(1);
  return feed;
}

describe("a run's followers get an error end, and the log one line,", () => {
  const NEWS = 'Reading the news of followed runs failed';

  test('when its news cannot be read', async () => {
    const feeds = await Promise.all(range(5).map(follow));
    await takeAway('FUNCTION', 'read_events');
    await moveHead(1);
    for (const feed of feeds) expect(await endOf(feed)).toEqual({ reason: 'error', cursor: 0 });
    expect(logged(NEWS)).toEqual([expect.stringMatching(/^error .* 42883 /)]);
  });

  test('when its log has a gap', async () => {
    const feed = await follow();
    await moveHead(1);
    expect(await endOf(feed)).toEqual({ reason: 'error', cursor: 0 });
    expect(logged(NEWS)).toEqual([expect.stringMatching(/^error .*LogGapError/)]);
  });

  test('when the database has lost events that they were sent', async () => {
    const feed = await follow();
    await owner.append(runId, delta('lost'));
    await feed.received(2);
    await service.sql('DELETE FROM runfeed.event_chunks WHERE run_id = $1 AND last_index = 1', [runId]);
    expect(await endOf(feed)).toEqual({ reason: 'error', cursor: 1 });
    expect(logged(NEWS)).toEqual([expect.stringMatching(/^error .*LostCommitsError/)]);
  });

  test('when the poll fails, even if nothing checks their access', async () => {
    const query = { after_sequence_index: 0, max_duration_s: 10 };
    const { items$ } = await service.app.get(EventFeed).follow('acme', runId, query);
    await takeAway('TABLE', 'runs');
    expect(await lastValueFrom(items$)).toEqual({ type: 'end', reason: 'error', cursor: 0 });
    expect(logged(NEWS)).toEqual([expect.stringMatching(/^error .* 42P01 /)]);
  });

  test("when the application's access check throws, without what it said", async () => {
    const stillAllowed = () => Promise.reject(new TypeError('a secret'));
    const { items$ } = await service.app.get(EventFeed).follow('acme', runId, {}, { stillAllowed });
    expect(await lastValueFrom(items$)).toMatchObject({ type: 'end', reason: 'error' });
    expect(logged('Checking the access').filter((line) => line.startsWith('error'))).toEqual([
      expect.stringContaining('TypeError'),
    ]);
    expect(service.logs.join('')).not.toContain('a secret');
  });
});

test('followers hold through a read that fails only for a moment', async () => {
  const feed = await follow();
  await takeAway('FUNCTION', 'read_news');
  await service.sql(`CREATE FUNCTION runfeed.read_news(uuid[], integer[], integer, integer)
    RETURNS integer LANGUAGE plpgsql AS $$ BEGIN RAISE query_canceled; END $$`);
  await service.sql(
    `INSERT INTO runfeed.event_chunks SELECT (jsonb_populate_record(c, '{"first_index": 1, "last_index": 1}')).*
     FROM runfeed.event_chunks c WHERE run_id = $1`,
    [runId],
  );
  await moveHead(1);
  await until(() => logged('Reading the news').length > 0, 10_000).finally(() =>
    service.sql('DROP FUNCTION runfeed.read_news'),
  );
  await mend();
  mend = undefined;
  await feed.received(2);
  expect(feed.end).toBeUndefined();
  expect(logged('Reading the news')).toEqual([expect.stringMatching(/^warn .* 57014 /)]);
  feed.close();
});

describe('followers of all runs get an error end, and the log one line,', () => {
  const ACTIVITY = 'Reading the activity of all runs failed';

  test('when the activity cannot be read', async () => {
    const feed = await owner.feed('/live');
    await takeAway('TABLE', 'activity_head');
    expect((await endOf(feed)).reason).toBe('error');
    expect(logged(ACTIVITY)).toEqual([expect.stringMatching(/^error .* 42P01 /)]);
  });

  test('when the database has lost activity, and later followers miss nothing', async () => {
    const feed = await owner.feed('/live');
    await owner.finish(runId);
    await feed.received(1);
    await service.sql(
      `WITH lost AS (DELETE FROM runfeed.activity WHERE run_id = $1 RETURNING position)
       UPDATE runfeed.activity_head SET position = (SELECT min(position) - 1 FROM lost)`,
      [runId],
    );
    expect((await endOf(feed)).reason).toBe('error');
    expect(logged(ACTIVITY)).toEqual([expect.stringMatching(/^error .*LostCommitsError/)]);

    const later = await owner.feed('/live');
    const next = await owner.startRun();
    await later.received(1);
    expect(later.events).toMatchObject([{ run: { run_id: next } }]);
    later.close();
  });
});

test('a waiting claim whose queue cannot be read is refused before its wait is over, and the log gets one line', async () => {
  const request = { agent_name: 'idle', wait_s: 10 };
  const claim = service.app.get(RunStore).claimNext('acme', request, { actor: { subject: 'worker' } });
  await until(() => service.root.metric('runfeed_waiting_claims'));
  await takeAway('TABLE', 'runs');
  await expect(claim).rejects.toMatchObject({ code: 'unavailable' });
  expect(logged('Looking for runs to claim failed')).toEqual([expect.stringMatching(/^error .* 42P01 /)]);
});
