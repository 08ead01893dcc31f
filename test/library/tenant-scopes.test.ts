import * as runfeed from 'runfeed';
import { approval, delta } from '../support/api.js';
import { fingerprint } from '../support/fingerprint.js';
import { useBareHost } from './bare-host.js';
import { MISSING_ID, WORKER } from './host.js';

const { EventFeed, InvalidArgumentError, RunNotFoundError, RunStore } = runfeed;
const { host, start, stored, dataSource } = useBareHost();

describe('every method of the store and the feed', () => {
  const PRIVATE = ['constructor', 'answer', 'change', 'open', 'show'];
  const ACROSS_TENANTS = ['getHeads', 'readNews', 'getActivityHead', 'countActivity', 'changes', 'sweep'];
  const namesIn = (prototype) =>
    prototype === Object.prototype
      ? []
      : [...Object.getOwnPropertyNames(prototype), ...namesIn(Object.getPrototypeOf(prototype))];
  const methods = [RunStore, EventFeed].flatMap((Type) =>
    namesIn(Type.prototype)
      .filter((name) => ![...PRIVATE, ...ACROSS_TENANTS].includes(name))
      .map((name) => [name, Type]),
  );

  test.each(ACROSS_TENANTS)('that spans tenants needs UNSCOPED: %s', async (name) => {
    for (const scope of [undefined, null, 'acme'])
      await expect((async () => host.store[name](scope, {}))()).rejects.toThrow(InvalidArgumentError);
  });

  /** Arguments that succeed in the right tenant scope, and the pause that the run must be in for that. */
  const answer = (kind, body) => [
    { ...approval(), kind, question: 'Which?' },
    ({ id, pauseId }) => [id, { expected_pause_id: pauseId, ...body }, WORKER],
  ];
  const running = (...rest) => [undefined, ({ id }) => [id, ...rest]];
  const withoutRun = (...rest) => [undefined, () => rest];
  const CALLS = {
    getRun: running(),
    getRunAccess: running(),
    getRunState: running(),
    readLog: running({ after: -1, limit: 1, maxBytes: 1 }),
    readActivity: withoutRun({ after: 0 }, { caller: { principal: WORKER.actor } }),
    scanActivity: withoutRun({ after: 0, upTo: 1 }, null),
    readNotices: withoutRun([1]),
    getPending: running(),
    listPauses: running(),
    getEvents: running(),
    getEventViews: running(),
    getEventView: [undefined, ({ id, event }) => [id, event]],
    append: running({ events: [delta('a')] }, WORKER),
    pause: running(approval(), WORKER),
    heartbeat: running(),
    getResult: running({ wait_s: 0.01 }),
    checkpoint: running({ checkpoint: 1 }, WORKER),
    release: running({}, WORKER),
    setLabels: running({ labels: { a: 'b' } }),
    askAgain: [approval(), ({ id }) => [id, { call_ids: ['c1'] }, WORKER]],
    finish: running({ status: 'success' }, WORKER),
    cancel: running({}, WORKER),
    setAccess: running({ owner_id: 'other', shared_with: [] }),
    eraseRun: running(),
    follow: running(),
    claim: [approval(), ({ id }) => [id, {}, WORKER]],
    submitApproval: answer('approval', { approved: true }),
    setApprovers: answer('approval', { approvers: ['user:other'] }),
    submitInput: answer('input', { text: 'This' }),
    submitToolResults: answer('client_tool', { results: [{ call_id: 'c1', success: true }] }),
    resume: answer('paused'),
    listRuns: withoutRun(),
    getStats: withoutRun(),
    searchPauses: withoutRun(),
    exportPauses: withoutRun(),
    listPending: withoutRun({}, WORKER),
    eraseRuns: withoutRun(),
    followAll: withoutRun({}, { caller: { principal: WORKER.actor } }),
    appendMany: withoutRun({ appends: [{ run_id: MISSING_ID, claim_id: MISSING_ID }] }, WORKER),
    createRun: withoutRun({ agent_name: 'billing' }, WORKER),
    claimNext: withoutRun({ agent_name: 'billing' }, WORKER),
  };

  test.each(methods)('needs its tenant scope, and without it writes nothing: %s', async (name, Type) => {
    const [pause, argumentsFor] = CALLS[name];
    const id = await start();
    const pauseId = pause && (await host.store.pause('acme', id, pause, WORKER)).pause_id;
    if (name === 'askAgain') {
      await host.store.submitApproval('acme', id, { expected_pause_id: pauseId, approved: true }, WORKER);
      await host.store.claim('acme', id, {}, WORKER);
    }
    const rest = argumentsFor({ id, pauseId, event: (await stored(id))[0] });
    const call = (...all) => host.app.get(Type)[name](...all);

    const before = await fingerprint(dataSource());
    for (const scope of [undefined, '', 0, false, {}, [], Symbol('UNSCOPED'), 'a\0'])
      await expect(call(scope, ...rest)).rejects.toThrow(
        new InvalidArgumentError('The tenant scope must be a tenant name, null or UNSCOPED.'),
      );
    await expect(call(...rest)).rejects.toThrow(InvalidArgumentError);
    if (rest[0] === id)
      for (const other of ['globex', null])
        await expect(call(other, ...rest)).rejects.toThrow(RunNotFoundError);
    expect(await fingerprint(dataSource())).toEqual(before);
    expect(await host.gauge('followers')).toBe(0);

    (await call('acme', ...rest))?.close?.();
  });
});
