import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

/** Answers each request on loopback with what `reply` makes of its path's parts and its JSON body. */
export async function serveJson(reply: (path: string[], body: any) => unknown) {
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => undefined);
    const path = new URL(request.url!, 'http://127.0.0.1').pathname.split('/').filter(Boolean);
    response.setHeader('content-type', 'application/json').end(JSON.stringify(await reply(path, body)));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    stop: () => server.close().closeAllConnections(),
  };
}
