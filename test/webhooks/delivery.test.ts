import { Webhook } from 'standardwebhooks';
import { approval, delta, outcome } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { useService } from '../support/service.js';
import { until } from '../support/until.js';
import {
  answering,
  createWebhook,
  LOOPBACK,
  MANAGER_SCOPES,
  newTenant,
  SECRET_PATH,
  startReceiver,
} from './receiver.js';

const service = useService({ ...LOOPBACK, publicUrl: 'https://runfeed.example/' });
const keep = useCleanup(afterEach);
let receiver;
beforeEach(async () => void (receiver = await keep(startReceiver())));

const verifies = (secret, { body, headers }) => {
  try {
    return Boolean(new Webhook(secret).verify(body, headers));
  } catch {
    return false;
  }
};

test('every lifecycle event from its creation on is sent, signed and logged', async () => {
  const { manager, worker } = await newTenant(service);
  await worker.startRun();
  const webhook = await keep(createWebhook(manager, receiver));
  const runId = await worker.startRun({ labels: { note: 'naïve ✓' } });
  await worker.append(runId, delta('hello'));
  await worker.approve(runId, await worker.pause(runId));
  await worker.claim(runId);
  await worker.finish(runId);

  const attempts = await webhook.logged(5);
  const events = receiver.requests.map(({ body, headers }) =>
    new Webhook(webhook.secret).verify(body, headers),
  );
  const lifecycle = (await worker.history(runId)).filter(({ event_type }) => event_type.startsWith('run.'));
  expect(events.map(({ data, type, timestamp }) => [data.sequence_index, type, timestamp]).sort()).toEqual(
    lifecycle.map((event) => [event.sequence_index, event.event_type, event.created_at]),
  );
  expect(receiver.requests[0]).toMatchObject({
    path: SECRET_PATH,
    headers: { 'content-type': 'application/json' },
  });
  expect(new Set(attempts.map((each) => each.message_id))).toEqual(
    new Set(receiver.requests.map(({ headers }) => headers['webhook-id'])),
  );
  for (const attempt of attempts)
    expect(attempt).toMatchObject({
      run_id: runId,
      attempt: 1,
      outcome: 'delivered',
      status_code: 204,
      error: null,
    });
  expect(await service.root.metric('runfeed_webhook_attempts_total{result="delivered"}')).toBe(5);
});

test('a pause has no arguments or words, even for a key that it names as an approver', async () => {
  const { manager, worker, issue } = await newTenant(service, {
    scopes: [...MANAGER_SCOPES, 'runs:payloads'],
  });
  const guest = await issue({ subject: 'lead', scopes: [...MANAGER_SCOPES, 'runs:approve'] });
  for (const key of [manager, guest])
    await keep(createWebhook(key, receiver, { event_types: ['run.paused'] }));
  const runId = await worker.startRun();
  const tool_calls = [
    { id: 'c1', name: 'refund', params: { to: 'private' }, execution_params: { to: 'private too' } },
  ];
  const pause_id = await worker.pause(
    runId,
    approval({ tool_calls, message: 'private', approvers: ['user:lead'] }),
  );
  for (const { json } of await receiver.got(2)) {
    expect(json.data).toEqual({
      sequence_index: 1,
      run: await worker.ok('GET', `/runs/${runId}`),
      pause: expect.objectContaining({ pause_id, kind: 'approval', approvers: ['user:lead'] }),
      console_url: `https://runfeed.example/console/#/runs/${runId}`,
    });
    expect(json.data.pause.pending_tool_calls).toMatchObject([{ name: 'refund', params: null }]);
  }
  await worker.pause(await worker.startRun(), { kind: 'input', question: 'private?', options: ['private'] });
  expect(JSON.stringify(await receiver.got(3))).not.toContain('private');
  expect(receiver.requests[0].headers['webhook-id']).not.toBe(receiver.requests[1].headers['webhook-id']);
});

test('both secrets verify during an overlap, and only the new one after it', async () => {
  const { manager, worker } = await newTenant(service);
  const webhook = await keep(createWebhook(manager, receiver));
  const secrets = [webhook.secret];
  const verified = async (rotation) => {
    if (rotation) secrets.push((await manager.ok('POST', `${webhook.path}/rotate-secret`, rotation)).secret);
    const count = receiver.requests.length;
    await worker.startRun();
    const request = (await receiver.got(count + 1))[count];
    return secrets.map((secret) => verifies(secret, request));
  };
  expect(await verified()).toEqual([true]);
  expect(await verified({})).toEqual([true, true]);
  expect(await verified({ overlap_s: 60 })).toEqual([true, true, true]);
  expect(await verified({ overlap_s: 0 })).toEqual([false, false, false, true]);
  await verified({ overlap_s: 1 });
  const endsAt = Date.now() + 1_000;
  await until(() => Date.now() > endsAt);
  expect(await verified()).toEqual([false, false, false, false, true]);
});

test("it is sent only its types, its agent's runs, and what its key reaches in its tenant", async () => {
  const { manager, worker, issue } = await newTenant(service);
  const [stranger, abroad] = [await issue({ subject: 'stranger' }), (await newTenant(service)).worker];
  const everywhere = await keep(startReceiver());
  const filters = { event_types: ['run.completed'], agent_name: 'billing' };
  const webhook = await keep(createWebhook(manager, receiver, filters));
  const operator = await service.root.issue({ all_tenants: true, scopes: [...MANAGER_SCOPES, 'runs:all'] });
  await keep(createWebhook(operator, everywhere, filters));

  const runIds = [];
  for (const [api, agent_name] of [
    [worker, 'other'],
    [stranger, 'billing'],
    [abroad, 'billing'],
    [worker, 'billing'],
  ]) {
    runIds.push(await api.startRun({ agent_name }));
    await api.finish(runIds.at(-1));
  }
  await Promise.all([webhook.logged(1), everywhere.got(3)]);
  expect(receiver.runIds()).toEqual(runIds.slice(3));
  expect(everywhere.runIds().sort()).toEqual(runIds.slice(1).sort());
});

test('a Slack message says what waits, and links to it', async () => {
  const { manager, worker } = await newTenant(service);
  await keep(createWebhook(manager, receiver, { format: 'slack', event_types: ['run.paused'] }));
  const runId = await worker.startRun();
  await worker.pause(runId, approval({ tool_calls: [{ id: 'c1', name: '<!channel> refund', params: {} }] }));
  expect((await receiver.got(1))[0].json.text).toBe(
    `A run of billing needs approval (channel refund). <https://runfeed.example/console/#/runs/${runId}|Open in Runfeed>`,
  );
});

test('an answer of two, an escalation and new approvers are sent too, without reasons', async () => {
  const { manager, worker, issue } = await newTenant(service);
  const [slack, event_types] = [
    await keep(startReceiver()),
    ['run.approval_recorded', 'run.escalated', 'run.reassigned'],
  ];
  await keep(createWebhook(manager, receiver, { event_types }));
  await keep(createWebhook(manager, slack, { event_types: ['run.approval_recorded'], format: 'slack' }));
  const runId = await worker.startRun();
  const terms = {
    required_approvals: 2,
    approvers: ['user:ann'],
    escalate: [{ after_s: 1, approvers: ['user:bo'] }],
  };
  const expected_pause_id = await worker.pause(runId, approval(terms));
  const ann = await issue({ subject: 'ann' });
  await ann.ok('POST', `/runs/${runId}/approval`, { expected_pause_id, approved: true, reason: 'private' });
  await Promise.all([receiver.got(2), slack.got(1)]);
  await service.root.ok('PUT', `/runs/${runId}/approvers`, {
    expected_pause_id,
    approvers: ['user:ann', 'user:cy'],
  });

  const events = (await receiver.got(3)).map(({ json }) => json);
  expect(events.map(({ type }) => type).sort()).toEqual(event_types);
  expect(events[2].data.pause).toMatchObject({
    approvers: ['user:ann', 'user:cy'],
    answers: [{ answered_by: 'ann' }],
  });
  expect(JSON.stringify(events)).not.toContain('private');
  expect(slack.requests[0].json.text).toContain('has had an answer (refund). Answers so far: 1 of 2.');
});

test('sending again keeps the id, and never shows a later pause as that of the event', async () => {
  const { manager, worker } = await newTenant(service);
  const webhook = await keep(createWebhook(manager, receiver, { event_types: ['run.paused'] }));
  const runId = await worker.startRun();
  const pauseId = await worker.pause(runId);
  const [{ delivery_id }] = await webhook.logged(1);
  await worker.approve(runId, pauseId);
  await worker.claim(runId);
  await worker.pause(runId);
  await receiver.got(2);
  await manager.ok('POST', `${webhook.path}/deliveries/${delivery_id}/resend`);
  const [first, , again] = await receiver.got(3);
  expect(again.headers['webhook-id']).toBe(first.headers['webhook-id']);
  expect(again.json).toMatchObject({
    timestamp: first.json.timestamp,
    data: { sequence_index: 1, pause: null },
  });
});

test('410 disables it', async () => {
  const { manager, worker } = await newTenant(service);
  const witness = await keep(startReceiver());
  receiver.answer = answering(410);
  const webhook = await keep(createWebhook(manager, receiver));
  await worker.startRun();
  const [attempt] = await webhook.logged(1);
  expect(attempt).toMatchObject({ outcome: 'failed', status_code: 410, next_attempt_at: null });
  expect((await manager.ok('GET', '/webhooks')).items[0].disabled_at).toEqual(expect.any(String));
  const resent = await manager.post(`${webhook.path}/deliveries/${attempt.delivery_id}/resend`);
  expect(outcome(resent)).toBe('409 webhook_disabled');

  const other = await keep(createWebhook(manager, witness));
  await worker.startRun();
  await other.logged(1);
  expect(receiver.requests).toHaveLength(1);
});

test.each([
  ['is deleted', ({ webhook }) => webhook.stop()],
  ['has its key revoked', ({ manager }) => service.root.delete(`/keys/${manager.keyId}`)],
  ["has its key's issuer revoked", ({ issuer }) => service.root.delete(`/keys/${issuer.keyId}`)],
  [
    'has its key expire',
    ({ manager }) =>
      service.sql(`UPDATE runfeed.keys SET expires_at = now() - interval '1 s' WHERE id = $1`, [
        manager.keyId,
      ]),
  ],
])('nothing more is sent once it %s', async (_, end) => {
  const { worker, issue, tenant_id, manager: bystander } = await newTenant(service);
  const issuer = await issue({ scopes: [...MANAGER_SCOPES, 'keys:issue'] });
  const manager = await issuer.issue({ tenant_id, scopes: MANAGER_SCOPES });
  const webhook = await createWebhook(manager, receiver);
  const witness = await keep(createWebhook(bystander, await keep(startReceiver())));
  await worker.startRun();
  await receiver.got(1);
  await end({ webhook, manager, issuer });
  await worker.startRun();
  await witness.logged(2);
  expect(receiver.requests).toHaveLength(1);
  expect((await bystander.ok('GET', '/webhooks')).items).toHaveLength(1);
});
