/** The least that puts Redis Streams behind HTTP and SSE. It may repeat an event to one who joins during a write. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { Redis } from 'ioredis';

const redis = new Redis(process.env.REDIS_URL, { enableAutoPipelining: true });
const subscriber = redis.duplicate();
const followers = new Map();
const frame = (event) => `data: ${event}\n\n`;

subscriber.on('message', (run, event) => {
  for (const response of followers.get(run) ?? []) response.write(frame(event));
});

async function follow(run, response) {
  if (!followers.has(run)) followers.set(run, new Set());
  followers.get(run).add(response);
  response.on('close', () => followers.get(run).delete(response));
  await subscriber.subscribe(run);
  const history = await redis.xrange(run, '-', '+');
  response.writeHead(200, { 'Content-Type': 'text/event-stream' }).flushHeaders();
  response.write(history.map(([, [, event]]) => frame(event)).join(''));
}

function append(run, request, response) {
  let body = '';
  request.setEncoding('utf8').on('data', (text) => (body += text));
  request.on('end', async () => {
    const events = JSON.parse(body).map((event) => JSON.stringify(event));
    await Promise.all(
      events.flatMap((event) => [redis.xadd(run, '*', 'event', event), redis.publish(run, event)]),
    );
    response.writeHead(204).end();
  });
}

await once(subscriber, 'ready');
createServer((request, response) => {
  if (request.url === '/ready') response.end();
  else if (request.method === 'GET') void follow(request.url, response);
  else append(request.url, request, response);
}).listen(Number(process.env.PORT), '127.0.0.1');
