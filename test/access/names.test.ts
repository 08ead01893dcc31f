import { approval, outcome, USER_SCOPES } from '../support/api.js';
import { useService } from '../support/service.js';

const service = useService();
const nameOf = async (api) => (await api.ok('GET', '/me')).name;

describe("a key's display name", () => {
  test('is in /me and in the list of keys, and is not handed on to the keys that it issues', async () => {
    const name = 'Žofia <b>"O\'Neil"</b> 🙂';
    const issuer = await service.root.issue({ name: ` ${name} `, scopes: [...USER_SCOPES, 'keys:issue'] });
    expect(await nameOf(issuer)).toBe(name);
    expect((await service.root.ok('GET', '/keys')).items[0]).toMatchObject({ key_id: issuer.keyId, name });
    for (const request of [{}, { name: null }]) expect(await nameOf(await issuer.issue(request))).toBeNull();
  });

  test.each(['', ' \t', 'a\0b', 'x'.repeat(256), 7])('is refused as bad input %#', async (name) => {
    const request = { subject: 'maya', name, tenant_id: 'acme', scopes: ['runs:read'] };
    expect((await service.root.post('/keys', request)).body).toMatchObject({
      status: 400,
      detail: expect.stringMatching(/^name must/),
    });
  });

  test('reaches no run, makes nobody an approver and bars nobody', async () => {
    const owner = await service.root.issue();
    const runId = await owner.startRun({ shared_with: ['user:bob'] });
    const pauseId = await owner.pause(runId, approval({ approvers: ['user:cfo'], exclude_owner: true }));
    const decide = async (subject, name) =>
      outcome(
        await (
          await service.root.issue({ subject, name })
        ).post(`/runs/${runId}/approval`, { expected_pause_id: pauseId, approved: true }),
      );
    expect(await decide('eve', 'owner')).toBe('404 run_not_found');
    expect(await decide('bob', 'cfo')).toBe('403 not_an_approver');
    expect(await decide('cfo', 'owner')).toBe('200');
  });
});
