import * as http from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Send } from '../../lambda/aws/light-client';
import type { VirtualClock } from '../support/clock';
import { LOOPBACK_ENV } from '../support/loopback';
import { Account } from './account';
import { AwsError, json, type Protocol, type Reply } from './wire';

/** A token bucket. Each operation has its own, unless the service's operations share one. */
export interface Rate {
  burst: number;
  perSecond: number;
  shared?: boolean;
}

/** For an `Api` that states no rate: a new on-demand table's writes, and ten calls for each of 1,000 executions. */
const RATES: Record<string, Rate> = {
  dynamodb: { burst: 4000, perSecond: 4000 },
  lambda: { burst: 10_000, perSecond: 10_000 },
};
const USUAL_RATE: Rate = { burst: 100, perSecond: 20 };

/** Some operations of one AWS service. Several may share a `service`. */
export interface Api {
  /** The IAM prefix, such as `cloudwatch`. */
  service: string;
  /** Where it differs from the IAM prefix. */
  signingName?: string;
  protocol: Protocol;
  /** What the service answers when it throttles. */
  throttle: AwsError;
  /** Every service has a limit, which is enforced while `enforceRates` is on. */
  rate?: Rate;
  /** The operations whose limit differs. */
  rates?: Record<string, Rate>;
  /** Milliseconds that a call takes, on top of the stand-in's `latency`. */
  delay?(call: Call, aws: StandIn): number;
  operations: Record<string, (input: any, aws: StandIn) => unknown>;
}

export const rateOf = (api: Api, operation: string): Rate =>
  api.rates?.[operation] ?? api.rate ?? RATES[api.service] ?? USUAL_RATE;

export interface Call {
  service: string;
  operation: string;
  input: any;
  at: number;
  /** The code of the error that it got, if any. */
  error?: string;
}

/** The IAM actions that these calls need. */
export function actionsOf(calls: Call[]): string[] {
  const actions = calls.map(({ service, operation }) => `${service}:${operation.replace(/^Invoke$/, '$&Function')}`);
  return [...new Set(actions)].sort();
}

/** `half` sends half of the reply and resets; `stall` sends half and hangs; a number is a delay in milliseconds. */
export type Fault = 'throttle' | 'error' | 'denied' | 'reset' | 'hang' | 'half' | 'stall' | number | AwsError;

interface Received {
  api: Api;
  call: Call;
  fault?: Fault;
  /** Milliseconds until it is answered. */
  delay: number;
}

const SIGNED_FOR = /Credential=[^/]+\/\d{8}\/[^/]+\/([^/]+)\/aws4_request/;
const notServed = (name?: string) => new AwsError('MissingAuthenticationToken', `The stand-in serves no ${name}`, 403);
export const lostConnection = () => Object.assign(new Error('The connection was lost'), { name: 'TimeoutError' });

/** A loopback stand-in for AWS that the real SDK talks to. */
export class StandIn {
  public static async start(...apis: Api[]): Promise<StandIn> {
    const standIn = new StandIn(apis);
    await new Promise<void>((resolve) => standIn.server.listen(0, '127.0.0.1', 4096, resolve));
    return standIn;
  }

  public account = new Account();
  public calls: Call[] = [];
  /** With one, lifecycle actions time out by themselves. */
  public clock?: VirtualClock;
  public now = () => this.clock?.now ?? Date.now();
  public fault: (call: Call) => Fault | undefined = () => undefined;
  public latency = 0;
  public enforceRates = true;
  /** Requests that are neither answered nor given up by their sender. */
  public open = 0;

  private readonly buckets = new Map<string, { tokens: number; at: number }>();
  private readonly server = http.createServer({ keepAliveTimeout: 60_000 }, (...both) => void this.serve(...both));

  /** One that is only reached through `connect` need not be started or stopped. */
  constructor(private readonly apis: Api[]) {}

  public get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** The environment that points the SDK here. */
  public get env(): Record<string, string> {
    return { ...LOOPBACK_ENV, AWS_ENDPOINT_URL: this.url };
  }

  /** The calls so far, as IAM actions. */
  public get actions(): string[] {
    return actionsOf(this.calls);
  }

  /**
   * A client for handler code in this process. It has no socket and makes one attempt, and a delay is spent on `clock`.
   *
   * @param travel awaited before a call arrives and again after; it may sleep, or throw to lose the request or reply
   */
  public connect(travel: () => unknown = () => {}): Send {
    return async ({ service, method = 'POST', path = '/', headers, body, read }) => {
      await travel();
      const request = { method, url: path, headers } as http.IncomingMessage;
      const received = this.receive(service.signingName, request, body);
      if (!received) throw notServed(service.signingName);

      const { fault, delay } = received;
      if (delay > 0) await this.clock!.sleep(delay / 1000);
      if (fault === 'hang' || fault === 'reset') throw lostConnection();
      const answering = this.answer(received);
      const { status = 200, ...reply } = await (this.clock?.hold(answering) ?? answering);
      if (fault === 'half' || fault === 'stall') throw lostConnection();
      await travel();
      if (status < 300) return read(reply.body, reply.headers);
      const { name, message } = service.readError(reply.body, reply.headers);
      throw Object.assign(new Error(message), { name, $metadata: { httpStatusCode: status } });
    };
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

  private isOverRate(api: Api, { service, operation, at }: Call): boolean {
    if (!this.enforceRates) return false;
    const { burst, perSecond, shared } = rateOf(api, operation);
    const key = shared ? service : `${service}:${operation}`;
    const last = this.buckets.get(key) ?? { tokens: burst, at };
    const tokens = Math.min(burst, last.tokens + Math.max(0, at - last.at) / 1000 * perSecond);
    this.buckets.set(key, { tokens: tokens >= 1 ? tokens - 1 : tokens, at });
    return tokens < 1;
  }

  /** Decodes and records a request, and settles what will go wrong with it. */
  private receive(signingName: string | undefined, request: http.IncomingMessage, body: string): Received | undefined {
    const routes = this.apis.filter((api) => (api.signingName ?? api.service) === signingName)
      .map((api) => ({ api, ...api.protocol.decode(request, body) }));
    const route = routes.find(({ api, operation }) => Object.hasOwn(api.operations, operation)) ?? routes[0];
    if (!route) return undefined;

    const { api, operation, input } = route;
    const call: Call = { service: api.service, operation, input, at: this.now() };
    this.calls.push(call);
    const fault = this.fault(call) ?? (this.isOverRate(api, call) ? 'throttle' : undefined);
    const delay = this.latency + (api.delay?.(call, this) ?? 0) + (typeof fault === 'number' ? fault : 0);
    return { api, call, fault, delay };
  }

  private async answer({ api, call, fault }: Received): Promise<Reply> {
    const { operation, input } = call;
    const action = `${api.service}:${operation}`;
    try {
      if (fault instanceof AwsError) throw fault;
      if (fault === 'throttle') throw api.throttle;
      if (fault === 'error') throw new AwsError('InternalFailure', 'The request processing has failed', 500);
      if (fault === 'denied') throw new AwsError('AccessDenied', `User is not authorized to perform: ${action}`, 403);
      if (!Object.hasOwn(api.operations, operation)) {
        throw new AwsError('InvalidAction', `The stand-in has no ${action}`);
      }
      return api.protocol.encode(operation, await api.operations[operation](input, this));
    } catch (error) {
      if (!(error instanceof AwsError)) throw error;
      call.error = error.code;
      return api.protocol.encodeError(error);
    }
  }

  private async serve(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    this.open++;
    response.on('close', () => this.open--);
    const chunks = await request.toArray().catch(() => undefined);
    if (!chunks) return;
    const send = ({ status = 200, headers, body }: Reply, part = 1) => new Promise<unknown>((resolve) => {
      const bytes = Buffer.from(body);
      response.writeHead(status, { ...headers, 'content-length': bytes.length });
      if (part === 1) response.end(bytes, () => resolve(0));
      else response.write(bytes.subarray(0, bytes.length * part), resolve);
    });

    const signedFor = SIGNED_FOR.exec(request.headers.authorization ?? '')?.[1];
    const received = this.receive(signedFor, request, Buffer.concat(chunks).toString());
    if (!received) return void send(json.encodeError(notServed(signedFor)));

    const { fault, delay } = received;
    if (delay > 0) await sleep(delay, undefined, { ref: false });
    if (fault === 'hang' || response.destroyed) return;
    if (fault === 'reset') return void request.socket.resetAndDestroy();
    await send(await this.answer(received), fault === 'half' || fault === 'stall' ? 0.5 : 1);
    if (fault === 'half') request.socket.destroy();
  }
}
