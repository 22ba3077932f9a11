import * as http from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { LOOPBACK_ENV } from '../support/loopback';
import { Account } from './account';
import { AwsError, json, type Protocol, type Reply } from './wire';

/** Some operations of one AWS service. Several may share a `service`. */
export interface Api {
  /** The IAM prefix, such as `cloudwatch`. */
  service: string;
  /** Where it differs from the IAM prefix. */
  signingName?: string;
  protocol: Protocol;
  /** What the service answers when it throttles. */
  throttle: AwsError;
  /** A token bucket for each operation, enforced while `enforceRates` is on. */
  rate?: { burst: number; perSecond: number };
  operations: Record<string, (input: any, aws: StandIn) => unknown>;
}

export interface Call {
  service: string;
  operation: string;
  input: any;
  at: number;
  /** The code of the error that it got, if any. */
  error?: string;
}

/** `half` sends half of the reply and resets; `stall` sends half and hangs; a number is a delay in milliseconds. */
export type Fault = 'throttle' | 'error' | 'denied' | 'reset' | 'hang' | 'half' | 'stall' | number | AwsError;

/** A loopback stand-in for AWS that the real SDK talks to. */
export class StandIn {
  public static async start(...apis: Api[]): Promise<StandIn> {
    const standIn = new StandIn(apis);
    await new Promise<void>((resolve) => standIn.server.listen(0, '127.0.0.1', 4096, resolve));
    return standIn;
  }

  public account = new Account();
  public calls: Call[] = [];
  /** Replace it for a virtual clock. */
  public now = () => Date.now();
  public fault: (call: Call) => Fault | undefined = () => undefined;
  public latency = 0;
  public enforceRates = true;
  /** Requests that are neither answered nor given up by their sender. */
  public open = 0;

  private readonly buckets = new Map<string, { tokens: number; at: number }>();
  private readonly server = http.createServer({ keepAliveTimeout: 60_000 }, (request, response) => void this.serve(request, response));

  private constructor(private readonly apis: Api[]) {}

  public get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** The environment that points the SDK here. */
  public get env(): Record<string, string> {
    return { ...LOOPBACK_ENV, AWS_ENDPOINT_URL: this.url };
  }

  /** The calls so far, as IAM actions. */
  public get actions(): string[] {
    return [...new Set(this.calls.map(({ service, operation }) => `${service}:${operation === 'Invoke' ? 'InvokeFunction' : operation}`))].sort();
  }

  /** Whether every request has been answered or given up, once closing connections have had a moment to arrive. */
  public async isQuiet(): Promise<boolean> {
    for (let look = 0; this.open > 0 && look < 100; look++) await sleep(10);
    return this.open === 0;
  }

  public reset(): void {
    Object.assign(this, { account: new Account(), calls: [], fault: () => undefined, latency: 0, enforceRates: true });
    this.buckets.clear();
  }

  public async stop(): Promise<void> {
    this.server.closeAllConnections();
    await new Promise((resolve) => this.server.close(resolve));
  }

  private overRate({ rate }: Api, { service, operation, at }: Call): boolean {
    if (!rate || !this.enforceRates) return false;
    const last = this.buckets.get(`${service}:${operation}`) ?? { tokens: rate.burst, at };
    const tokens = Math.min(rate.burst, last.tokens + Math.max(0, at - last.at) / 1000 * rate.perSecond);
    this.buckets.set(`${service}:${operation}`, { tokens: tokens >= 1 ? tokens - 1 : tokens, at });
    return tokens < 1;
  }

  private async serve(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    this.open++;
    response.on('close', () => this.open--);
    const chunks = await request.toArray().catch(() => undefined);
    if (!chunks) return;
    const send = ({ status = 200, headers, body }: Reply, part = 1) => {
      const bytes = Buffer.from(body);
      response.writeHead(status, { ...headers, 'content-length': bytes.length });
      return new Promise((resolve) => (part === 1 ? response.end(bytes, () => resolve(0)) : response.write(bytes.subarray(0, bytes.length * part), resolve)));
    };

    const signedFor = /Credential=[^/]+\/\d{8}\/[^/]+\/([^/]+)\/aws4_request/.exec(request.headers.authorization ?? '')?.[1];
    const body = Buffer.concat(chunks).toString();
    const routes = this.apis.filter((api) => (api.signingName ?? api.service) === signedFor).map((api) => ({ api, ...api.protocol.decode(request, body) }));
    const route = routes.find(({ api, operation }) => Object.hasOwn(api.operations, operation)) ?? routes[0];
    if (!route) return void send(json.encodeError(new AwsError('MissingAuthenticationToken', `The stand-in serves no ${signedFor}`, 403)));

    const { api, operation, input } = route;
    const call: Call = { service: api.service, operation, input, at: this.now() };
    this.calls.push(call);
    const fault = this.fault(call) ?? (this.overRate(api, call) ? 'throttle' : undefined);
    const delay = this.latency + (typeof fault === 'number' ? fault : 0);
    if (delay > 0) await sleep(delay, undefined, { ref: false });
    if (fault === 'hang' || response.destroyed) return;
    if (fault === 'reset') return void request.socket.resetAndDestroy();

    let reply: Reply;
    try {
      if (fault instanceof AwsError) throw fault;
      if (fault === 'throttle') throw api.throttle;
      if (fault === 'error') throw new AwsError('InternalFailure', 'The request processing has failed', 500);
      if (fault === 'denied') throw new AwsError('AccessDenied', `User is not authorized to perform: ${api.service}:${operation}`, 403);
      if (!Object.hasOwn(api.operations, operation)) throw new AwsError('InvalidAction', `The stand-in has no ${api.service}:${operation}`);
      reply = api.protocol.encode(operation, await api.operations[operation](input, this));
    } catch (error) {
      if (!(error instanceof AwsError)) throw error;
      call.error = error.code;
      reply = api.protocol.encodeError(error);
    }
    await send(reply, fault === 'half' || fault === 'stall' ? 0.5 : 1);
    if (fault === 'half') request.socket.destroy();
  }
}
