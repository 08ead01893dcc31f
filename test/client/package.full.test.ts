import {
  cpSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join, resolve } from 'node:path';
import { createDatabase } from '../support/database.js';
import { copyOfSource, install, INSTALL_MS, installedIn, pack, run } from '../support/packages.js';
import { spawnService } from '../support/process.js';
import { until } from '../support/until.js';

const WORKER = `
import { AgentWorker, RunfeedClient, type Page, type Run } from 'runfeed-client';
// @ts-expect-error The DTO classes are types only.
const never = () => new Run();

export async function work(url: string, token: string) {
  const client = new RunfeedClient({ url, token });
  const run = await new AgentWorker(client, { agent_name: 'refunds' }).start();
  await run.execute(async () => {
    await run.append('message.completed', { message_id: 'm1', text: 'I will refund $40.' });
    await run.ask({ kind: 'approval', tool_calls: [{ id: 'c1', name: 'refund', params: { amount: 40 } }] });
  });
  const page: Page<Run> = await client.listRuns({ limit: 1 });
  const types: string[] = [];
  for await (const event of client.follow(page.items[0].run_id)) types.push(event.event_type);
  return { status: page.items[0].status, types };
}

// @ts-expect-error A decision names its pause.
export const wrong = (client: RunfeedClient) => client.decide('id', { approved: true });
`;

const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));

let project;
beforeAll(async () => {
  const source = await copyOfSource();
  symlinkSync(resolve('node_modules'), join(source, 'node_modules'));
  project = await install([(await pack(join(source, 'packages/client'))).path]);
  writeFileSync(join(project, 'worker.ts'), WORKER);
}, INSTALL_MS);

test('runfeed-client installs as two packages, under 1 MB', () => {
  expect(installedIn(project)).toEqual(['node_modules/eventsource-parser', 'node_modules/runfeed-client']);
  const folder = join(project, 'node_modules');
  const sizes = readdirSync(folder, { recursive: true }).map((path) => statSync(join(folder, path)).size);
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(1_000_000);
});

test("has the server's version, licence and dependency ranges", () => {
  const [server, client] = ['package.json', 'packages/client/package.json'].map(readJson);
  const { version, engines, license, dependencies, peerDependencies } = client;
  expect(server).toMatchObject({ version, engines, license, dependencies, peerDependencies });
  expect(readFileSync('packages/client/LICENSE', 'utf8')).toBe(readFileSync('LICENSE', 'utf8'));
});

test.each([
  ['module', "await import('%s')"],
  ['commonjs', "require('%s')"],
])('exports to %s what runfeed/client does', async (type, load) => {
  const namesOf = (cwd, name) =>
    run(
      cwd,
      process.execPath,
      `--input-type=${type}`,
      '-e',
      `console.log(Object.keys(${load.replace('%s', name)}))`,
    );
  expect(await namesOf(project, 'runfeed-client')).toBe(await namesOf('.', 'runfeed/client'));
});

test('has the adapters, which load beside their frameworks', async () => {
  const beside = mkdtempSync(join(process.env.TEST_FOLDER, 'frameworks-'));
  cpSync(join(project, 'node_modules'), join(beside, 'node_modules'), { recursive: true });
  for (const name of ['ai', '@langchain', '@openai'])
    symlinkSync(resolve('node_modules', name), join(beside, 'node_modules', name));
  const program = `
    for (const name of ['ai-sdk', 'langgraph', 'openai-agents']) console.log(...Object.keys(await import('runfeed-client/' + name)));`;
  const output = await run(beside, process.execPath, '--input-type=module', '-e', program);
  expect(output.trim().split('\n')).toEqual(['aiSdkAgent', 'langGraphAgent', 'openAiAgent']);
});

test('type-checks a worker with no other types installed, which then works against the service', async () => {
  const options = '--strict --skipLibCheck false --module nodenext --target es2023'.split(' ');
  await run(project, resolve('node_modules/.bin/tsc'), ...options, 'worker.ts');
  const database = await createDatabase();
  const service = await spawnService(database);
  try {
    const user = await service.root.issue();
    const program = `
      import { work } from './worker.js';
      console.log(JSON.stringify(await work(...process.argv.slice(1))));`;
    const approve = async () => {
      const { pause } = await until(async () => (await user.ok('GET', '/pending')).items[0], 30_000);
      await user.approve(pause.run_id, pause.pause_id);
    };
    const [output] = await Promise.all([
      run(project, process.execPath, '--input-type=module', '-e', program, service.url, user.key),
      approve(),
    ]);
    expect(JSON.parse(output)).toEqual({
      status: 'success',
      types: expect.arrayContaining(['message.completed']),
    });
  } finally {
    await service.stop();
    await database.drop();
  }
});
