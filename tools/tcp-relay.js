import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/**
 * A relay to a loopback port that breaks as networks do, for tests and chaos runs. `url` is `target` by way of it.
 *
 * - `cut()` resets every connection, and returns how many there were.
 * - `silence()` is a black hole: nothing more passes on any connection, old or new, and none is closed.
 *   After `restore()` new connections work again.
 * - `redirect(target)` sends new connections elsewhere, as a changed DNS record does, and leaves the open ones.
 * - `onSend(bytes)` sees what clients send, and drops it by returning false.
 */
export async function startRelay(target) {
  const links = new Set();
  let silent = false;
  let destination = target;

  function hush({ near, far }) {
    near.removeAllListeners('data').resume();
    far.unpipe(near).resume();
  }

  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: Number(new URL(destination).port), host: '127.0.0.1', noDelay: true });
    const link = { near, far };
    links.add(link);
    near.on('data', (bytes) => relay.onSend?.(bytes) === false || far.write(bytes));
    near.on('error', () => undefined).on('close', () => (links.delete(link), far.end()));
    far.on('error', () => silent || near.destroy()).pipe(near);
    if (silent) hush(link);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const relay = {
    url: Object.assign(new URL(target), { port: server.address().port }).href.replace(/\/$/, ''),
    onSend: undefined,
    cut() {
      const count = links.size;
      for (const { near, far } of links) (near.resetAndDestroy(), far.destroy());
      links.clear();
      return count;
    },
    silence() {
      silent = true;
      links.forEach(hush);
    },
    restore: () => void (silent = false),
    redirect: (to) => void (destination = to),
    async stop() {
      relay.cut();
      await once(server.close(), 'close');
    },
  };
  return relay;
}
