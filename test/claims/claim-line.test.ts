/** Orders of events that sockets cannot bring about at will. */
import { ClaimLine } from '../../src/store/writes/claim-line.js';
import { RecentlyQueued } from '../../src/store/writes/recently-queued.js';

const QUEUE = { tenant: 'acme', agentName: 'billing', isResumable: true, reach: {} };
const CLAIM = { run: { run_id: 'found' } };
const UNSURE = { runId: 'of another', isSure: false };
/** As the database would answer if it held a run that this instance has not heard of. */
const findsByAnySearch = async ({ isEmpty }) => (isEmpty ? null : CLAIM);

async function emptyLine() {
  const line = new ClaimLine(QUEUE, new RecentlyQueued(), () => undefined);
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
