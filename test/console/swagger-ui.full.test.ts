import { button, sees, useBrowser } from '../support/browser.js';
import { useCleanup } from '../support/cleanup.js';
import { useSpawnedService } from '../support/console-service.js';
import { operationsOf } from '../support/openapi.js';
import { startBalancer } from '../support/proxies.js';

const keep = useCleanup(afterAll);
const service = useSpawnedService();
const newTab = useBrowser();

/** Authorizes with the root key. `execute` sends an operation's example, and gives the part that shows the answer. */
async function openDocs(address) {
  const page = await newTab();
  await page.goto(address);
  await button(page, 'Authorize').click();
  await page.locator('.modal-ux input').fill(service.root.key);
  await button(page, 'Apply credentials').click();
  await button(page, 'Close').click();

  async function open(id) {
    const operation = page.locator(`.opblock[id$="-${id}"]`);
    const summary = operation.locator('.opblock-summary-control');
    if ((await summary.getAttribute('aria-expanded')) !== 'true') await summary.click();
    await button(operation, 'Execute').waitFor();
    return operation;
  }

  async function execute(id, { runId, body } = {}) {
    const operation = await open(id);
    if (runId) await operation.getByPlaceholder('run_id').fill(runId);
    if (body) await operation.locator('textarea').fill(body);
    await button(operation, 'Execute').click();
    return operation.locator('.live-responses-table');
  }
  return { page, open, execute };
}

const textOf = (answer) => answer.locator('.highlight-code code').textContent();

describe('Swagger UI', () => {
  it('lets a newcomer authorize, start a run from its example, and follow it without spinning', async () => {
    const { execute } = await openDocs(`${service.url}/docs`);
    const started = await execute('createRun');
    await sees(started, '201');
    const feed = await execute('followRun', { runId: JSON.parse(await textOf(started)).run_id });
    await sees(feed, 'run.started');
    await sees(feed, 'max_duration');
  });

  it('takes one run after another from start to finish with nothing typed', async () => {
    const { execute } = await openDocs(`${service.url}/docs`);
    let runId = 'no run yet';
    for (let round = 0; round < 2; round++) {
      const started = (await execute('createRun')).filter({ hasNotText: runId });
      runId = JSON.parse(await textOf(started)).run_id;
      await sees(await execute('pauseRun'), runId);
      await sees(await execute('submitApproval'), runId);
      await sees(await execute('claimRun'), runId);
      await sees(await execute('finishRun'), runId);
      expect(await service.root.ok('GET', `/runs/${runId}`)).toMatchObject({ status: 'success' });
    }
  }, 60_000);

  it('fills in no id of a pause that was only read', async () => {
    const runId = await service.root.startRun({ tenant_id: 'acme' });
    const pause = { kind: 'approval', tool_calls: [{ id: 'c1', name: 'pay', params: {} }] };
    const { pause_id } = await service.root.ok('POST', `/runs/${runId}/pauses`, pause);
    const { open, execute } = await openDocs(`${service.url}/docs`);
    await sees(await execute('getPending', { runId }), pause_id);
    const approval = await open('submitApproval');
    expect(await approval.locator('textarea').inputValue()).not.toContain(pause_id);
  });

  it("lists a route's refusals without a sample of each", async () => {
    const { open } = await openDocs(`${service.url}/docs`);
    const refusal = (await open('submitApproval')).locator('.response[data-code="409"]');
    await sees(refusal, 'pause_mismatch');
    expect(await refusal.locator('.highlight-code').count()).toBe(0);
  });

  it('sends and shows every number exactly', async () => {
    const params = '{"account": 1234567890123456789, "rate": 0.12345678901234567890123, "huge": 1e400}';
    const runId = await service.root.startRun({ tenant_id: 'acme' });
    const { execute } = await openDocs(`${service.url}/docs`);
    const body = `{"kind": "approval", "tool_calls": [{"id": "c1", "name": "pay", "params": ${params}}]}`;
    await sees(await execute('pauseRun', { runId, body }), '201');
    const shown = await textOf(await execute('getPending', { runId }));
    expect(shown.replace(/\s/g, '')).toContain(params.replace(/\s/g, ''));
  });

  it('sends nothing outside a path prefix', async () => {
    const { url } = await keep(startBalancer(service.instances));
    const { page, execute } = await openDocs(`${url}/docs/`);
    const sent = page.waitForRequest((request) => 'authorization' in request.headers());
    const answer = await execute('getMe');
    expect((await sent).url()).toBe(`${url}/me`);
    await sees(answer, 'runfeed:root');
    await sees(page.locator('.curl-command'), `${url}/me`);
  });

  it("has no example that is a 400 with an all-tenant key, such as the demo's", async () => {
    const scopes = ['runs:all', 'runs:read', 'runs:write', 'runs:respond', 'runs:approve', 'runs:payloads'];
    const demo = await service.root.issue({ all_tenants: true, scopes });
    const refused = [];
    for (const { method, path, parameters, body } of operationsOf(await demo.ok('GET', '/docs-json'))) {
      const example = (_, name) => parameters.find((parameter) => parameter.name === name).schema.example;
      for (const [name, { value }] of Object.entries(body?.examples ?? {})) {
        const { text } = await demo.send(method, path.replace(/{(\w+)}/g, example), value);
        // A bulk route puts an entry's problem inside a 200.
        if (text.includes('"status":400')) refused.push([path, name, text]);
      }
    }
    expect(refused).toEqual([]);
  });
});
