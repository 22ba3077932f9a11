import { get, type ClientRequest, type IncomingMessage } from 'node:http';
import { connect } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { connect as connectTls, type ConnectionOptions } from 'node:tls';
import pLimit from 'p-limit';

export interface Target {
  readonly host: string;
  readonly port: number;
  readonly path: string;
  /** Present for HTTPS. */
  readonly tls?: Pick<ConnectionOptions, 'secureContext' | 'servername'>;
}

/** Lambda allows 1,024 file descriptors, and AWS calls need some. */
const MAX_SOCKETS = 600;
/** A handshake takes a millisecond or two of CPU. Many more at once would keep the call's deadline waiting. */
const MAX_TLS_SOCKETS = 100;
/** Hundreds of connections opened in one turn of the event loop would keep replies and the call's deadline waiting. */
const CONNECTIONS_PER_TURN = 25;
const MAX_REPLY_BYTES = 65_536;

async function bodyOf(response: IncomingMessage): Promise<string> {
  const { statusCode = 0 } = response;
  if (statusCode < 200 || statusCode > 299) throw new Error(`HTTP ${statusCode}`);
  const parts: Buffer[] = [];
  let size = 0;
  for await (const part of response) {
    if ((size += part.length) > MAX_REPLY_BYTES) throw new Error(`the reply is over ${MAX_REPLY_BYTES} bytes`);
    parts.push(part);
  }
  return Buffer.concat(parts).toString();
}

/** It uses no agent: a socket that was kept alive would hold a descriptor, and be dead when the function thaws. */
function send({ host, port, path, tls }: Target): ClientRequest {
  // `rejectUnauthorized` keeps an environment variable from turning verification off.
  // Without `setNoDelay`, the request would wait 40 ms for the end of the handshake to be acknowledged.
  const secured = () => connectTls({ host, port, ...tls, rejectUnauthorized: true }).setNoDelay();
  return get({
    host: tls?.servername ?? host,
    port,
    path,
    defaultPort: tls ? 443 : 80,
    createConnection: () => (tls ? secured() : connect(port, host)),
  });
}

/** Asks many instances at once, for the length of one call. */
export class HttpClient {
  private readonly sockets = pLimit(MAX_SOCKETS);
  private readonly tlsSockets = pLimit(MAX_TLS_SOCKETS);
  private readonly turn = pLimit(CONNECTIONS_PER_TURN);
  private readonly open = new Set<ClientRequest>();
  private readonly ended = new Error('no answer before the call ended');
  private readonly silent: Error;

  constructor(private readonly abortSignal: AbortSignal, private readonly timeoutMs: number) {
    this.silent = new Error(`no answer in ${timeoutMs} ms`);
    abortSignal.addEventListener('abort', () => this.open.forEach((request) => request.destroy(this.ended)));
  }

  /** The body of a 2xx reply. Anything else rejects. */
  public get(target: Target): Promise<string> {
    const whenFree = () => this.sockets(() => this.ask(target));
    return target.tls ? this.tlsSockets(whenFree) : whenFree();
  }

  private async ask(target: Target): Promise<string> {
    if (!this.abortSignal.aborted) await this.turn(() => nextTurn());
    if (this.abortSignal.aborted) throw this.ended;
    const request = send(target);
    const timer = setTimeout(() => request.destroy(this.silent), this.timeoutMs);
    this.open.add(request);
    try {
      return await bodyOf(await new Promise((resolve, reject) => request.on('response', resolve).on('error', reject)));
    } finally {
      clearTimeout(timer);
      this.open.delete(request);
      request.destroy();
    }
  }
}
