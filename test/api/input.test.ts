import { request } from 'node:http';
import * as fc from 'fast-check';
import { ExactNumber, parseJson, stringifyJson } from '../../src/domain/json.js';
import { approval, delta, outcome } from '../support/api.js';
import { useService } from '../support/service.js';
import { range } from '../support/until.js';

const MIB = 1024 * 1024;
const service = useService();
let root, runId;
beforeEach(async () => {
  root = service.root;
  runId = await root.startRun({ tenant_id: 'acme' });
});

const appendData = (json, type = 'note') =>
  root.post(`/runs/${runId}/events`, `{"events":[{"event_type":"${type}","data":${json}}]}`);
const nested = (depth) => `${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}`;
const expectNothingWritten = async () => expect(await root.history(runId)).toHaveLength(1);

describe('free-form JSON', () => {
  test.each([
    String.raw`{"text":"a\u0000b","\u0000":1}`,
    String.raw`{"high":"\ud83d","low":"\ude00"}`,
    String.raw`{"text":"\n\nid: 99\ndata: x\r\n\t\u001e\\\"😀"}`,
    '{"id":9007199254740993,"long":1234567890123456789,"negative":-9223372036854775808}',
    '{"decimal":0.1000000000000000055511151231257827,"huge":1e400,"tiny":1e-400,"round":1000000000000000000000,"zero":-0}',
    '{"__proto__":{"admin":true},"constructor":{"prototype":{"__proto__":9007199254740993}},"toJSON":1}',
    nested(64),
  ])('comes back as it was sent: %.60s', async (json) => {
    const id = (await root.post('/runs', `{"agent_name":"a","tenant_id":"acme","input":${json}}`)).body
      .run_id;
    await root.ok('POST', `/runs/${id}/events`, `{"events":[{"event_type":"note","data":${json}}]}`);
    const { pause_id } = await root.ok(
      'POST',
      `/runs/${id}/pauses`,
      `{"kind":"approval","checkpoint":${json},"tool_calls":[{"id":"c","name":"n","editable":true,"params":${json}}]}`,
      { 'idempotency-key': 'k' },
    );
    expect((await root.get(`/runs/${id}/pending`)).text).toContain(`"params":${json}`);
    await root.ok(
      'POST',
      `/runs/${id}/approval`,
      `{"expected_pause_id":"${pause_id}","decisions":[{"call_id":"c","approved":true,"params":${json}}]}`,
    );
    const claim = await root.post(`/runs/${id}/claim`);
    for (const field of ['checkpoint', 'params', 'edited_params'])
      expect(claim.text).toContain(`"${field}":${json}`);
    await root.ok('POST', `/runs/${id}/finish`, `{"status":"success","output":${json}}`);

    for (const route of ['events', 'live']) {
      const { text } = await root.get(`/runs/${id}/${route}?include_payloads=true`);
      for (const field of ['input', 'data', 'params', 'output']) expect(text).toContain(`"${field}":${json}`);
    }
    expect({}.admin).toBeUndefined();
  });

  test('survives redaction: an emoji split over two deltas, and a long number', async () => {
    await root.append(runId, delta('\ud83d'), delta('\ude00'));
    await appendData('{"cost_usd":0.12345678901234567890123}', 'llm.completed');
    const { text, body } = await root.get(`/runs/${runId}/events`);
    expect(body.items[1].data.text + body.items[2].data.text).toBe('😀');
    expect(text).toContain('{"cost_usd":0.12345678901234567890123}');
  });

  test.each([
    '{"text":"shown","text":{"a":"hidden"}}',
    String.raw`{"a":1,"\u0061":1}`,
    '{"list":[{"__proto__":1,"__proto__":1}]}',
  ])('is refused with a repeated key: %s', async (json) => {
    expect((await appendData(json, 'message.delta')).body).toMatchObject({
      status: 400,
      detail: 'The body repeats a key within one object.',
    });
    await expectNothingWritten();
  });

  test.each([65, 10_000, 1_000_000])('is refused at depth %i', async (depth) => {
    expect(outcome(await appendData(nested(depth)))).toBe('400 invalid_argument');
    await expectNothingWritten();
  });

  test('is parsed and written as the native functions would, wherever they are exact', async () => {
    const sameAsNative = fc.property(fc.jsonValue({ stringUnit: 'binary' }), fc.nat(2), (value, indent) => {
      const text = JSON.stringify(value, undefined, indent);
      expect(stringifyJson(parseJson(text), indent)).toBe(text);
    });
    const keepsDigits = fc.property(
      fc.bigInt({ min: 2n ** 53n, max: 10n ** 40n }),
      fc.string(),
      (big, key) => {
        const text = `{${JSON.stringify(key)}:[${big},"${big}",-${big}.5]}`;
        expect(stringifyJson(parseJson(text))).toBe(text);
        expect(stringifyJson([big, new ExactNumber(`${big}`)])).toBe(`[${big},${big}]`);
      },
    );
    for (const property of [sameAsNative, keepsDigits]) await fc.assert(property, { seed: 7, numRuns: 500 });
  });
});

describe('a body', () => {
  const json = JSON.stringify({ events: [delta('héllo')] }, undefined, 2);
  const send = (body, headers) => root.post(`/runs/${runId}/events`, body, headers);

  test('is read the same with a BOM, CRLF, or another spelling of its type', async () => {
    await send(`\ufeff${json}`);
    await send(`${json.replaceAll('\n', '\r\n')}\r\n`);
    await send(json, { 'content-type': 'Application/JSON; Charset="UTF-8"' });
    expect((await root.history(runId)).slice(1).map((event) => event.data.text)).toEqual(
      Array(3).fill('héllo'),
    );
  });

  test.each([
    ['{"events": [secret', {}, 400, /not valid JSON/],
    [Buffer.from(json, 'latin1'), {}, 400, /not valid UTF-8/],
    ['[]', {}, 400, /JSON object/],
    ['null', {}, 400, /JSON object/],
    ['', {}, 400, /^events must be/],
    [json, { 'content-type': 'application/x-www-form-urlencoded' }, 415, /application\/json/],
    [json, { 'content-type': 'application/json; charset=utf-16' }, 415, /UTF-8/],
    [json, { 'content-encoding': 'gzip' }, 415, /uncompressed/],
    [{ events: [delta('x')], extra: 1 }, {}, 400, /^extra is not known/],
    ['{"events":[{"event_type":"a"}],"__proto__":{}}', {}, 400, /^__proto__ is not known/],
    [
      { events: [delta('x'), { event_type: 'a', payload: 'secret' }] },
      {},
      400,
      /^events\[1\]\.payload is not known/,
    ],
    [{ events: [{ event_type: 'run.completed' }] }, {}, 400, /^events\[0\]\.event_type/],
    [{ events: [{ event_type: 'a\nsecret' }] }, {}, 400, /^events\[0\]\.event_type/],
    [{ events: [{ event_type: 'a', data: ['secret'] }] }, {}, 400, /^events\[0\]\.data/],
    [
      { events: [{ event_type: 'a', correlation_id: 'secret'.repeat(683) }] },
      {},
      400,
      /^events\[0\]\.correlation_id/,
    ],
    ['{"events":[{"event_type":"a","data":{"secret":NaN}}]}', {}, 400, /NaN or Infinity/],
    ['{"events":[{"event_type":"a","data":{"secret":-Infinity}}]}', {}, 400, /NaN or Infinity/],
    [`{"events":[${Array(100_001).fill('1e400')}]}`, {}, 400, /numbers that a double cannot hold/],
    [{ events: range(1001).map(() => delta('x')) }, {}, 400, /1 to 1000/],
    [{ events: [delta('x'), delta('é'.repeat(MIB / 2))] }, {}, 413, /^events\[1\] is larger than 1 MiB/],
    [{ events: range(9).map(() => delta('x'.repeat(MIB - 100))) }, {}, 413, /8 MiB/],
  ])(
    'that is bad gets a problem which names the cause and not the value (%#)',
    async (body, headers, status, detail) => {
      const response = await send(body, headers);
      expect(response.headers.get('content-type')).toBe('application/problem+json');
      expect(response.body).toMatchObject({ status, detail: expect.stringMatching(detail) });
      expect(response.text).not.toContain('secret');
      await expectNothingWritten();
    },
  );

  test('past the limit is refused before it has been sent', async () => {
    const headers = { ...root.authorization, 'content-type': 'application/json', 'content-length': 9 * MIB };
    const sending = request(`${service.url}/runs/${runId}/events`, { method: 'POST', headers, agent: false });
    sending.write('{');
    const { statusCode } = await new Promise((resolve) => sending.on('response', resolve));
    sending.destroy();
    expect(statusCode).toBe(413);
  });

  test("that is large waits for no other tenant's, and is refused past its own tenant's share", async () => {
    const [hog, other] = [await root.issue({ tenant_id: 'hog' }), await root.issue()];
    const [held, free] = [await hog.startRun(), await other.startRun()];
    await hog.pause(held);
    const claims = range(9).map(() => hog.post(`/runs/${held}/claim`, '{"wait_s":30}'.padEnd(8 * MIB)));
    expect(outcome(await Promise.race(claims))).toBe('503 unavailable');
    await other.append(free, delta('x'.repeat(MIB / 2)));
    await hog.ok('POST', `/runs/${held}/cancel`, {});
    await Promise.all(claims);
    await hog.append(await hog.startRun(), delta('x'.repeat(MIB / 2)));
  });

  test('may hold a checkpoint larger than the rest of its pause may be', async () => {
    const big = 'x'.repeat(2 * MIB);
    expect(outcome(await root.post(`/runs/${runId}/pauses`, approval({ message: big })))).toBe(
      '413 too_large',
    );
    await root.approve(runId, await root.pause(runId, approval({ checkpoint: big })));
    expect((await root.claim(runId)).pause.checkpoint).toHaveLength(big.length);
  });
});

describe('an argument', () => {
  test.each(['a\u0000b', '\ud800', '', 'x'.repeat(256)])(
    'that is no name is a 400 wherever a name goes (%#)',
    async (bad) => {
      const runs = [
        { agent_name: bad },
        { tenant_id: bad },
        { owner_id: bad },
        { request_id: bad },
        { tools: [bad] },
        { shared_with: [`user:${bad}`] },
        { labels: { [bad]: 'v' } },
      ];
      const responses = await Promise.all([
        ...runs.map((fields) => root.post('/runs', { agent_name: 'a', tenant_id: 'acme', ...fields })),
        ...[{ subject: bad }, { groups: [bad] }].map((fields) =>
          root.post('/keys', { subject: 's', tenant_id: 'acme', scopes: ['runs:read'], ...fields }),
        ),
        root.post(`/runs/${runId}/pauses`, approval({ tool_calls: [{ id: 'c', name: bad, params: {} }] })),
        root.post('/claims', { agent_name: bad }),
      ]);
      expect(new Set(responses.map(outcome))).toEqual(new Set(['400 invalid_argument']));
    },
  );

  test('that is a name stays text in SQL, arrays and filters', async () => {
    const name = String.raw`'); DROP TABLE runs; -- {"a",NULL} \ $1 %`;
    const user = await root.issue({ subject: name, tenant_id: name, groups: ['NULL', name] });
    const id = await root.startRun({
      tenant_id: name,
      agent_name: name,
      shared_with: [`group:${name}`],
      labels: JSON.parse('{"__proto__":"x"}'),
    });
    const { body, text } = await user.get(`/runs?agent_name=${encodeURIComponent(name)}&label=__proto__:x`);
    expect(body.items).toMatchObject([{ run_id: id, tenant_id: name, shared_with: [`group:${name}`] }]);
    expect(text).toContain('"labels":{"__proto__":"x"}');
    expect((await user.ok('GET', '/me')).groups).toEqual(['NULL', name]);
  });

  test('in a query is never coerced', async () => {
    const flags = [
      `/runs/${runId}/events?include_payloads`,
      `/runs/${runId}/pauses?include_payloads`,
      `/runs/${runId}/live?include_payloads`,
      '/pending?can_answer',
    ];
    const numbers = [
      '/runs?limit',
      '/keys?limit',
      `/runs/${runId}/events?after_sequence_index`,
      `/runs/${runId}/live?after_sequence_index`,
      '/live?max_duration_s',
    ];
    const cases = [
      ...flags.flatMap((path) =>
        ['0', '1', '', 'TRUE', 'null', `false&${path.split('?')[1]}=false`].map(
          (value) => `${path}=${value}`,
        ),
      ),
      ...numbers.flatMap((path) =>
        ['', 'false', '1e3', '0x10', 'null', '-1', '%201', '99999999999', `1&${path.split('?')[1]}=1`].map(
          (value) => `${path}=${value}`,
        ),
      ),
      ...[
        '/runs?limit=0',
        '/runs?limit=1001',
        '/runs?cursor=x',
        '/runs?agent_name=%00',
        '/runs?status[]=running',
        '/runs?label=x',
        '/me?x=1',
        '/runs/1',
        '/runs/%zz',
        '/live?max_duration_s=901',
      ],
    ];
    for (const path of cases)
      expect([path, outcome(await root.get(path))]).toEqual([path, '400 invalid_argument']);
    await root.append(runId, { event_type: 'note', data: { a: 1 } });
    expect((await root.history(runId, '&include_payloads=false'))[1].data).toEqual({});
  });

  test('in a body is never coerced', async () => {
    const expected_pause_id = await root.pause(runId);
    for (const value of ['false', 'true', 0, 1, '', [true]]) {
      expect(
        outcome(await root.post(`/runs/${runId}/approval`, { expected_pause_id, approved: value })),
      ).toBe('400 invalid_argument');
      expect(outcome(await root.post(`/runs/${runId}/cancel`, { force: value }))).toBe(
        '400 invalid_argument',
      );
    }
    for (const value of ['1', '0x10', false, 0, 1.5, '', 1e10]) {
      expect(outcome(await root.post(`/runs/${runId}/claim`, { lease_s: value }))).toBe(
        '400 invalid_argument',
      );
    }
    expect((await root.ok('GET', `/runs/${runId}`)).status).toBe('waiting_approval');
  });
});

test('an unknown route is a problem that does not repeat the path', async () => {
  const response = await root.get('/secret-path');
  expect(outcome(response)).toBe('404 not_found');
  expect(response.text).not.toContain('secret');
});
