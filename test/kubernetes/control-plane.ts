/** The real etcd, API server and disruption controller, on 127.0.0.1 alone. `.ci/install-kubernetes` installs them. */
import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import * as http from 'node:http';
import * as https from 'node:https';
import type { AddressInfo } from 'node:net';
import * as os from 'node:os';
import * as path from 'node:path';
import { json, text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { CERT, CERT_FILE, KEY_FILE, type Kind, type TestCluster } from './cluster';

const ADMIN_TOKEN = 'admin';
const PATHS = { nodes: '/api/v1/nodes', pods: '/api/v1/namespaces/default/pods' };
const BUDGETS = '/apis/policy/v1/namespaces/default/poddisruptionbudgets';

async function listen(server: http.Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => http.createServer());
  const ports = await Promise.all(servers.map(listen));
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

export class ControlPlane implements TestCluster {
  /**
   * @param groupsOf does the work of EKS's access entries: the Kubernetes groups of a token, or nothing to refuse it
   */
  public static async start(groupsOf: (token: string) => Promise<string[] | undefined>): Promise<ControlPlane> {
    const plane = new ControlPlane(groupsOf);
    await plane.startPrograms().catch(async (error) => {
      await plane.stop();
      throw error;
    });
    return plane;
  }

  public endpoint = '';
  private readonly folder = fs.mkdtempSync(path.join(os.tmpdir(), 'control-plane-'));
  private readonly programs: ChildProcess[] = [];
  private readonly agent = new https.Agent({ ca: CERT, keepAlive: true, maxSockets: 8 });
  private readonly authenticator: http.Server;
  private failure?: Error;

  private constructor(groupsOf: (token: string) => Promise<string[] | undefined>) {
    this.authenticator = http.createServer(async (request, response) => {
      const { apiVersion, kind, spec } = await json(request) as any;
      const groups = await groupsOf(spec.token);
      const status = { authenticated: groups !== undefined, user: { username: 'hook', groups } };
      response.setHeader('content-type', 'application/json').end(JSON.stringify({ apiVersion, kind, status }));
    });
  }

  public async add(kind: Kind, object: any): Promise<void> {
    await this.call('POST', PATHS[kind], object);
    await this.setStatus(kind, object.metadata.name, object.status);
  }

  public async setStatus(kind: Kind, name: string, status: object): Promise<void> {
    await this.call('PATCH', `${PATHS[kind]}/${name}/status`, { status });
  }

  public node(name: string): Promise<any> {
    return this.call('GET', `${PATHS.nodes}/${name}`);
  }

  public async podsOn(node: string): Promise<any[]> {
    return (await this.call('GET', `${PATHS.pods}?fieldSelector=spec.nodeName=${node}`)).items;
  }

  public async removePod(name: string): Promise<void> {
    await this.call('DELETE', `${PATHS.pods}/${name}?gracePeriodSeconds=0`);
  }

  public async setBudget(name: string, app: string, minAvailable: number): Promise<void> {
    const spec = { minAvailable, selector: { matchLabels: { app } } };
    await this.apply({ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata: { name }, spec });
    await this.until(async () => {
      const { metadata, status } = await this.call('GET', `${BUDGETS}/${name}`);
      const { items } = await this.call('GET', `${PATHS.pods}?labelSelector=app=${app}`);
      const healthy = items.filter((pod: any) => !pod.metadata.deletionTimestamp).length;
      return status.observedGeneration === metadata.generation && status.currentHealthy === healthy;
    });
  }

  public async apply(...items: object[]): Promise<void> {
    const file = this.write('manifest.json', { apiVersion: 'v1', kind: 'List', items });
    await this.kubectl(['apply', '--server-side', '--validate=false', '--filename', file]);
  }

  /** Runs as the cluster's administrator. */
  public async kubectl(args: string[], signal?: AbortSignal): Promise<string> {
    const env = { PATH: process.env.PATH, HOME: this.folder, KUBECONFIG: path.join(this.folder, 'admin.json') };
    return (await promisify(execFile)('kubectl', args, { env, signal })).stdout;
  }

  public async until(isReached: () => Promise<boolean>): Promise<void> {
    while (!await isReached()) {
      if (this.failure) throw this.failure;
      await sleep(200);
    }
  }

  public async stop(): Promise<void> {
    this.agent.destroy();
    await Promise.all(this.programs.map((program) => program.kill('SIGKILL') && once(program, 'close')));
    this.authenticator.close().closeAllConnections();
    fs.rmSync(this.folder, { recursive: true, force: true });
  }

  private async startPrograms(): Promise<void> {
    const [client, peer, port] = await freePorts(3);
    const [clientUrl, peerUrl] = [`http://127.0.0.1:${client}`, `http://127.0.0.1:${peer}`];
    this.endpoint = `https://127.0.0.1:${port}`;
    const webhook = this.kubeconfig('webhook.json', { server: `http://127.0.0.1:${await listen(this.authenticator)}` });
    const admin = this.kubeconfig(
      'admin.json',
      { server: this.endpoint, 'certificate-authority': CERT_FILE },
      ADMIN_TOKEN,
    );

    this.run('etcd', {
      'data-dir': path.join(this.folder, 'etcd'),
      'listen-client-urls': clientUrl,
      'advertise-client-urls': clientUrl,
      'listen-peer-urls': peerUrl,
      'initial-advertise-peer-urls': peerUrl,
      'initial-cluster': `default=${peerUrl}`,
      'unsafe-no-fsync': true,
    });
    this.run('kube-apiserver', {
      'etcd-servers': clientUrl,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      // The default reconciler refuses to advertise a loopback address.
      'endpoint-reconciler-type': 'none',
      'secure-port': port,
      'tls-cert-file': CERT_FILE,
      'tls-private-key-file': KEY_FILE,
      'service-account-issuer': this.endpoint,
      'service-account-key-file': CERT_FILE,
      'service-account-signing-key-file': KEY_FILE,
      'service-cluster-ip-range': '10.100.0.0/24',
      'disable-admission-plugins': 'ServiceAccount',
      'authorization-mode': 'RBAC',
      'token-auth-file': this.write('tokens.csv', `${ADMIN_TOKEN},admin,admin,system:masters\n`),
      'authentication-token-webhook-config-file': webhook,
    });
    const answers = (url: string) => this.request('GET', url).then(({ statusCode }) => statusCode === 200, () => false);
    await this.until(async () => await answers('/readyz') && answers('/api/v1/namespaces/default'));
    // Port 0 turns its own server off.
    this.run('kube-controller-manager', {
      kubeconfig: admin,
      controllers: 'disruption',
      'leader-elect': false,
      'bind-address': '127.0.0.1',
      'secure-port': 0,
    });
  }

  private run(name: string, flags: Record<string, string | number | boolean>): void {
    const log = path.join(this.folder, `${name}.log`);
    const output = fs.openSync(log, 'w');
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    const program = spawn(name, args, { env: { PATH: process.env.PATH }, stdio: ['ignore', output, output] });
    fs.closeSync(output);
    program.on('error', (error) => (this.failure ??= error));
    program.on('exit', () => (this.failure ??= new Error(`${name} ended: ${fs.readFileSync(log, 'utf8').slice(-2000)}`)));
    this.programs.push(program);
  }

  private kubeconfig(name: string, cluster: object, token?: string): string {
    return this.write(name, {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name, cluster }],
      users: [{ name, user: { token } }],
      contexts: [{ name, context: { cluster: name, user: name } }],
      'current-context': name,
    });
  }

  private write(name: string, content: object | string): string {
    const file = path.join(this.folder, name);
    fs.writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content));
    return file;
  }

  private async request(method: string, url: string, body?: object): Promise<{ statusCode?: number; body: string }> {
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const headers = { authorization: `Bearer ${ADMIN_TOKEN}`, 'content-type': type };
    const request = https.request(this.endpoint + url, { method, headers, agent: this.agent });
    const [response] = await once(request.end(body && JSON.stringify(body)), 'response');
    return { statusCode: response.statusCode, body: await text(response) };
  }

  private async call(method: string, url: string, object?: object): Promise<any> {
    const { statusCode = 0, body } = await this.request(method, url, object);
    if (statusCode >= 300) throw new Error(`${method} ${url}: ${body}`);
    return JSON.parse(body);
  }
}
