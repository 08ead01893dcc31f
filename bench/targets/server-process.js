import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { inTime } from '../driver/measure.js';

const START_TIMEOUT_MS = 60_000;
const LOG_TAIL_CHARACTERS = 2000;

const scratch = fs.mkdtempSync(join(tmpdir(), 'runfeed-bench-'));
const running = new Set();
process.on('exit', () => {
  for (const server of running) server.kill();
  fs.rmSync(scratch, { recursive: true, force: true, maxRetries: 10 });
});

/** A new directory that is removed when the benchmark exits. */
export const scratchDirectory = () => fs.mkdtempSync(join(scratch, 'd'));

/** A server in its own process. It counts as started once `readyPath` answers 200. */
export class ServerProcess {
  #child;
  #log = join(scratchDirectory(), 'output.log');

  constructor({ command, args, env, port, readyPath = '/ready', ipc = false, killSignal = 'SIGKILL' }) {
    Object.assign(this, { command, args, env, port, readyPath, ipc, killSignal });
  }

  /** A Node server, which finds its port in `PORT` and inherits no other setting. */
  static node(script, { args = [], env, port, readyPath }) {
    return new ServerProcess({
      command: process.execPath,
      args: ['--import', new URL('probe.js', import.meta.url).href, script, ...args],
      env: { ...env, PORT: port },
      port,
      readyPath,
      ipc: true,
    });
  }

  get url() {
    return `http://127.0.0.1:${this.port}`;
  }

  get isRunning() {
    return running.has(this);
  }

  get output() {
    return fs.readFileSync(this.#log, 'utf8').slice(-LOG_TAIL_CHARACTERS);
  }

  async start() {
    const log = fs.openSync(this.#log, 'a');
    const stdio = ['ignore', log, log, this.ipc ? 'ipc' : 'ignore'];
    this.#child = spawn(this.command, this.args, { env: { PATH: process.env.PATH, ...this.env }, stdio });
    fs.closeSync(log);
    running.add(this);
    this.#child.on('exit', () => running.delete(this));
    const deadline = Date.now() + START_TIMEOUT_MS;
    while (!(await this.isReady())) {
      if (!running.has(this) || Date.now() > deadline) throw new Error(`It did not start:\n${this.output}`);
      await sleep(10);
    }
    return this;
  }

  async isReady() {
    const response = await fetch(this.url + this.readyPath).catch(() => null);
    await response?.arrayBuffer();
    return response?.ok;
  }

  kill(signal = this.killSignal) {
    this.#child.kill(signal);
  }

  /** Without a `signal`, a Node server gets no chance to flush anything. */
  async stop(signal) {
    if (!running.has(this)) return;
    this.kill(signal);
    await inTime(once(this.#child, 'exit'), () => 'a server did not exit.');
  }

  /** Calls a method of the inspector protocol in a Node server. */
  async inspect(method) {
    this.#child.send(method);
    return (await inTime(once(this.#child, 'message'), () => method))[0];
  }

  /** Resident memory, workers included, after the collector has compacted and given back all that it can. */
  async residentKiB() {
    if (this.ipc) await this.inspect('HeapProfiler.collectGarbage');
    // Freed pages go back to the system on a background thread.
    await sleep(300);
    return execFileSync('ps', ['-A', '-o', 'pid=,ppid=,rss='], { encoding: 'utf8' })
      .split('\n')
      .map((line) => line.trim().split(/\s+/).map(Number))
      .filter(([pid, parent]) => pid === this.#child.pid || parent === this.#child.pid)
      .reduce((sum, [, , kiB]) => sum + kiB, 0);
  }
}
