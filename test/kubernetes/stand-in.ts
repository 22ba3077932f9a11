/** A small API server for `npm test`. The tool tests hold it to the real one, by running the same behaviour on both. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import * as https from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { CERT, KEY_FILE, type Kind, type TestCluster } from './cluster';

/** A status code and a body. */
type Reply = [number, object | string];

export const failure = (code: number, reason: string, details = {}, message = reason): Reply =>
  [code, { kind: 'Status', status: 'Failure', code, reason, message, details }];

function merge(target: any, patch: object): void {
  for (const [name, value] of Object.entries(patch)) {
    if (value === null) delete target[name];
    else if (typeof value === 'object') merge(target[name] ??= {}, value);
    else target[name] = value;
  }
}

export class StandInCluster implements TestCluster {
  public static async start(): Promise<StandInCluster> {
    const cluster = new StandInCluster();
    await once(cluster.server.listen(0, '127.0.0.1'), 'listening');
    return cluster;
  }

  public now = () => Date.now();
  /** Each request so far as RBAC names it, such as `create pods/eviction`. */
  public requests: string[] = [];
  public fault: (request: string, name?: string) => Reply | 'hang' | 'reset' | undefined = () => undefined;

  private readonly objects = { nodes: new Map<string, any>(), pods: new Map<string, any>() };
  private readonly budgets = new Map<string, { app: string; minAvailable: number }>();
  private readonly server = https.createServer(
    { cert: CERT, key: fs.readFileSync(KEY_FILE) },
    (request, response) => void this.serve(request, response).catch((error) => response.destroy(error)),
  );

  public get endpoint(): string {
    return `https://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  public async add(kind: Kind, object: any): Promise<void> {
    const made = { uid: randomUUID(), creationTimestamp: new Date(this.now()).toISOString() };
    this.objects[kind].set(object.metadata.name, { ...object, metadata: { ...object.metadata, ...made } });
  }

  public async setStatus(kind: Kind, name: string, status: object): Promise<void> {
    Object.assign(this.objects[kind].get(name).status, status);
  }

  public async node(name: string): Promise<any> {
    return this.objects.nodes.get(name);
  }

  public async podsOn(node: string): Promise<any[]> {
    return [...this.objects.pods.values()].filter(({ spec }) => spec.nodeName === node);
  }

  public async removePod(name: string): Promise<void> {
    this.objects.pods.delete(name);
  }

  public async setBudget(name: string, app: string, minAvailable: number): Promise<void> {
    this.budgets.set(name, { app, minAvailable });
  }

  public async stop(): Promise<void> {
    this.server.closeAllConnections();
    await once(this.server.close(), 'close');
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { pathname, searchParams } = new URL(request.url!, this.endpoint);
    const [kind, name, subresource] = pathname.replace(/^\/api\/v1\/(namespaces\/default\/)?/, '').split('/');
    const verb = { GET: name ? 'get' : 'list', PATCH: 'patch', POST: 'create' }[request.method!];
    const asked = `${verb} ${subresource ? `${kind}/${subresource}` : kind}`;
    const body = JSON.parse(await text(request) || '{}');
    this.requests.push(asked);

    const reply = this.fault(asked, name) ?? await this.answer(kind as Kind, name, searchParams, body);
    if (reply === 'reset') request.socket.destroy();
    else if (reply !== 'hang')
      response.writeHead(reply[0]).end(typeof reply[1] === 'string' ? reply[1] : JSON.stringify(reply[1]));
  }

  private async answer(kind: Kind, name: string | undefined, query: URLSearchParams, body: any): Promise<Reply> {
    if (!name) {
      const node = query.get('fieldSelector')?.replace('spec.nodeName=', '');
      const all = node ? await this.podsOn(node) : [...this.objects[kind].values()];
      const from = Number(query.get('continue'));
      const to = from + Number(query.get('limit') ?? Infinity);
      return [200, { items: all.slice(from, to), metadata: { continue: to < all.length ? String(to) : undefined } }];
    }
    const object = this.objects[kind].get(name);
    if (!object) return failure(404, 'NotFound', { kind, name });
    if (body.kind === 'Eviction') return this.evict(object, body.deleteOptions?.preconditions?.uid);
    merge(object, body);
    return [200, object];
  }

  private evict({ metadata, spec }: any, uid = metadata.uid): Reply {
    if (uid !== metadata.uid) return failure(409, 'Conflict');
    const { app } = metadata.labels;
    const [budget, another] = [...this.budgets.values()].filter((one) => one.app === app);
    if (another) return failure(500, '', {}, 'This pod has more than one PodDisruptionBudget');
    const healthy = (pod: any) => pod.metadata.labels.app === app && !pod.metadata.deletionTimestamp;
    if (budget && [...this.objects.pods.values()].filter(healthy).length <= budget.minAvailable) {
      const causes = [{ reason: 'DisruptionBudget', message: `The disruption budget ${app} needs more healthy pods` }];
      return failure(429, 'TooManyRequests', { causes });
    }
    metadata.deletionTimestamp = new Date(this.now() + spec.terminationGracePeriodSeconds * 1000).toISOString();
    return [201, { kind: 'Status', status: 'Success' }];
  }
}
