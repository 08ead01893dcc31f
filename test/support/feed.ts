import { get } from 'node:http';
import { createParser } from 'eventsource-parser';
import { until } from './until.js';

/**
 * Opens a feed on a socket of its own, and resolves once the headers are in. `frames` fills with `{id, event, data}`,
 * and `done` resolves when the connection ends. `response.pause()` makes it a stalled reader.
 */
export function openFeed(url, headers) {
  return new Promise((resolve, reject) => {
    const request = get(url, { headers, agent: false }, (response) => {
      const feed = {
        status: response.statusCode,
        headers: response.headers,
        response,
        text: '',
        frames: [],
        comments: [],
        done: new Promise((ended) => response.on('close', ended)),
        get events() {
          return feed.frames.filter((frame) => !frame.event).map((frame) => frame.data);
        },
        get indexes() {
          return feed.events.map((event) => event.sequence_index);
        },
        get end() {
          return feed.frames.find((frame) => frame.event === 'end')?.data;
        },
        received: (count) => until(() => feed.events.length >= count),
        close: () => request.destroy(),
      };
      const parser = createParser({
        onEvent: ({ id, event, data }) => feed.frames.push({ id, event, data: JSON.parse(data) }),
        onComment: (comment) => feed.comments.push(comment),
      });
      response.setEncoding('utf8').on('error', () => undefined);
      response.on('data', (text) => {
        if (feed.text.length < 1e6) feed.text += text;
        if (feed.status === 200) parser.feed(text);
      });
      resolve(feed);
    });
    request.on('error', reject);
  });
}
