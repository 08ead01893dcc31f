import { usePrograms } from '../client/programs.js';
import { collect, useProxiedServer } from '../client/setup.js';

const world = useProxiedServer();
const startProgram = usePrograms();
const launch = () =>
  startProgram(process.execPath, ['examples/langgraph/worker.js'], {
    RUNFEED_URL: world.url,
    RUNFEED_KEY: world.key,
  });

const ASKED = { service: 'checkout', traffic_percent: 100 };
const EDITED = { ...ASKED, traffic_percent: 5 };

test.each([
  ['approved', { approved: true }, [ASKED], 'Done: checkout is live for 100% of traffic.'],
  ['edited', { approved: true, params: EDITED }, [EDITED], 'Done: checkout is live for 5% of traffic.'],
  ['rejected', { approved: false, reason: 'not on a Friday' }, [], 'Not deployed: not on a Friday'],
])(
  'the LangGraph agent does what was decided, after kill -9 during its pause: %s',
  async (_, decision, releases, says) => {
    const { direct } = world;
    const first = launch();
    const { run_id } = await direct.createRun({
      agent_name: 'deploy-agent',
      queued: true,
      input: 'Ship the new checkout.',
    });
    for await (const { event_type } of direct.follow(run_id)) if (event_type === 'run.paused') break;
    first.child.kill('SIGKILL');
    expect((await first.ended).output).toBe('');

    const { pause_id, pending_tool_calls } = (await direct.getPending(run_id))!;
    expect(pending_tool_calls).toMatchObject([
      { id: 'call-1', name: 'deploy', params: ASKED, editable: true },
    ]);
    await direct.decide(run_id, {
      expected_pause_id: pause_id,
      decisions: [{ call_id: 'call-1', ...decision }],
    });

    const second = launch();
    expect(await direct.waitForResult(run_id)).toMatchObject({ status: 'success', output: says });
    second.child.kill();
    const output = releases.map((release) => `deploy ${JSON.stringify(release)}\n`).join('');
    expect(await second.ended).toEqual({ code: 0, output });
    const texts = (await collect(direct.follow(run_id))).filter(
      ({ event_type }) => event_type === 'message.completed',
    );
    expect(texts.map(({ data }) => data.text)).toEqual(['I will release checkout to all traffic.', says]);
  },
);
