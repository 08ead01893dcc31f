import assert from 'node:assert/strict';
import { approval } from '../wide/fixtures.js';
import { installPeer } from './peer-packages.js';

/** Tells the approver of a pause at no cost, as Runfeed's is told by the worker. */
const pauses = new Map();
let workflow, task;
let runs = 0;

export const dbos = {
  title: 'DBOS',
  prepare: () =>
    `${installPeer('@dbos-inc/dbos-sdk')} as a library on the same PostgreSQL, notificationCoalesceMs 1; no auth`,

  async start({ newDatabase }) {
    const { DBOS } = await import('@dbos-inc/dbos-sdk');
    workflow ??= DBOS.registerWorkflow(async function refund() {
      await DBOS.setEvent('pause', approval());
      pauses.get(DBOS.workflowID)();
      return DBOS.recv('answer');
    });
    task ??= DBOS.registerWorkflow(async function echo(input) {
      return input;
    });
    DBOS.setConfig({
      name: 'bench',
      systemDatabaseUrl: await newDatabase(),
      notificationCoalesceMs: 1,
      runAdminServer: false,
      logLevel: 'error',
    });
    await DBOS.launch();

    async function cycle() {
      const workflowID = `run-${runs++}`;
      const paused = new Promise((resolve) => pauses.set(workflowID, resolve));
      const handle = await DBOS.startWorkflow(workflow, { workflowID })();
      await paused;
      pauses.delete(workflowID);
      await DBOS.send(workflowID, { approved: true }, 'answer');
      assert.equal((await handle.getResult()).approved, true);
    }

    /** @param polling how often the queue and the wait for a result look, in ms. */
    async function queueWith([minPollingIntervalMs, pollingIntervalMs]) {
      const queueName = `queue-${runs++}`;
      await DBOS.registerQueue(queueName, { minPollingIntervalMs });
      return {
        async request(input) {
          const handle = await DBOS.startWorkflow(task, { queueName })(input);
          return handle.getResult({ pollingIntervalMs });
        },
        stop: () => DBOS.deleteQueue(queueName),
      };
    }
    return { servers: [], cycle, queueWith, close: () => DBOS.shutdown() };
  },
};
