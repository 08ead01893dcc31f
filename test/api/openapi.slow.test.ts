import { randomUUID } from 'node:crypto';
import * as fc from 'fast-check';
import { stringifyJson } from '../../src/domain/json.js';
import { UNSCOPED } from '../../src/domain/tenant-scope.js';
import { RUN_STATUSES, SCOPES, TERMINAL_STATUSES } from '../../src/wire.js';
import { RunStore } from '../../src/index.js';
import { Api } from '../support/api.js';
import { fingerprint } from '../support/fingerprint.js';
import { mismatch, operationsOf, spoiled, undocumented, valuesOf } from '../support/openapi.js';
import { useService } from '../support/service.js';
import { createWebhook, LOOPBACK, startReceiver } from '../webhooks/receiver.js';

/** For a longer search: OPENAPI_SEED=7 OPENAPI_REQUESTS=100 npm run test:full -- openapi */
const SEED = Number(process.env.OPENAPI_SEED ?? 1);
const REQUESTS = Number(process.env.OPENAPI_REQUESTS ?? 2);

const KINDS = {
  waiting_approval: 'approval',
  waiting_human_input: 'input',
  waiting_client_tool: 'client_tool',
  paused: 'paused',
  queued: 'paused',
};
const WORKER = { actor: { subject: 'worker' } };

const service = useService(LOOPBACK);
let operations, store, receiver;
afterAll(() => receiver.stop());
beforeAll(async () => {
  receiver = await startReceiver();
  operations = operationsOf(await service.root.ok('GET', '/docs-json'));
  store = service.app.get(RunStore);
});

/** A run in that status. Its pause is the document's own example of that kind. */
async function runIn(status, name = KINDS[status]) {
  const { run_id } = (await store.createRun('acme', { agent_name: 'billing' }, WORKER)).run;
  const example = operations.find(({ operationId }) => operationId === 'pauseRun').body.examples[name];
  const pause_id = example && (await store.pause('acme', run_id, example.value, WORKER)).pause_id;
  if (status === 'queued') await store.resume('acme', run_id, { expected_pause_id: pause_id }, WORKER);
  if (TERMINAL_STATUSES.includes(status)) await store.finish('acme', run_id, { status }, WORKER);
  return { run_id, pause_id };
}

/** `values` holds the parameters by name. */
function call(api, { method, path, parameters }, values, body) {
  const texts = (place) =>
    parameters
      .filter((parameter) => parameter.in === place && values[parameter.name] !== undefined)
      .flatMap(({ name }) =>
        [values[name]]
          .flat()
          .map((value) => [name, typeof value === 'string' ? value : stringifyJson(value)]),
      );
  // Only what can be sent at all: a path segment that stays one, and a header of visible ASCII.
  const inPath = (text) => encodeURIComponent(text.toWellFormed()).replace(/^\.*$/, '-');
  const filled = path.replace(/{(\w+)}/g, (_, name) => inPath(new Map(texts('path')).get(name) ?? ''));
  const headers = Object.fromEntries(
    texts('header').map(([name, text]) => [name, text.replace(/[^ -~]/g, '?')]),
  );
  return api.send(method, `${filled}?${new URLSearchParams(texts('query'))}`, body, headers);
}

const exampleValues = ({ parameters }) =>
  Object.fromEntries(parameters.map(({ name, schema }) => [name, schema.example]));
const bodyExamples = ({ body }) =>
  body ? Object.values(body.examples).map(({ value }) => value) : [undefined];

const withPause = (example, expected_pause_id) =>
  example?.expected_pause_id ? { ...example, expected_pause_id } : example;

/** No webhook is ever made for a URL but that of the test's own receiver. */
const withReceiver = (body) => (URL.canParse(body?.url) ? { ...body, url: receiver.url } : body);

/** One that has made an attempt. */
async function webhookOf(api) {
  const webhook = await createWebhook(api, receiver, { agent_name: 'watched' });
  await api.startRun({ agent_name: 'watched' });
  const [{ delivery_id }] = await webhook.logged(1);
  return { webhook_id: webhook.webhook_id, delivery_id };
}

describe('the examples in the document', () => {
  test('are answered within seconds as they stand, on feeds too', async () => {
    const { run_id } = await runIn('running');
    const follow = operations.find(({ operationId }) => operationId === 'followRun');
    // A webhook needs a real URL, as other calls need real ids.
    const calls = operations
      .filter(({ operationId }) => operationId !== 'createWebhook')
      .map((operation) => [operation, exampleValues(operation)]);
    const startedAt = performance.now();
    await Promise.all(
      [...calls, [follow, { ...exampleValues(follow), run_id }]].map(async ([operation, values]) => {
        const response = await call(service.root, operation, values, bodyExamples(operation)[0]);
        const namesNothing = operation.path.includes('{') && values.run_id !== run_id;
        expect(`${operation.operationId} ${undocumented(operation, response) ?? response.status}`).toMatch(
          namesNothing ? / 404$/ : / 20\d$/,
        );
      }),
    );
    expect(performance.now() - startedAt).toBeLessThan(20_000);
  });

  test('all succeed once real ids are put in', async () => {
    const NEEDS = {
      submitApproval: 'waiting_approval',
      setApprovers: 'waiting_approval',
      submitInput: 'waiting_human_input',
      submitToolResults: 'waiting_client_tool',
      resumeRun: 'paused',
      claimRun: 'queued',
      claimNext: 'queued',
      askAgain: 'waiting_approval',
      followRun: 'success',
    };
    const inTenant = await service.root.issue({ scopes: SCOPES });
    for (const operation of operations.filter(({ path }) => path !== '/live')) {
      for (const example of bodyExamples(operation)) {
        const name = example?.value && 'input with a schema';
        const { run_id, pause_id } = await runIn(NEEDS[operation.operationId] ?? 'running', name);
        if (operation.operationId === 'askAgain') {
          await service.root.approve(run_id, pause_id);
          await service.root.claim(run_id);
        }
        const key_id = operation.path.includes('{key_id}') && (await service.root.issue()).keyId;
        const webhook = operation.path.includes('{webhook_id}') && (await webhookOf(inTenant));
        const body = withReceiver(withPause(example, pause_id));
        const api = example && !example.tenant_id ? inTenant : service.root;
        const response = await call(
          api,
          operation,
          { ...exampleValues(operation), run_id, key_id, ...webhook },
          body,
        );
        const faults = [
          response.body?.detail,
          undocumented(operation, response),
          example && mismatch(operation.body.schema, example),
        ];
        expect([operation.operationId, example, ...faults.filter(Boolean)]).toEqual([
          operation.operationId,
          example,
        ]);
      }
    }
  });
});

describe(`requests generated from the document with seed ${SEED}`, () => {
  let callers;
  beforeAll(async () => {
    const [member, reader, foreigner] = [
      await service.root.issue({ scopes: SCOPES }),
      await service.root.issue({ subject: 'worker', scopes: ['runs:read'] }),
      await service.root.issue({ scopes: SCOPES, tenant_id: 'globex' }),
    ];
    callers = [
      ...Array(8).fill(member),
      ...Array(4).fill(service.root),
      reader,
      foreigner,
      new Api(service.url),
    ];
  });

  /** A schema cannot say which fields go together, so most bodies are an example with one generated field. */
  function bodiesOf(body, known) {
    const generated = valuesOf(body.schema, known);
    const examples = bodyExamples({ body }).map((example) => withPause(example, known.expected_pause_id[0]));
    const varied = fc
      .tuple(fc.constantFrom(...examples), generated, fc.nat())
      .map(([example, values, pick]) => {
        const given = Object.entries(values).filter(([, value]) => value !== undefined);
        return { ...example, ...Object.fromEntries(given.splice(pick % given.length, 1)) };
      });
    return fc.oneof(generated, varied, varied);
  }

  function requestsOf({ parameters, body }, { run_id, pause_id = run_id }, valid) {
    const known = {
      run_id: [run_id],
      parent_run_id: [run_id],
      expected_pause_id: [pause_id],
      call_id: ['call-1'],
      agent_name: ['billing'],
      tenant_id: ['acme'],
      url: [receiver.url],
      cursor: [undefined, `1_${run_id}`],
      'Last-Event-ID': [undefined],
    };
    const properties = Object.fromEntries(parameters.map(({ name, schema }) => [name, schema]));
    const required = parameters.filter((parameter) => parameter.required).map(({ name }) => name);
    const requests = fc.record({
      caller: fc.nat(callers.length - 1),
      values: valuesOf({ type: 'object', properties, required }, known),
      body: body ? bodiesOf(body, known) : fc.constant(undefined),
    });
    if (valid) return requests;
    return requests.chain((request) =>
      fc
        .constantFrom(...(body ? ['body', 'body', 'body', 'values'] : ['values']))
        .chain((part) => spoiled(request[part]).map((value) => ({ ...request, [part]: value }))),
    );
  }

  /** A feed or a wait that would be granted is cut short. */
  function withoutWaiting({ caller, values, body }) {
    const durationS = Number(stringifyJson(values?.max_duration_s ?? 0).replace(/["[\]]/g, ''));
    const brief = (part) => {
      const waitS = Number(stringifyJson(part?.wait_s ?? 0).replace(part === body ? '' : /["[\]]/g, ''));
      return waitS > 0 && waitS <= 60 ? { ...part, wait_s: 0.01 } : part;
    };
    return {
      caller,
      values: brief(durationS <= 900 ? { ...values, max_duration_s: 0.1 } : values),
      body: stringifyJson(withReceiver(brief(body))),
    };
  }

  /** These accept a request with entries that misfit, and must then give each of those a problem. With each, an entry that fits. */
  const LISTS = {
    '/appends': ['appends', { run_id: randomUUID(), claim_id: randomUUID() }],
    '/bulk/starts': ['starts', { agent_name: 'billing' }],
    '/bulk/finishes': ['finishes', { run_id: randomUUID(), claim_id: randomUUID(), status: 'success' }],
  };

  function acceptedMisfit({ path, body: { schema } }, body, response) {
    if (!(path in LISTS)) return mismatch(schema, body);
    const [[list, fitting], { results }] = [LISTS[path], response.body];
    if (results.length !== body[list].length) return 'an entry has no result';
    const entries = body[list].map((entry, at) =>
      [400, 413].includes(results[at].problem?.status) ? fitting : entry,
    );
    return mismatch(schema, { ...body, [list]: entries });
  }

  /** Nothing is left that could expire or be purged, so that any later change is a request's doing. */
  async function startOver(status) {
    await service.sql('DELETE FROM runfeed.webhooks');
    await store.eraseRuns(UNSCOPED);
    await service.sql(
      'DELETE FROM runfeed.keys WHERE expires_at IS NOT NULL OR run_id IS NOT NULL OR revoked',
    );
    return { ...(await runIn(status)), tables: await fingerprint({ query: service.sql }) };
  }

  async function writtenSince(before) {
    const now = await fingerprint({ query: service.sql });
    const changed = Object.keys(now).filter((table) => now[table] !== before[table]);
    return changed.length > 0 && `it wrote to ${changed.join(', ')}`;
  }

  test.each(RUN_STATUSES.map((status, at) => [status, at]))(
    'get a documented answer, and write nothing if refused, with a run in %s',
    async (status, statusAt) => {
      const faults = [];
      let run = await startOver(status);
      for (const [operationAt, operation] of operations.entries()) {
        for (let at = 0; at < REQUESTS; at++) {
          const seed = ((SEED * 10 + statusAt) * 50 + operationAt) * 1_000 + at;
          const [generated] = await fc.sample(requestsOf(operation, run, at % 2 === 0), {
            seed,
            numRuns: 1,
            unbiased: true,
          });
          const { caller, values, body } = withoutWaiting(generated);
          const response = await call(callers[caller], operation, values, body);
          const isWrite = operation.method !== 'GET' && response.status < 300;
          const fault =
            (response.status >= 500 && 'it failed') ||
            undocumented(operation, response) ||
            (isWrite
              ? body && acceptedMisfit(operation, JSON.parse(body), response)
              : await writtenSince(run.tables));
          if (fault)
            faults.push({
              fault,
              operation: operation.operationId,
              values,
              body,
              answer: `${response.status} ${response.text}`,
            });
          if (isWrite || fault) run = await startOver(status);
        }
      }
      expect(faults).toEqual([]);
    },
    REQUESTS * 30_000,
  );
});
