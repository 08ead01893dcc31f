import { useService } from '../support/service.js';
import { createWebhook, LOOPBACK, newTenant, startReceiver } from './receiver.js';

const service = useService(LOOPBACK);

test('a change of access or labels, and an erasure, send nothing and hold nothing up', async () => {
  const [receiver, { worker, manager }] = [await startReceiver(), await newTenant(service)];
  const [kept, erased] = [await worker.startRun(), await worker.startRun()];
  const webhook = await createWebhook(manager, receiver);
  try {
    await worker.ok('PATCH', `/runs/${kept}/labels`, { labels: { team: 'north' } });
    await worker.ok('PUT', `/runs/${kept}/access`, { owner_id: 'owner', shared_with: ['user:maya'] });
    await service.root.ok('DELETE', `/runs/${erased}`);
    await worker.finish(kept);
    expect(await webhook.logged(1)).toMatchObject([{ event_type: 'run.completed', outcome: 'delivered' }]);
    expect(receiver.requests.map(({ json }) => json.type)).toEqual(['run.completed']);
  } finally {
    await receiver.stop();
  }
});
