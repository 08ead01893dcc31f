import { fork } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { RunfeedClient, SCOPES } from '../../src/client/index.js';
import { collect } from '../client/setup.js';
import { useService } from '../support/service.js';

async function startWorker(framework, env) {
  const child = fork('test/adapters/worker.js', [framework.driver], {
    env: { ...process.env, ...env, OPENAI_AGENTS_DISABLE_TRACING: '1' },
    execArgv: framework.execArgv ?? [],
  });
  const exited = once(child, 'exit');
  const answers = new Map();
  const answerTo = (id) =>
    Promise.race([
      new Promise((resolve, reject) => answers.set(id, { resolve, reject })),
      exited.then(() => Promise.reject(new Error('The worker has exited'))),
    ]);
  child.on('message', ({ id, result, error }) =>
    error ? answers.get(id).reject(new Error(error)) : answers.get(id).resolve(result),
  );
  await answerTo('ready');
  return {
    exited,
    isAlive: () => child.exitCode === null && child.signalCode === null,
    kill: () => (child.kill('SIGKILL'), exited),
    send(command, rest = {}) {
      const id = crypto.randomUUID();
      child.send({ id, command, ...rest });
      return answerTo(id);
    },
  };
}

function readJournal(path) {
  const entries = existsSync(path)
    ? readFileSync(path, 'utf8')
        .split('\n')
        // The worker may be in the middle of the last line.
        .slice(0, -1)
        .map((line) => JSON.parse(line))
    : [];
  return {
    /** Each time that a tool ran, as `[name, params]`. */
    effects: entries.flatMap(({ tool, params }) => (tool ? [[tool, params]] : [])),
    /** What the model was given, for each of its turns. */
    prompts: entries.filter((entry) => 'turn' in entry),
    /** What a driver's own cases noted, as `[name, value]`. */
    seen: entries.flatMap(({ seen, value }) => (seen ? [[seen, value]] : [])),
    failures: entries.flatMap(({ failure }) => failure ?? []),
  };
}

/** A service, and a worker process of one framework that lasts until a test kills it. `STATE_DIR` outlives that process. */
export function useFramework(framework) {
  const service = useService();
  let client, env, worker, folder;
  let served = [];
  const liveWorker = async () => (worker?.isAlive() ? worker : (worker = await startWorker(framework, env)));
  const newJournal = () => join(folder, `${crypto.randomUUID()}.jsonl`);

  beforeAll(async () => {
    const { key } = await service.root.issue({ subject: 'everyone', scopes: [...SCOPES] });
    client = new RunfeedClient({ url: service.url, token: key });
    folder = mkdtempSync(join(process.env.TEST_FOLDER, 'adapters-'));
    env = { RUNFEED_URL: service.url, RUNFEED_KEY: key, STATE_DIR: folder };
  });
  const stopServing = async () => {
    for (const agent_name of served) if (worker?.isAlive()) await worker.send('stop', { agent_name });
    served = [];
  };
  afterEach(stopServing);
  afterAll(() => worker?.kill());

  /** Queues a run of the script, and serves it. */
  async function play(script, input = 'Go') {
    const [agent_name, journal] = [crypto.randomUUID(), newJournal()];
    const serve = async (served_script) =>
      (await liveWorker()).send('serve', { agent_name, script: served_script, journal });
    await stopServing();
    served.push(agent_name);
    await serve(script);
    const { run_id: id } = await client.createRun({ agent_name, queued: true, max_attempts: 3, input });
    let after;

    /** The next pause, or null if the run ends first. */
    async function nextPause() {
      for await (const event of client.follow(id, { after_sequence_index: after })) {
        after = event.sequence_index;
        const pause = event.event_type === 'run.paused' && (await client.getPending(id));
        if (pause) return pause;
      }
      return null;
    }
    return {
      id,
      nextPause,
      journal: () => readJournal(journal),
      result: () => client.waitForResult(id),
      log: (include_payloads = true) => collect(client.follow(id, { include_payloads })),
      cancel: () => client.cancel(id),
      decide: (pause, answer = { approved: true }) =>
        client.decide(id, { expected_pause_id: pause.pause_id, ...answer }),
      async decideAs(person, pause) {
        const { key } = await service.root.issue({ ...person, scopes: ['runs:read', 'runs:approve'] });
        const answer = { expected_pause_id: pause.pause_id, approved: true };
        return new RunfeedClient({ url: service.url, token: key }).decide(id, answer);
      },
      answer: (pause, text) => client.sendInput(id, { expected_pause_id: pause.pause_id, text }),
      fill: (pause, value) => client.sendInput(id, { expected_pause_id: pause.pause_id, value }),
      report: (pause, results) => client.sendToolResults(id, { expected_pause_id: pause.pause_id, results }),
      /** Kills the worker, or waits for it to reach its `dieAt`, and serves the script in a new process. */
      async replaceWorker() {
        await (script.dieAt ? worker.exited : worker.kill());
        await serve({ ...script, dieAt: undefined });
      },
    };
  }

  async function bare(script) {
    const journal = newJournal();
    const output = await (await liveWorker()).send('bare', { script, journal, prompt: 'Go' });
    return { output, ...readJournal(journal) };
  }

  /** The result of a script with one approval, played by `start`, `claim` and `execute`. */
  const execute = async (script) => (await liveWorker()).send('execute', { script, journal: newJournal() });

  return { play, bare, execute, forged: async () => (await liveWorker()).send('forged') };
}
