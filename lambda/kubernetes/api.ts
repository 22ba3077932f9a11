/** The few Kubernetes requests that the steps make. Nothing is retried here, since the hook calls a step again. */
import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';

export interface ApiServer {
  readonly endpoint: string;
  /** PEM. */
  readonly caCertificate: string;
}

/** How the API server describes a failure. */
interface Status {
  readonly reason?: string;
  readonly message?: string;
  readonly details?: { readonly kind?: string; readonly causes?: Array<{ reason?: string; message?: string }> };
}

const MAX_CONNECTIONS = 8;
const PAGE_SIZE = 100;
const ACCESS_HINT = ' The hook\'s role needs an access entry, and its Kubernetes group the step\'s RBAC rules.';

export class KubernetesError extends Error {
  public override readonly name = 'KubernetesError';
  /** Empty if something other than the API server answered, such as its load balancer. */
  public readonly status: Status;

  constructor(what: string, code: number, body: string) {
    const status: Status = /^\s*\{/.test(body) ? JSON.parse(body) : {};
    const hint = code === 401 || code === 403 ? ACCESS_HINT : '';
    super(`${what} answered ${code}: ${status.message ?? body.slice(0, 200).trim()}.${hint}`);
    this.status = status;
  }
}

/** Whether the API server itself said that the object does not exist. Any other 404 proves nothing. */
export const isNotFound = (error: unknown) =>
  error instanceof KubernetesError && error.status.reason === 'NotFound' && Boolean(error.status.details?.kind);

export class KubernetesApi {
  private readonly agent: Agent;

  /** Requests end and connections close when `abortSignal` fires. */
  constructor(
    private readonly server: ApiServer,
    private readonly token: string,
    private readonly abortSignal: AbortSignal,
  ) {
    this.agent = new Agent({ ca: server.caCertificate, keepAlive: true, maxSockets: MAX_CONNECTIONS });
    abortSignal.addEventListener('abort', () => this.agent.destroy());
  }

  /** `path` is what follows `/api/v1/`. A `PATCH` is a JSON merge patch. */
  public async call<Output>(method: 'GET' | 'POST' | 'PATCH', path: string, body?: object): Promise<Output> {
    const { agent, abortSignal: signal, server: { endpoint } } = this;
    const what = `${method} ${endpoint}/api/v1/${path.split('?')[0]}`;
    const headers = {
      authorization: `Bearer ${this.token}`,
      accept: 'application/json',
      'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
      'user-agent': 'cdk-scale-in',
    };
    const [code, reply] = await new Promise<IncomingMessage>((resolve, reject) => {
      request(`${endpoint}/api/v1/${path}`, { method, headers, agent, signal }, resolve)
        .on('error', reject)
        .end(body && JSON.stringify(body));
    }).then(async (response) => [response.statusCode!, await text(response)] as const).catch((error) => {
      throw new Error(`${what} failed: ${(signal.aborted ? signal.reason : error).message}`);
    });
    if (code >= 300) throw new KubernetesError(what, code, reply);
    return JSON.parse(reply);
  }

  /** Gives nothing if the object does not exist. */
  public find<Item>(path: string): Promise<Item | undefined> {
    return this.call<Item>('GET', path).catch((error) => (isNotFound(error) ? undefined : Promise.reject(error)));
  }

  public async* list<Item>(path: string, filter: Record<string, string> = {}): AsyncGenerator<Item> {
    let next = '';
    do {
      const query = new URLSearchParams({ ...filter, limit: String(PAGE_SIZE), ...(next && { continue: next }) });
      const page = await this.call<{ items: Item[]; metadata: { continue?: string } }>('GET', `${path}?${query}`);
      yield* page.items;
      next = page.metadata.continue ?? '';
    } while (next);
  }
}
