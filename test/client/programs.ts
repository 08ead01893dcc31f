import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';

/** Gives a function that starts programs. Those still running when a test ends are stopped. */
export function usePrograms() {
  const running = new Map<ChildProcess, Promise<unknown>>();
  afterEach(() => Promise.all([...running].map(([child, closed]) => (child.kill(), closed))));

  return (command: string, args: string[], env: NodeJS.ProcessEnv = {}) => {
    const child = spawn(command, args, {
      env: { ...process.env, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    let output = '';
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding('utf8').on('data', (text) => {
        output += text;
        child.emit('output');
      });
    }
    const ended = once(child, 'close').then(([code]) => {
      running.delete(child);
      child.emit('output');
      return { code, output };
    });
    running.set(child, ended);

    /** Waits for output that matches, and gives the first group. */
    async function printed(pattern: RegExp): Promise<string> {
      while (!pattern.test(output)) {
        if (!running.has(child)) throw new Error(`It ended without printing ${pattern}:\n${output}`);
        await once(child, 'output');
      }
      return pattern.exec(output)![1] ?? '';
    }
    return { child, ended, printed };
  };
}
