import { randomUUID } from 'node:crypto';
import { ModulesContainer } from '@nestjs/core';
import { REQUIRED_SCOPES, TenantGuard } from '../../src/access/tenant.guard.js';
import { SCOPES } from '../../src/wire.js';
import { Api, approval, outcome, USER_SCOPES } from '../support/api.js';
import { useService } from '../support/service.js';
import { until } from '../support/until.js';

const service = useService();
const ALL_BUT_REACH = SCOPES.filter((scope) => scope !== 'runs:all');

describe('every route', () => {
  let operations;
  beforeAll(async () => {
    const { paths } = await service.root.ok('GET', '/docs-json');
    operations = Object.entries(paths).flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, operation]) => ({
        path,
        isOpen: !operation.security,
        scope: /Needs the scope `(.+?)`(\.| with)/.exec(operation.description)?.[1].split('` or `'),
        alsoNeeds: /` with `(\S+)`\.$/.exec(operation.description)?.[1],
        call(api, id) {
          const [example] = Object.values(operation.requestBody?.content['application/json'].examples ?? {});
          return api.send(method.toUpperCase(), path.replace(/{\w+}/g, id), example?.value);
        },
      })),
    );
  });

  test('is behind TenantGuard and declares who may call it', () => {
    const controllers = [...service.app.get(ModulesContainer).values()].flatMap((module) => [
      ...module.controllers.values(),
    ]);
    const routes = controllers.flatMap(({ metatype }) =>
      Object.getOwnPropertyNames(metatype.prototype)
        .map((name) => ({ name, metatype, handler: metatype.prototype[name] }))
        .filter(({ handler }) => Reflect.hasMetadata('method', handler)),
    );
    expect(routes.length).toBeGreaterThanOrEqual(operations.length);
    for (const { name, metatype, handler } of routes) {
      const declared =
        Reflect.getMetadata(REQUIRED_SCOPES, handler) ?? Reflect.getMetadata(REQUIRED_SCOPES, metatype);
      const guarded = Reflect.getMetadata('__guards__', metatype)?.includes(TenantGuard);
      expect({ name, safe: declared === 'open' || (guarded && Array.isArray(declared)) }).toEqual({
        name,
        safe: true,
      });
    }
    expect(operations.filter(({ isOpen }) => isOpen).map(({ path }) => path)).toEqual(['/health', '/ready']);
  });

  test('refuses a missing, wrong, expired or revoked credential', async () => {
    const expired = await service.root.issue({ scopes: SCOPES, expires_in_s: 1 });
    const revoked = await service.root.issue({ scopes: SCOPES });
    const runId = await revoked.startRun();
    await service.root.ok('DELETE', `/keys/${revoked.keyId}`);
    await until(async () => (await expired.get('/me')).status === 401);

    for (const api of [
      new Api(service.url),
      new Api(service.url, 'rf_wrong'),
      new Api(service.url, 'a.b.c'),
      expired,
      revoked,
    ]) {
      for (const { path, call } of operations.filter(({ isOpen }) => !isOpen)) {
        expect([path, outcome(await call(api, runId))]).toEqual([path, '401 unauthenticated']);
      }
    }
    expect(outcome(await new Api(service.url).get(`/me?access_token=${service.root.key}`))).toBe(
      '401 unauthenticated',
    );
  });

  test('refuses a credential with every scope but its own', async () => {
    const runId = await (await service.root.issue()).startRun();
    for (const { path, scope, alsoNeeds, call } of operations.filter(({ scope }) => scope)) {
      for (const needed of alsoNeeds ? [scope, [alsoNeeds]] : [scope]) {
        const api = await service.root.issue({ scopes: SCOPES.filter((other) => !needed.includes(other)) });
        expect([path, outcome(await call(api, runId))]).toEqual([path, '403 forbidden']);
      }
    }
    expect(outcome(await (await service.root.issue({ scopes: SCOPES })).get('/metrics'))).toBe(
      '403 forbidden',
    );
  });

  test("gives anyone who does not reach a run the missing run's 404, byte for byte, and leaves it out of lists", async () => {
    const owner = await service.root.issue({ tenant_id: 'walk' });
    const [runId, queued, other] = [
      await owner.startRun(),
      await owner.startRun(),
      await owner.startRun({ agent_name: 'other' }),
    ];
    await owner.pause(runId);
    await owner.approve(queued, await owner.pause(queued));
    const before = await owner.history(runId);
    const outsiders = await Promise.all([
      service.root.issue({ scopes: SCOPES, tenant_id: 'globex' }),
      service.root.issue({ scopes: SCOPES, tenant_id: 'WALK' }),
      service.root.issue({ scopes: SCOPES, tenant_id: null }),
      service.root.issue({
        scopes: ALL_BUT_REACH,
        tenant_id: 'walk',
        subject: 'colleague',
        groups: ['owner'],
      }),
      service.root.issue({
        scopes: SCOPES.filter((scope) => scope !== 'keys:issue'),
        tenant_id: 'walk',
        run_id: other,
      }),
    ]);
    for (const api of outsiders) {
      const { scopes } = await api.ok('GET', '/me');
      for (const { path, alsoNeeds, call } of operations.filter(({ path }) => path.includes('{run_id}'))) {
        const [real, missing] = [await call(api, runId), await call(api, randomUUID())];
        const refusal = alsoNeeds && !scopes.includes(alsoNeeds) ? '403 forbidden' : '404 run_not_found';
        expect([path, outcome(real), real.text]).toEqual([path, refusal, missing.text]);
      }
      for (const list of ['/runs', '/runs?tenant_id=walk', '/pending'])
        expect((await api.get(list)).text).not.toContain(runId);
      expect(outcome(await api.post('/claims', { agent_name: 'billing' }))).toBe('204');
    }
    expect(await owner.history(runId)).toEqual(before);
  });

  test('checks the credential, then the scope, then the arguments, then the run', async () => {
    const reader = await service.root.issue({ scopes: ['runs:read'] });
    const path = `/runs/${randomUUID()}/events`;
    expect(outcome(await new Api(service.url).post(path, '{'))).toBe('401 unauthenticated');
    expect(outcome(await reader.post(path, '{'))).toBe('403 forbidden');
    expect(outcome(await reader.get(`${path}?include_payloads=true&limit=0`))).toBe('403 forbidden');
    expect(outcome(await service.root.post(path, '{'))).toBe('400 invalid_argument');
    expect(outcome(await reader.get(`${path}?limit=0`))).toBe('400 invalid_argument');
    expect(outcome(await reader.get(path))).toBe('404 run_not_found');
  });
});

describe('a run', () => {
  test('is reached by its owner, its creator, those it is shared with, and runs:all', async () => {
    const issue = (request) => service.root.issue({ tenant_id: 'reach', ...request });
    const creator = await issue({ subject: 'worker' });
    const runId = await creator.startRun({
      owner_id: 'customer',
      shared_with: ['user:auditor', 'group:support'],
    });
    const others = [
      { subject: 'customer' },
      { subject: 'auditor' },
      { groups: ['sales', 'support'] },
      { scopes: ['runs:read', 'runs:all'] },
    ];
    for (const api of [creator, ...(await Promise.all(others.map(issue)))]) {
      expect(outcome(await api.get(`/runs/${runId.toUpperCase()}`))).toBe('200');
      expect((await api.get('/runs')).body.items).toHaveLength(1);
    }
    expect(
      outcome(await (await issue({ subject: 'support', groups: ['auditor'] })).get(`/runs/${runId}`)),
    ).toBe('404 run_not_found');
  });

  test('changes hands only through its owner, its creator or runs:all, and then at once', async () => {
    const [owner, guest, heir] = await Promise.all(
      ['owner', 'guest', 'heir'].map((subject) => service.root.issue({ subject, tenant_id: 'hands' })),
    );
    const runId = await owner.startRun({ shared_with: ['user:guest'] });
    await owner.pause(runId);
    const feed = await guest.feed(`/runs/${runId}/live`);
    expect(outcome(await guest.put(`/runs/${runId}/access`, { owner_id: 'guest', shared_with: [] }))).toBe(
      '403 forbidden',
    );
    expect(outcome(await heir.get(`/runs/${runId}`))).toBe('404 run_not_found');

    expect(
      (await owner.put(`/runs/${runId}/access`, { owner_id: 'heir', shared_with: [] })).body,
    ).toMatchObject({ owner_id: 'heir', shared_with: [] });
    expect(outcome(await guest.get(`/runs/${runId}`))).toBe('404 run_not_found');
    expect((await guest.get('/pending')).body.items).toEqual([]);
    expect((await heir.get('/pending')).body.items).toHaveLength(1);
    await feed.done;
    expect(feed.end.reason).toBe('access_ended');
  });
});

describe('a key', () => {
  const issuer = (request) =>
    service.root.issue({ scopes: [...USER_SCOPES, 'keys:issue'], groups: ['support'], ...request });

  test('shows its secret once, is stored hashed, and says what it stands for', async () => {
    const api = await service.root.issue({ groups: ['support'] });
    expect(await api.ok('GET', '/me')).toEqual({
      name: null,
      subject: 'owner',
      groups: ['support'],
      scopes: USER_SCOPES,
      tenant_id: 'acme',
      all_tenants: false,
      key_id: api.keyId,
      run_id: null,
      expires_at: null,
    });
    expect(JSON.stringify(await service.sql('SELECT * FROM runfeed.keys'))).not.toContain(api.key.slice(3));
    expect((await service.root.get('/keys?limit=1000')).text).not.toContain(api.key);
  });

  test('never exceeds its issuer', async () => {
    const backend = await issuer({ expires_in_s: 600 });
    const ask = async (request) =>
      outcome(await backend.post('/keys', { subject: 'owner', scopes: ['runs:read'], ...request }));
    const excesses = [
      { tenant_id: 'globex' },
      { tenant_id: null },
      { all_tenants: true, scopes: ['runs:all'] },
      { scopes: ['runs:payloads'] },
      { scopes: ['keys:issue'] },
      { subject: 'other' },
      { groups: ['finance'] },
      { expires_in_s: 601 },
    ];
    for (const request of excesses) expect([request, await ask(request)]).toEqual([request, '403 forbidden']);
    expect(await ask({ run_id: await service.root.startRun({ tenant_id: 'acme' }) })).toBe(
      '404 run_not_found',
    );
    expect(await ask({ groups: ['support'], expires_in_s: 60 })).toBe('201');
    expect(await backend.ok('POST', '/keys', { subject: 'owner', scopes: ['runs:read'] })).toMatchObject({
      tenant_id: 'acme',
      expires_at: (await backend.ok('GET', '/me')).expires_at,
    });
  });

  test('names exactly one tenant scope', async () => {
    for (const request of [
      {},
      { tenant_id: '' },
      { tenant_id: 'a', all_tenants: true },
      { all_tenants: false },
      { all_tenants: true, scopes: ['runs:read'] },
    ]) {
      expect(
        outcome(await service.root.post('/keys', { subject: 's', scopes: ['runs:all'], ...request })),
      ).toBe('400 invalid_argument');
    }
  });

  test('with run_id reaches that run alone and creates nothing', async () => {
    const backend = await issuer();
    const [mine, other] = [await backend.startRun(), await backend.startRun()];
    const browser = await backend.issue({ run_id: mine });
    await backend.pause(other, approval());
    expect((await browser.get('/runs')).body.items.map((run) => run.run_id)).toEqual([mine]);
    expect((await browser.get('/pending')).body.items).toEqual([]);
    expect(outcome(await browser.post('/runs', { agent_name: 'a' }))).toBe('403 forbidden');
  });

  test('dies with the key that issued it, and so do its feeds and waiting claims', async () => {
    const backend = await issuer();
    const child = await backend.issue();
    const runId = await child.startRun();
    await child.pause(runId);
    const feeds = [await child.feed(`/runs/${runId}/live`), await child.feed('/live')];
    const claim = child.post(`/runs/${runId}/claim`, { wait_s: 30 });
    await until(() => service.root.metric('runfeed_waiting_claims'));

    await service.root.ok('DELETE', `/keys/${backend.keyId}`);
    expect(outcome(await child.get('/me'))).toBe('401 unauthenticated');
    expect(outcome(await claim)).toBe('401 unauthenticated');
    await Promise.all(feeds.map((feed) => feed.done));
    expect(feeds.map((feed) => feed.end.reason)).toEqual(['access_ended', 'access_ended']);
  });

  test('is listed and revoked by its issuer, or with runs:all inside the tenant', async () => {
    const [first, second] = [
      await issuer({ tenant_id: 'keys' }),
      await issuer({ tenant_id: 'keys', subject: 'second' }),
    ];
    const admin = await issuer({ tenant_id: 'keys', subject: 'admin', scopes: SCOPES });
    const foreign = await issuer({ tenant_id: 'globex', scopes: SCOPES });
    const child = await first.issue({ tenant_id: 'keys' });
    const listed = async (api, query = '') =>
      (await api.ok('GET', `/keys${query}`)).items.map((key) => key.key_id);

    expect(await listed(first)).toEqual([child.keyId]);
    expect(await listed(second)).toEqual([]);
    const { next_cursor } = await admin.ok('GET', '/keys?limit=3');
    expect([await listed(admin, '?limit=3'), await listed(admin, `?cursor=${next_cursor}`)]).toEqual([
      [child.keyId, admin.keyId, second.keyId],
      [first.keyId],
    ]);
    for (const api of [second, foreign])
      expect(outcome(await api.delete(`/keys/${child.keyId}`))).toBe('404 not_found');
    expect(outcome(await admin.delete(`/keys/${child.keyId}`))).toBe('204');
    expect(outcome(await admin.delete(`/keys/${child.keyId}`))).toBe('404 not_found');
  });
});
