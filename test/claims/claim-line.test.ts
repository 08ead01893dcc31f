/** Orders of events that sockets cannot bring about at will. */
import { ClaimLine } from '../../src/store/writes/claim-line.js';
import { RecentlyQueued } from '../../src/store/writes/recently-queued.js';

const QUEUE = { tenant: 'acme', agentName: 'billing', isResumable: true, reach: {} };
const RUN = { id: 'found', tenant: 'acme', agent_name: 'billing' };
const CLAIM = { run: { run_id: 'found' } };
const UNSURE = { runId: 'of another', isSure: false };
/** As the database would answer if it held a run that this instance has not heard of. */
const findsByAnySearch = async ({ isEmpty }) => (isEmpty ? null : CLAIM);

async function emptyLine(recent = new RecentlyQueued()) {
  const line = new ClaimLine(QUEUE, recent, () => undefined);
  await line.tryFirst(async () => null);
  expect(await line.tryFirst(findsByAnySearch)).toBeNull();
  return line;
}

test('a claim searches if news came while it was looking for its receipt', async () => {
  const line = await emptyLine();
  const claim = line.tryFirst((news) => {
    if (news.isEmpty) line.noteNewest({ runId: 'found', isSure: true });
    return findsByAnySearch(news);
  });
  expect(await claim).toBe(CLAIM);
});

test("a backlog behind other workers' runs is searched until a search finds nothing", async () => {
  const line = await emptyLine();
  line.noteNewest(UNSURE);
  expect(await line.tryFirst(findsByAnySearch)).toBe(CLAIM);
  line.noteNewest(UNSURE);
  expect(await line.tryFirst(findsByAnySearch)).toBe(CLAIM);
});

describe('a run that is not saved yet', () => {
  test('waits for no claim unless one has just been there and has nothing older to take', async () => {
    const recent = new RecentlyQueued();
    const line = await emptyLine(recent);
    expect(line.expectsClaims).toBe(false);
    line.members++;
    void recent.addUnsaved(RUN, 1);
    expect(line.expectsClaims).toBe(true);
    recent.delete(RUN.id);
    recent.add({ ...RUN, id: 'saved' });
    expect(line.expectsClaims).toBe(false);
  });

  test('stops waiting when a claim takes it', async () => {
    const recent = new RecentlyQueued();
    const line = await emptyLine(recent);
    const offer = recent.addUnsaved(RUN, 3_600_000);
    expect(await line.tryFirst(async ({ offered }) => (offered === RUN.id ? CLAIM : null))).toBe(CLAIM);
    await offer;
  });

  test('is withdrawn when its time is up', async () => {
    const recent = new RecentlyQueued();
    await recent.addUnsaved(RUN, 1);
    expect(recent.ids).toEqual([]);
  });
});
