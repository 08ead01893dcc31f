/** A follower of `GET /live` that keeps a copy of its person's runs, as a dashboard does. */
import { isDeepStrictEqual } from 'node:util';
import { until } from '../../support/until.js';

/** Appends, and writes that change nothing else, move these without a frame. */
const UNANNOUNCED = { usage: undefined, last_sequence_index: undefined, updated_at: undefined };
const announced = (runs) => runs.map((run) => ({ ...run, ...UNANNOUNCED }));

export class Mirror {
  /** The names of the frames that it was sent. */
  heard = new Set();
  #runs = new Map();
  #lastId;
  #feed;

  constructor(readonly api) {}

  /** Connects, from its last id if it has one. */
  async open() {
    this.#feed = await this.api.feed('/live', this.#lastId && { 'last-event-id': this.#lastId });
    await until(() => this.#feed.frames.length > 0);
  }

  close() {
    this.#feed.close();
    this.#takeFrames();
  }

  async expectEqualToList(agent_name) {
    const listed = announced((await this.api.ok('GET', `/runs?agent_name=${agent_name}`)).items);
    const mirrored = () => {
      this.#takeFrames();
      return announced([...this.#runs.values()].filter((run) => run.agent_name === agent_name));
    };
    await until(() => isDeepStrictEqual(mirrored(), listed)).catch(() => undefined);
    expect(mirrored()).toEqual(listed);
  }

  #takeFrames() {
    for (const { id, event, data } of this.#feed.frames.splice(0)) {
      this.#lastId = id;
      this.heard.add(event);
      if (event === 'removed') this.#runs.delete(data.run.run_id);
      else if (event !== 'ready') this.#runs.set(data.run.run_id, data.run);
    }
  }
}
