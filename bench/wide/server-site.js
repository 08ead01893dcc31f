import { RunfeedClient } from '../../dist/src/client/index.js';
import { startRunfeed } from '../targets/runfeed-server.js';
import { httpDoor } from './http-door.js';
import { forEveryone } from './people.js';
import { startTokenIssuer } from './token-issuer.js';

/** A server, reached through plain HTTP and through the client. A door holds one API for each person. */
export async function startServerSite(databaseUrl) {
  const issuer = await startTokenIssuer();
  const { servers, issueKey, addTenant } = await startRunfeed({ databaseUrl, env: issuer.env });
  const [server] = servers;
  const door = async (open) => ({ open, ...(await forEveryone(async (who) => open(await issueKey(who)))) });
  const doors = {
    http: await door((token) => httpDoor(server.url, token)),
    client: await door((token) => new RunfeedClient({ url: server.url, token, retryForMs: 0 })),
  };
  return {
    doors,
    seeder: doors.http,
    addTenant,
    credentials: { key: issueKey, JWT: issuer.sign },
    start: () => server.start(),
    halt: () => server.stop('SIGTERM'),
    async stop() {
      await server.stop();
      issuer.stop();
    },
  };
}
