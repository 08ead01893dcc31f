/** Preloaded into every Node server. It does nothing until the driver asks for a collection or a profile. */
import { Session } from 'node:inspector/promises';

if (process.send) {
  let session;
  process.on('message', async (method) => {
    if (!session) (session = new Session()).connect();
    process.send(await session.post(method));
  });
  process.on('disconnect', () => process.exit(1));
  process.channel.unref();
}
