/** Only what the person made on this page is carried: an id from a read could prefill the approval of a pause they never saw. */
const MAKING_PATHS = ['/runs', '/runs/{run_id}/pauses'];

function withIds(documentText, { run_id, pause_id }) {
  return JSON.parse(documentText, (key, value) => {
    if (value?.in === 'path' && value.name === 'run_id')
      return { ...value, schema: { ...value.schema, example: run_id } };
    return key === 'expected_pause_id' && typeof value === 'string' ? (pause_id ?? value) : value;
  });
}

/** A form that has been opened keeps its own text, with any edits, whatever its example becomes. */
function updateOpenedForms({ specSelectors, oas3Selectors, oas3Actions }, pauseId) {
  for (const path of specSelectors.paths().keys()) {
    const text = oas3Selectors.requestBodyValue(path, 'post');
    if (typeof text !== 'string') continue;
    const value = text.replace(/(?<="expected_pause_id":\s*")[^"]*/, pauseId);
    if (value !== text) oas3Actions.setRequestBodyValue({ value, pathMethod: [path, 'post'] });
  }
}

/** Puts the ids of the run or pause that was last made here into the examples, so that each runs as it stands. */
export const carryIds = () => ({
  statePlugins: {
    spec: {
      wrapActions: {
        setResponse: (original, system) => (path, method, response) => {
          const action = original(path, method, response);
          if (method === 'post' && MAKING_PATHS.includes(path) && response.ok && response.body?.run_id) {
            system.specActions.updateJsonSpec(withIds(system.specSelectors.specStr(), response.body));
            if (response.body.pause_id) updateOpenedForms(system, response.body.pause_id);
          }
          return action;
        },
      },
    },
  },
});
