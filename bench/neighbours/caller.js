/** Requests whose refusals and failures are results, not errors. */
import { Agent, request } from 'node:http';
import { figure } from '../report.js';

/** A longer answer is dropped as it arrives, unparsed. */
const KEPT_BYTES = 16 * 1024;
const SILENCE_MS = 120_000;

// Idle sockets are dropped here before the server drops them, so that no request races its close.
const agent = new Agent({ keepAlive: true, timeout: 2000 });

/** Gives `call(method, path, body)`, which resolves to `{status, ok, json}`. With no answer, `status` is the error's code. */
export function caller(port, key) {
  return (method, path, body) =>
    new Promise((resolve) => {
      const headers = { Authorization: `Bearer ${key}`, ...(body && { 'Content-Type': 'application/json' }) };
      const fail = (error) => resolve({ status: error.code ?? error.message, ok: false });
      const sent = request({ host: '127.0.0.1', port, method, path, headers, agent, timeout: SILENCE_MS });
      sent.on('timeout', () => sent.destroy(new Error('no answer'))).on('error', fail);
      sent.on('response', (response) => {
        const { statusCode: status } = response;
        const pieces = [];
        let bytes = 0;
        response.on('data', (piece) => (bytes += piece.length) <= KEPT_BYTES && pieces.push(piece));
        response.on('error', fail).on('end', () => {
          const isKept = bytes > 0 && bytes <= KEPT_BYTES && /json/.test(response.headers['content-type']);
          resolve({ status, ok: status < 300, json: isKept ? JSON.parse(Buffer.concat(pieces)) : undefined });
        });
      });
      sent.end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
    });
}

/** How often each step had each outcome. */
export class Tally {
  #steps = new Map();

  add(step, outcome, count = 1) {
    if (!this.#steps.has(step)) this.#steps.set(step, new Map());
    const outcomes = this.#steps.get(step);
    outcomes.set(outcome, (outcomes.get(outcome) ?? 0) + count);
  }

  /** A phrase for each step, such as "pause 201 ×12, 503 ×2". */
  phrases() {
    return [...this.#steps].flatMap(([step, outcomes]) => {
      const seen = [...outcomes].filter(([, count]) => count > 0);
      const counts = seen.map(([outcome, count]) => `${outcome} ×${figure(count)}`);
      return seen.length > 0 ? `${step} ${counts.join(', ')}` : [];
    });
  }
}
