import assert from 'node:assert/strict';
import { approval } from '../wide/fixtures.js';
import { installPeer } from './peer-packages.js';

/** Tells the approver of a pause at no cost, as Runfeed's is told by the worker. */
const pauses = new Map();
let workflow;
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
    return { servers: [], cycle, close: () => DBOS.shutdown() };
  },
};
