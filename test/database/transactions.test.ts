import { randomUUID } from 'node:crypto';
import sql from 'sql-template-tag';
import { KeyEntity } from '../../src/access/key.entity.js';
import { Database } from '../../src/database/database.js';
import { useService } from '../support/service.js';

const service = useService();
const transaction = (work) => service.app.get(Database).transaction(work);
let template;

beforeAll(async () => {
  await service.root.issue();
  [template] = await service.sql('SELECT * FROM runfeed.keys');
});
beforeEach(() => service.sql('DELETE FROM runfeed.keys'));

const save = (manager, subject) =>
  manager.save(KeyEntity, { ...template, id: randomUUID(), secret_hash: randomUUID(), subject });
const stored = async () =>
  (await service.sql('SELECT subject FROM runfeed.keys ORDER BY 1')).map((key) => key.subject);

test.each([
  ['save', (manager) => save(manager, 'undone')],
  ['nested transaction', (manager) => manager.transaction((inner) => save(inner, 'undone'))],
])("TypeORM's %s does not commit the transaction around it", async (_, write) => {
  const failing = transaction(async ({ manager }) => {
    await write(manager);
    throw new Error('Changed its mind');
  });
  await expect(failing).rejects.toThrow('Changed its mind');
  expect(await stored()).toEqual([]);
});

test('a nested transaction that fails undoes only its own work', async () => {
  await transaction(async ({ manager }) => {
    await manager.insert(KeyEntity, { ...template, subject: 'before' });
    const nested = manager.transaction(async (inner) => {
      await save(inner, 'undone');
      throw new Error('Changed its mind');
    });
    await expect(nested).rejects.toThrow('Changed its mind');
    await save(manager, 'later');
  });
  expect(await stored()).toEqual(['before', 'later']);
});

test('a transaction that swallowed a failed statement does not report a commit', async () => {
  const aborted = transaction(async (session) => {
    await session.manager.insert(KeyEntity, template);
    await session.rows(sql`SELECT 1 / 0`).catch(() => undefined);
  });
  await expect(aborted).rejects.toThrow('transaction is aborted');
  expect(await stored()).toEqual([]);
});
