import { createDatabase } from '../support/database.js';
import { serve } from '../support/service.js';
import { range, until } from '../support/until.js';
import { ChangeHints } from '../../src/database/change-hints.js';

let database, one, other, owner, maya;
beforeAll(async () => {
  database = await createDatabase();
  one = await serve({}, { database });
  other = await serve({}, { database });
  [owner, maya] = [await one.root.issue(), await one.root.issue({ subject: 'maya' })];
});
afterAll(async () => {
  await Promise.all([one?.stop(), other?.stop()]);
  await database.drop();
});

const label = (api, runId, labels) => api.send('PATCH', `/runs/${runId}/labels`, { labels });

test('another instance is told at once of a change and an erasure', async () => {
  const runId = await owner.startRun();
  const [all, single] = [
    await maya.on(other).feed('/live'),
    await owner.on(other).feed(`/runs/${runId}/live`),
  ];
  const hints = [];
  other.app.get(ChangeHints).hints$.subscribe((hint) => hints.push(hint));
  const steps = [
    () => owner.ok('PUT', `/runs/${runId}/access`, { owner_id: 'owner', shared_with: ['user:maya'] }),
    () => one.root.ok('DELETE', `/runs/${runId}`),
  ];
  for (const [at, step] of steps.entries()) {
    hints.length = 0;
    await step();
    await until(() => all.frames.length === at + 2 && hints.length > 0);
    expect(hints.at(-1)).toEqual({ runIds: [runId], lifecycle: true });
  }
  await single.done;
  all.close();
  expect(all.frames.map(({ event }) => event)).toEqual(['ready', 'changed', 'removed']);
  expect(single.end.reason).toBe('access_ended');
});

test('changes that race on two instances are each logged once, with the labels that they replaced', async () => {
  const runId = await owner.startRun();
  const race = (from) =>
    range(12, from).map((at) => label(owner.on(at % 2 ? one : other), runId, { [`l${at}`]: 'x' }));
  await Promise.all(race(0));
  const [erased, ...late] = await Promise.all([one.root.delete(`/runs/${runId}`), ...race(12)]);
  const saved = 12 + late.filter(({ status }) => status === 200).length;

  expect([erased.status, late.filter(({ status }) => ![200, 404].includes(status))]).toEqual([204, []]);
  const kept = await one.sql('SELECT access FROM runfeed.former_access WHERE run_id = $1', [runId]);
  expect(kept.map(({ access }) => Object.keys(access.labels).length).sort((a, b) => a - b)).toEqual(
    range(saved + 1),
  );
});
