import type { JsonObject } from '../../src/client/index.js';
import { usePrograms } from './programs.js';
import { collect, useProxiedServer } from './setup.js';

interface Example {
  command: [program: string, script: string];
  start: string[];
  carryOn(runId: string): string[];
  /** Whether the process that continues a run goes on to wait for another. */
  serves?: boolean;
  tool: string;
  params: JsonObject;
  edited: JsonObject;
  /** The agent's last words. */
  says: { approved: string; edited: string; rejected: string };
}

/** Takes an example through its pause, the exit of its process, a decision, and the rest in a new process. */
export function testExampleAgent(example: Example) {
  const world = useProxiedServer();
  const startProgram = usePrograms();
  const [program, script] = example.command;
  const launch = (args: string[]) =>
    startProgram(program, [script, ...args], { RUNFEED_URL: world.url, RUNFEED_KEY: world.key });

  async function decideAndContinue(runId: string, decision: keyof Example['says']) {
    const { pause_id, pending_tool_calls } = (await world.direct.getPending(runId))!;
    expect(pending_tool_calls).toMatchObject([{ name: example.tool, params: example.params }]);
    const params = decision === 'edited' ? example.edited : undefined;
    await world.direct.decide(runId, {
      expected_pause_id: pause_id,
      decisions: [{ call_id: pending_tool_calls[0]!.id, approved: decision !== 'rejected', params }],
    });

    const worker = launch(example.carryOn(runId));
    const log = await collect(world.direct.follow(runId));
    if (example.serves) worker.child.kill();
    const { output } = await worker.ended;

    // Each example's tool prints its name and arguments, and nothing else prints.
    const printed = output.split('\n').filter(Boolean);
    const calls = printed.map((line) => JSON.parse(line.replace(`${example.tool} `, '')));
    expect(calls).toEqual(decision === 'rejected' ? [] : [params ?? example.params]);
    const dataOf = (type: string) => log.filter((event) => event.event_type === type).map(({ data }) => data);
    expect(dataOf('tool.completed').filter((data) => data.tool_name === example.tool)).toHaveLength(
      calls.length,
    );
    expect(dataOf('message.completed').at(-1)!.text).toBe(example.says[decision]);
    expect(log.at(-1)!.data.status).toBe('success');
    return log;
  }

  test.each(['approved', 'edited', 'rejected'] as const)(
    'exits at its pause, and a new process does exactly what was decided: %s',
    async (decision) => {
      const worker = launch(example.start);
      const runId = await worker.printed(/started (\S+)\n/);
      expect(await worker.ended).toEqual({ code: 0, output: `started ${runId}\n` });
      await decideAndContinue(runId, decision);
    },
  );

  return { world, launch, decideAndContinue };
}
