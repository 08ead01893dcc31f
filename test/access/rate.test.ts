import { jest } from '@jest/globals';
import { TenantRates } from '../../src/access/tenant-rates.js';
import { AccessRecheck } from '../../src/access/access-recheck.js';
import { TokenBuckets } from '../../src/concurrency/token-buckets.js';
import { outcome } from '../support/api.js';
import { useService } from '../support/service.js';
import { range, until } from '../support/until.js';

describe('token buckets', () => {
  const taken = (buckets, now) => range(100).filter(() => buckets.take('acme', now)).length;

  test("give a second's requests at once, and then fill at the rate", () => {
    const buckets = new TokenBuckets(10);
    expect([0, 0, 500, 900, 1_100, 1_500, 60_000].map((now) => taken(buckets, now))).toEqual([
      10, 0, 5, 4, 2, 4, 10,
    ]);
  });

  test('remember only the tenants of the last two seconds', () => {
    const buckets = new TokenBuckets(10);
    for (const now of range(20_000)) buckets.take(`tenant-${now}`, now);
    expect(buckets.recent.size + buckets.older.size).toBeLessThanOrEqual(2_000);
  });
});

describe("a tenant's rate", () => {
  const service = useService({ tenantRequestsPerS: 3 });
  afterEach(() => jest.restoreAllMocks());

  test('refuses what is past it, and leaves heartbeats, other tenants and all-tenant keys alone', async () => {
    const { take } = TokenBuckets.prototype;
    let now = performance.now();
    jest.spyOn(TokenBuckets.prototype, 'take').mockImplementation(function (tenant) {
      return take.call(this, tenant, now);
    });
    const [first, second] = [await service.root.issue(), await service.root.issue()];
    const neighbour = await service.root.issue({ tenant_id: 'globex' });
    const { run_id, claim_id } = await first.ok('POST', '/runs', { agent_name: 'billing' });
    for (const api of [first, second]) await api.ok('GET', '/me');

    const refused = await second.post('/runs', { agent_name: 'billing' });
    expect([outcome(refused), refused.headers.get('retry-after')]).toEqual(['429 rate_limited', '1']);
    expect(outcome(await first.get('/live'))).toBe('429 rate_limited');
    expect((await service.root.ok('GET', '/runs')).items).toHaveLength(1);
    await neighbour.ok('GET', '/me');

    const beat = () => first.post('/appends', { appends: [{ run_id, claim_id }] });
    const beats = [await first.post(`/runs/${run_id}/heartbeat`), await beat(), await beat(), await beat()];
    expect(beats.map(outcome)).toEqual(['200', '200', '200', '429 rate_limited']);

    now += 1_000;
    await first.ok('GET', '/me');
  });

  test('counts an open feed once', async () => {
    const api = await service.root.issue({ tenant_id: 'initech' });
    const admit = jest.spyOn(service.app.get(TenantRates), 'admit');
    const recheck = jest.spyOn(service.app.get(AccessRecheck), 'check');
    const feed = await api.feed('/live');
    await until(() => recheck.mock.results.length > 0);
    await recheck.mock.results[0].value;
    feed.close();
    expect(admit).toHaveBeenCalledTimes(1);
  });
});
