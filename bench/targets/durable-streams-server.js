import { DurableStreamTestServer, FileBackedStreamStore } from '@durable-streams/server';

const server = new DurableStreamTestServer({ host: '127.0.0.1', port: Number(process.env.PORT) });
// The server's options do not reach maxFileHandles, and past its default of 100 streams appends fail.
server.store = new FileBackedStreamStore({ dataDir: process.env.DATA_DIR, maxFileHandles: 10_000 });
await server.store.create('/ready', { contentType: 'application/json' });
await server.start();
