import { jest } from '@jest/globals';
import { DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import { RunfeedModule, stringifyJson } from 'runfeed';
import { delta, outcome } from '../support/api.js';
import { until } from '../support/until.js';
import { MISSING_ID, moduleOf, startHost, WORKER } from './host.js';
import { as, host, startIn } from './hooked-host.js';
import { seen, WRAPPERS } from './own-controller.js';

describe('the built-in routes', () => {
  test("drive a whole run under the host's prefix, unchanged by its interceptor, pipe and filter", async () => {
    const user = as('plain');
    const id = await user.startRun();
    const feed = await user.feed(`/runs/${id}/live`);
    await user.append(id, delta('a'));
    expect(await user.ok('GET', `/runs/${id}/pending`)).toBeNull();
    await user.approve(id, await user.pause(id));
    expect((await user.claim(id)).pause.outcome).toBe('approved');
    expect(await user.ok('POST', `/runs/${id}/heartbeat`)).toEqual({ cancel_requested: false });
    await user.finish(id);
    await feed.done;
    expect(feed.events).toEqual(expect.arrayContaining([expect.objectContaining({ data: delta('a').data })]));
    expect(feed.end).toEqual({ reason: 'terminal', cursor: 5 });
    expect(outcome(await user.post(`/runs/${id}/finish`, { status: 'success' }))).toBe('409 run_finished');
    expect((await fetch(`${host.url}/runs`)).status).toBe(404);
  });

  test('keep text and keys that a pipe of the host would change', async () => {
    const data = '{"text":"  padded  ","__proto__":{"a":1},"id":9007199254740993}';
    const id = await as('plain').startRun({ agent_name: ' spaced ' });
    await as('plain').ok('POST', `/runs/${id}/events`, `{"events":[{"event_type":"note","data":${data}}]}`);
    expect(stringifyJson((await host.store.getEvents('acme', id)).items[1].data)).toBe(data);
    expect((await as('plain').ok('GET', '/runs?agent_name=%20spaced%20')).items).toHaveLength(1);
  });

  test("are in the host's OpenAPI document, with names that cannot clash with its own", () => {
    const { paths, components } = SwaggerModule.createDocument(host.app, new DocumentBuilder().build());
    expect(paths['/api/runs/{run_id}'].get.responses[200].content['application/json'].schema).toEqual({
      $ref: '#/components/schemas/RunfeedRun',
    });
    expect(Object.keys(components.schemas).filter((name) => !name.startsWith('Runfeed'))).toEqual([]);
  });

  test("stand behind the host's global guard", async () => {
    const response = await as('plain').get('/me', { 'x-banned': 'yes' });
    expect([response.status, response.body]).toEqual([403, { caughtByHost: true }]);
  });

  test("leave the service's own paths to the host", async () => {
    for (const path of ['/health', '/ready', '/metrics', '/docs', '/console'])
      expect((await as('plain').get(path)).body).toEqual({ caughtByHost: true });
  });

  test("allow the listed origins, on none of the host's routes", async () => {
    const allowed = async (path, body) =>
      (
        await as('plain').send(body ? 'POST' : 'GET', path, body, { origin: 'https://app.example' })
      ).headers.get('access-control-allow-origin');
    expect(await allowed('/runs')).toBe('https://app.example');
    expect(await allowed('/runs', '{"broken')).toBe('https://app.example');
    expect(await allowed('/own/me')).toBeNull();
  });

  test('check the credential before the body', async () => {
    expect(outcome(await as('nobody').post('/runs', '{"broken'))).toBe('401 unauthenticated');
    expect(outcome(await as('plain').post('/runs', '{"broken'))).toBe('400 invalid_argument');
  });
});

describe('runfeedBody', () => {
  const large = `{"id":9007199254740993,"text":"${'x'.repeat(200_000)}"}`;
  const input = async (id) => (await host.store.getEvents('acme', id)).items[0].data.input;

  test("keeps long numbers and takes large bodies, on built-in routes and the host's", async () => {
    const builtIn = await as('plain').ok('POST', '/runs', `{"agent_name":"billing","input":${large}}`);
    const own = await as('plain').ok('POST', '/own/runs', large);
    for (const id of [builtIn.run_id, own.result])
      expect(String((await input(id)).id)).toBe('9007199254740993');
  });

  test("refuses a malformed body on the host's route", async () => {
    expect(outcome(await as('plain').post('/own/runs', '{"broken'))).toBe('400 invalid_argument');
  });

  test.each(['/runs', '/own/runs', '/own/runs/notes'])(
    'leaves a malformed body to %s readable as undefined, and lets it reach no handler',
    async (path) => {
      Object.assign(seen, { logged: [], handled: [] });
      const broken = await as('plain').post(path, '{"broken');
      expect([outcome(broken), broken.body.detail]).toEqual([
        '400 invalid_argument',
        expect.stringContaining('not valid JSON'),
      ]);
      expect(outcome(await as('plain').post(path, '{}', { 'content-type': 'text/plain' }))).toBe(
        '415 unsupported_media_type',
      );
      await until(() => seen.logged.length === 2);
      expect(seen).toEqual({ logged: [undefined, undefined], handled: [] });
    },
  );

  test("leaves the host's parser on other paths", async () => {
    const form = await as('plain').post('/own/echo', 'a=1', {
      'content-type': 'application/x-www-form-urlencoded',
    });
    expect(form.body).toEqual({ result: { a: '1' } });
    expect((await as('plain').post('/own/echo', large)).body).toEqual({ caughtByHost: true });
  });
});

describe('a Following whose items$ was piped', () => {
  test.each(Object.keys(WRAPPERS))(
    'is refused by name and frees its slot, when it is %s',
    async (wrapper) => {
      const feed = await as('plain').feed(`/own/wrapped/${wrapper}/${await startIn('north')}`);
      expect(feed.status).toBe(500);
      await feed.done;
      expect(feed.text).toContain('openLiveResponse takes a Following as follow');
      expect(host.errors.at(-1)).toContain('openLiveResponse');
      expect(await host.gauge('followers')).toBe(0);
    },
  );

  test('still answers 204 for a drained run', async () => {
    const id = await startIn('north');
    await host.store.finish('acme', id, { status: 'success' }, WORKER);
    expect(outcome(await as('plain').get(`/own/wrapped/spread/${id}`, { 'last-event-id': '1' }))).toBe('204');
  });
});

test('in production the module needs its database chosen', async () => {
  const environment = jest.replaceProperty(process, 'env', { ...process.env, NODE_ENV: 'production' });
  const module = moduleOf({ imports: [RunfeedModule.forRoot({ databaseUrl: undefined })] });
  await expect(startHost({}, module).finally(() => environment.restore())).rejects.toThrow(
    /databaseUrl.*dataDir/,
  );
});

describe("the guards on a host's route", () => {
  test('keep it closed until it declares who may call', async () => {
    expect(outcome(await as('plain').get('/own/undeclared'))).toBe('403 forbidden');
    expect(outcome(await as('nobody').post('/own/echo', {}))).toBe('201');
    expect(outcome(await as('nobody').get('/own/me'))).toBe('401 unauthenticated');
    expect(await as('plain').ok('GET', '/own/me')).toEqual({ result: 'plain' });
    expect(outcome(await as('plain').get('/own/erasers'))).toBe('403 forbidden');
  });

  test('let through only a caller who reaches the run', async () => {
    const id = await startIn('north');
    expect(await as('north').ok('GET', `/own/runs/${id}`)).toEqual({ result: 'worker' });
    const missing = await as('north').get(`/own/runs/${MISSING_ID}`);
    expect(outcome(missing)).toBe('404 run_not_found');
    for (const user of ['south', 'foreigner'])
      expect((await as(user).get(`/own/runs/${id}`)).text).toBe(missing.text);
    expect(outcome(await as('north').get('/own/runs/seven'))).toBe('400 invalid_argument');
    expect(outcome(await as('north').get(`/own/runs/${id}?include_payloads=true`))).toBe('403 forbidden');
  });

  test('fail closed where ownership is checked with nobody signed in', async () => {
    expect((await as('north').get(`/own/open-runs/${await startIn('north')}`)).status).toBe(500);
  });
});
