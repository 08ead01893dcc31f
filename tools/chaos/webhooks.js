/** Webhooks to two receivers on loopback: a healthy one, and one that fails in every way until it is mended. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Webhook } from 'standardwebhooks';
import { between } from './caller.js';

/** An event that has failed this often is accepted, as its next retry would come only after the run. */
const MOST_FAILURES = 2;
const SLOW_MS = 3_000;

const FAULTS = [
  (response) => response.writeHead(500).end(),
  (response) => response.writeHead(429).end(),
  (response) => response.writeHead(503).end(Buffer.alloc(1024 * 1024)),
  (response) => response.writeHead(307, { location: '/redirected' }).end(),
  (response) => response.destroy(),
  (response) => setTimeout(() => response.destroy(), SLOW_MS),
];

/** How many lifecycle events of a run's log a receiver has not accepted. */
export function missedBy(accepted, runId, log) {
  return log.filter(
    ({ event_type, sequence_index }) =>
      event_type.startsWith('run.') && !accepted.has(`${runId} ${sequence_index} ${event_type}`),
  ).length;
}

async function startReceiver(manager, failsOneIn, report) {
  const receiver = { accepted: new Set(), repeats: 0, failures: 0, failsOneIn };
  const failuresOf = new Map();
  let verifier;

  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    if (request.url !== '/') report('A webhook followed a redirect.');
    const failures = failuresOf.get(request.headers['webhook-id']) ?? 0;
    if (receiver.failsOneIn && failures < MOST_FAILURES && between(1, receiver.failsOneIn) === 1) {
      failuresOf.set(request.headers['webhook-id'], failures + 1);
      receiver.failures++;
      return FAULTS[between(0, FAULTS.length - 1)](response);
    }
    try {
      const { type, data } = verifier.verify(body, request.headers);
      const event = `${data.run.run_id} ${data.sequence_index} ${type}`;
      if (receiver.accepted.has(event)) receiver.repeats++;
      receiver.accepted.add(event);
    } catch (error) {
      report(`A delivery did not verify: ${error.message}`);
    }
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { body } = await manager.call('POST', '/webhooks', {
    url: `http://127.0.0.1:${server.address().port}/`,
  });
  verifier = new Webhook(body.secret);
  return receiver;
}

/** `callerFor(subject, scopes, groups)` issues a key. */
export async function startWebhooks({ callerFor, report }) {
  const manager = await callerFor('notifier', ['webhooks:manage', 'runs:read', 'runs:all'], []);
  const receivers = [await startReceiver(manager, 0, report), await startReceiver(manager, 3, report)];
  return {
    receivers,
    /** Mends the receiver, and waits for the events of these `[runId, log]`. Gives how many had not come in time. */
    async countMissed(logs, withinMs) {
      for (const receiver of receivers) receiver.failsOneIn = 0;
      for (const deadline = Date.now() + withinMs; ; await sleep(200)) {
        const missed = receivers
          .flatMap(({ accepted }) => logs.map(([runId, log]) => missedBy(accepted, runId, log)))
          .reduce((total, count) => total + count, 0);
        if (missed === 0 || Date.now() > deadline) return missed;
      }
    },
  };
}
