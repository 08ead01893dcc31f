import { Test, type TestingModule } from '@nestjs/testing';
import { RunStore, type Caller } from 'runfeed';
import { AppModule, TasksController } from './app.module';

let moduleRef: TestingModule;
beforeAll(async () => {
  moduleRef = await Test.createTestingModule({ imports: [AppModule] }).compile();
}, 60_000);
afterAll(() => moduleRef.close());

test('a new task is running', async () => {
  const actor = { subject: 'ann' };
  const { run } = await moduleRef.get(RunStore).createRun('acme', { agent_name: 'billing' }, { actor });
  const task = await moduleRef.get(TasksController).state({ tenant: 'acme' } as Caller, run.run_id);
  expect(task).toEqual({ state: 'running' });
});
