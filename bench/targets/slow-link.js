/** A relay to a loopback port that delays both directions. It has a thread of its own, so that load does not add to the delay. */
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';

/** `url` is `target` by way of the link. */
export async function startSlowLink(target, delayMs) {
  const url = new URL(target);
  const thread = new Worker(new URL(import.meta.url), { workerData: { port: Number(url.port), delayMs } });
  [url.port] = await once(thread, 'message');
  return { url: url.href, stop: () => thread.terminate() };
}

function forward(from, to) {
  from.on('data', (bytes) => setTimeout(() => to.write(bytes), workerData.delayMs));
  from.on('error', () => undefined).on('close', () => setTimeout(() => to.end(), workerData.delayMs));
}

if (!isMainThread) {
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: workerData.port, host: '127.0.0.1', noDelay: true });
    forward(near, far);
    forward(far, near);
  });
  server.listen(0, '127.0.0.1', () => parentPort.postMessage(server.address().port));
}
