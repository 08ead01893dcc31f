import { Test } from '@nestjs/testing';
import { RunOwnershipGuard, RunStore, TenantGuard, type Caller } from 'runfeed';
import { TasksController } from './app.module';

test("a task has its run's status", async () => {
  const getRun = jest.fn().mockResolvedValue({ status: 'queued' });
  const moduleRef = await Test.createTestingModule({
    controllers: [TasksController],
    providers: [{ provide: RunStore, useValue: { getRun } }],
  })
    .overrideGuard(TenantGuard)
    .useValue({})
    .overrideGuard(RunOwnershipGuard)
    .useValue({})
    .compile();

  const task = await moduleRef.get(TasksController).state({ tenant: 'acme' } as Caller, 'run-1');
  expect(task).toEqual({ state: 'queued' });
  expect(getRun).toHaveBeenCalledWith('acme', 'run-1');
});
