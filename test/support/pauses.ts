import { approval } from './api.js';

/** Moves all of a pause's times back, as if it had been open that much longer. */
export const agePause = (service, pauseId, seconds) =>
  service.sql(
    `UPDATE runfeed.pauses SET created_at = created_at - $2::interval, expires_at = expires_at - $2::interval,
      escalates_at = escalates_at - $2::interval WHERE id = $1`,
    [pauseId, `${seconds + 0.01} s`],
  );

/** A new run of the worker's that waits on a pause, by default an approval, with the calls that act on it. */
export async function waitingRun(worker, terms, start) {
  const id = await worker.startRun(start);
  const path = `/runs/${id}`;
  const run = {
    id,
    path,
    pauseId: await worker.pause(id, terms?.kind ? terms : approval(terms)),
    decide: (api, body = { approved: true }, headers) =>
      api.post(`${path}/approval`, { expected_pause_id: run.pauseId, ...body }, headers),
    reassign: (api, approvers, headers) =>
      api.send('PUT', `${path}/approvers`, { expected_pause_id: run.pauseId, approvers }, headers),
    pending: (api = worker) => api.ok('GET', `${path}/pending`),
    audited: async (api = worker, query = '') => (await api.ok('GET', `${path}/pauses${query}`)).items.at(-1),
    inboxItem: async (api, query = '') =>
      (await api.ok('GET', `/pending?limit=1000${query}`)).items.find((item) => item.run.run_id === id),
    /** What has been logged since the run first paused. */
    events: async (api = worker) => (await api.history(id)).slice(2),
    types: async () => (await run.events()).map((event) => event.event_type),
  };
  return run;
}

export const namesIn = ({ answers }) => answers.map((answer) => answer.answered_by);
