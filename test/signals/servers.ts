import { once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import type { AddressInfo } from 'node:net';

/** Instances' own servers: one port, and a loopback address for each way of answering. */
export class Servers {
  public port = 0;
  public readonly requests: string[] = [];
  /** Connections that their clients have not closed. */
  public open = 0;
  private readonly servers: http.Server[] = [];

  /** Nothing of ours listens here. */
  public readonly refusing = '127.0.0.250';

  /** Starts a server, and gives its address. The first is 127.0.0.1. With a certificate it speaks HTTPS. */
  public async add(answer: string | http.RequestListener, certificate?: https.ServerOptions): Promise<string> {
    const address = `127.0.0.${this.servers.length + 1}`;
    const listener: http.RequestListener = (request, response) => {
      this.requests.push(request.url!);
      if (typeof answer === 'string') response.end(answer);
      else answer(request, response);
    };
    const server: http.Server = certificate ? https.createServer(certificate, listener) : http.createServer(listener);
    server.on('connection', (socket) => {
      this.open++;
      socket.on('close', () => this.open--);
    });
    this.servers.push(server);
    await once(server.listen(this.port, address, 4096), 'listening');
    this.port = (server.address() as AddressInfo).port;
    return address;
  }

  public async stop(): Promise<void> {
    await Promise.all(
      this.servers.map((server) => new Promise((resolve) => server.close(resolve).closeAllConnections())),
    );
  }
}
