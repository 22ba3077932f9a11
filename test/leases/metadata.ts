/** A mock of instance metadata that, like IMDSv2, answers only to a token. */
import { once } from 'node:events';
import * as http from 'node:http';
import type { AddressInfo } from 'node:net';

const CREDENTIALS = {
  Code: 'Success',
  AccessKeyId: 'role',
  SecretAccessKey: 'dummy',
  Token: 'dummy',
  Expiration: '2999-01-01T00:00:00Z',
};

export class Metadata {
  /** The paths that were asked for. */
  public readonly asked: string[] = [];
  /** Nothing is a 404. */
  public targetState?: string = 'InService';
  public spotNotice = false;
  /** Change it, and the tokens that were handed out have expired. */
  public token = 'first-token';

  private readonly server = http.createServer(({ method, url, headers }, response) => {
    this.asked.push(url!);
    if (method === 'PUT' && url === '/latest/api/token' && headers['x-aws-ec2-metadata-token-ttl-seconds']) {
      return void response.end(this.token);
    }
    if (headers['x-aws-ec2-metadata-token'] !== this.token) return void response.writeHead(401).end();
    const body = this.answer(url!.replace('/latest/meta-data/', ''));
    response.writeHead(body ? 200 : 404).end(body ?? 'Not Found');
  });

  constructor(private readonly id: string) {}

  public get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  public async start(): Promise<void> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
  }

  public async stop(): Promise<void> {
    this.server.closeAllConnections();
    await new Promise((resolve) => this.server.close(resolve));
  }

  private answer(path: string): string | undefined {
    return {
      'instance-id': this.id,
      'autoscaling/target-lifecycle-state': this.targetState,
      'spot/instance-action': this.spotNotice ? '{"action": "terminate", "time": "2027-01-01T00:02:00Z"}' : undefined,
      'iam/security-credentials/': 'worker',
      'iam/security-credentials/worker': JSON.stringify(CREDENTIALS),
    }[path];
  }
}
