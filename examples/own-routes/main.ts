import { NestFactory } from '@nestjs/core';
import { RunStore } from 'runfeed';
import { AppModule } from './app.module.js';

const {
  DATABASE_URL: databaseUrl,
  RUNFEED_DATA_DIR: dataDir = '.runfeed/own-routes',
  PORT = 3001,
} = process.env;
const app = await NestFactory.create(AppModule.register({ databaseUrl, dataDir }), { logger: ['warn'] });
await app.enableShutdownHooks().listen(PORT, '127.0.0.1');

// Something to look at: a run that waits for an approval.
const [store, worker] = [app.get(RunStore), { actor: { subject: 'billing-worker' } }];
const { run } = await store.createRun('acme', { agent_name: 'billing', labels: { team: 'support' } }, worker);
const tool_calls = [{ id: 'call-1', name: 'refund', params: { amount: 40 } }];
await store.pause('acme', run.run_id, { kind: 'approval', tool_calls }, worker);
console.log(`TASK=${await app.getUrl()}/tasks/${run.run_id}`);
