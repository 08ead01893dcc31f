/** What the adapters' tests do with a run that `play` has begun. */
export const ofType = (log, type) => log.filter(({ event_type }) => event_type === type);
export const dataOf = (log, type) => ofType(log, type).map(({ data }) => data);

/** The tool results in the model's last prompt, by call id. */
export const lastResults = (run) =>
  Object.fromEntries(
    run
      .journal()
      .prompts.at(-1)
      .results.map(({ id, text }) => [id, text]),
  );

export async function succeeded(run) {
  const result = await run.result();
  expect([result.status, run.journal().failures]).toEqual(['success', []]);
  return result.output;
}

export async function approveAll(run) {
  for (let pause; (pause = await run.nextPause());) await run.decide(pause);
  return succeeded(run);
}

/** Approves the first call of the next pause with other arguments, and gives that call as it was shown. */
export async function edit(run, params) {
  const pause = await run.nextPause();
  const [call] = pause.pending_tool_calls;
  await run.decide(pause, { decisions: [{ call_id: call.id, approved: true, params }] });
  return call;
}
