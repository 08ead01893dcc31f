import { Api, approval, outcome, USER_SCOPES } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { startProvider } from '../support/oidc-provider.js';
import { serve } from '../support/service.js';

const keep = useCleanup(afterAll);
const scopes = [...USER_SCOPES, 'runs:all'];
let provider, service;

beforeAll(async () => {
  provider = await keep(startProvider());
  service = await keep(serve(provider.settings));
});

const withKey = (subject) => service.root.issue({ subject, scopes });
const withToken = async (claims) =>
  new Api(service.url, await provider.token({ scope: scopes.join(' '), ...claims }));

/** Each of `barred` is refused and told so in the inbox, and then someone else approves. */
async function expectBarred(opener, runId, ...barred) {
  const expected_pause_id = await opener.pause(runId, approval({ exclude_owner: true }));
  const approve = (api) => api.post(`/runs/${runId}/approval`, { expected_pause_id, approved: true });
  for (const api of barred) {
    expect(outcome(await approve(api))).toBe('403 not_an_approver');
    expect((await api.ok('GET', '/pending?can_answer=true')).items).toEqual([]);
  }
  expect(outcome(await approve(await withToken({ sub: 'colleague', email: 'colleague@example.com' })))).toBe(
    '200',
  );
}

describe('exclude_owner bars', () => {
  test('the creator who named another owner, and whoever opened the pause', async () => {
    const [creator, opener] = [await withKey('creator'), await withKey('opener')];
    await expectBarred(opener, await creator.startRun({ owner_id: 'someone' }), creator, opener);
  });

  test('the owner in any letter case', async () => {
    const worker = await withKey('worker');
    for (const [owner_id, subject] of [
      ['Maya@Example.com', 'maya@example.com'],
      ['7F3A-BC', '7f3a-bc'],
    ])
      await expectBarred(worker, await worker.startRun({ owner_id }), await withKey(subject));
  });

  test.each(['oid', 'email', 'upn', 'preferred_username'])(
    "a token whose %s is the owner's name",
    async (claim) => {
      const worker = await withKey('worker');
      const owner = await withToken({ sub: 'pairwise-1', [claim]: 'MAYA@example.com' });
      await expectBarred(worker, await worker.startRun({ owner_id: 'maya@example.com' }), owner);
    },
  );

  test.each(['', 'x'.repeat(256), 'a\0b'])(
    'a token by its other names, though one of its claims is no name %#',
    async (preferred_username) => {
      const creator = await withToken({ sub: 'id-1', email: 'creator@example.com', preferred_username });
      const runId = await creator.startRun({ owner_id: 'someone' });
      await expectBarred(await withKey('worker'), runId, creator, await withKey('creator@example.com'));
    },
  );

  test('a key under another name of the creator or the opener', async () => {
    const creator = await withToken({ sub: 'id-1', email: 'creator@example.com' });
    const opener = await withToken({ sub: 'id-2', upn: 'opener@example.com' });
    const keys = [await withKey('creator@example.com'), await withKey('opener@example.com')];
    await expectBarred(opener, await creator.startRun({ owner_id: 'someone' }), ...keys);
  });

  test('everyone who has owned the run during the pause', async () => {
    const [worker, between] = [await withKey('worker'), await withKey('between')];
    const runId = await worker.startRun({ owner_id: 'first' });
    const expected_pause_id = await worker.pause(runId, approval({ exclude_owner: true }));
    for (const owner_id of ['between', 'last'])
      await between.ok('PUT', `/runs/${runId}/access`, { owner_id, shared_with: [] });
    expect(
      outcome(await between.post(`/runs/${runId}/approval`, { expected_pause_id, approved: true })),
    ).toBe('403 not_an_approver');
    await worker.post(`/runs/${runId}/cancel`);
  });
});

test("a token's other names reach no run and are no approver", async () => {
  const worker = await withKey('worker');
  const runId = await worker.startRun({ owner_id: 'maya@example.com' });
  await worker.pause(runId, approval({ approvers: ['user:maya@example.com'] }));
  const namesake = await withToken({ sub: 'other', email: 'maya@example.com', scope: USER_SCOPES.join(' ') });
  expect(outcome(await namesake.get(`/runs/${runId}`))).toBe('404 run_not_found');
});
