import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import * as http from 'node:http';
import * as https from 'node:https';
import type { AddressInfo } from 'node:net';
import * as path from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { AssumeRoleCommand, STSClient } from '@aws-sdk/client-sts';
import { ROOT, run } from '../../packaging/shell';
import type { Api } from '../../stand-in/server';
import { ACCOUNT, LOOPBACK_ENV, REGION } from '../../support/loopback';

const TOOLS = path.join(ROOT, '.ci', 'tools');
const ROOT_CREDENTIALS = { accessKeyId: 'test', secretAccessKey: 'test' };

/**
 * Types that MiniStack lacks, or cannot run without Docker, and their attributes.
 * Such a resource deploys as nothing, and its physical id is its stack's name.
 */
const INERT_TYPES = {
  'AWS::EC2::EIP': { AllocationId: 'eipalloc-0' },
  'AWS::EC2::FlowLog': {},
  'AWS::EC2::NatGateway': {},
  'AWS::EC2::SecurityGroupEgress': {},
  'AWS::EC2::SecurityGroupIngress': {},
  'AWS::ECS::CapacityProvider': {},
  'AWS::ECS::ClusterCapacityProviderAssociations': {},
  'AWS::EKS::AccessEntry': {},
  'AWS::EKS::Cluster': {
    Arn: `arn:aws:eks:${REGION}:${ACCOUNT}:cluster/{id}`,
    CertificateAuthorityData: '',
    ClusterSecurityGroupId: 'sg-0',
    Endpoint: 'https://127.0.0.1:9',
  },
  'Custom::AWSCDK-EKS-KubernetesResource': {},
};

export interface MiniStackOptions {
  /** For its certificate, its log and its functions' code. */
  folder: string;
  /** The stand-in, which answers the operations of these APIs once MiniStack's IAM has allowed them. */
  standInUrl: string;
  standInApis: Api[];
  /** What `call_back` in patches.py reaches. */
  callbacks: Record<string, (fields: any) => unknown>;
}

export async function listen(server: http.Server, port = 0): Promise<number> {
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

async function freePort(): Promise<number> {
  const server = http.createServer();
  const port = await listen(server);
  await once(server.close(), 'close');
  return port;
}

function operationsOf(apis: Api[]): Record<string, string[]> {
  const operations: Record<string, string[]> = {};
  for (const api of apis) (operations[api.signingName ?? api.service] ??= []).push(...Object.keys(api.operations));
  return operations;
}

/** MiniStack on 127.0.0.1, with IAM enforced. It speaks TLS, since the CDK's bootstrap bucket refuses plain HTTP. */
export class MiniStack {
  public static async start(options: MiniStackOptions): Promise<MiniStack> {
    const miniStack = new MiniStack(options, await freePort());
    await miniStack.spawn();
    return miniStack;
  }

  private process!: ChildProcess;
  private readonly certificate = path.join(this.options.folder, 'tls.crt');
  private readonly callbacks = http.createServer(async (request, response) => {
    try {
      response.end(JSON.stringify(await this.options.callbacks[request.url!.slice(1)](await json(request)) ?? null));
    } catch (error) {
      response.writeHead(500).end(String(error));
    }
  });

  private constructor(private readonly options: MiniStackOptions, private readonly port: number) {}

  /** The environment that points a program here, as the account's root user. */
  public get env(): Record<string, string> {
    return {
      ...LOOPBACK_ENV,
      AWS_ENDPOINT_URL: `https://127.0.0.1:${this.port}`,
      AWS_ACCESS_KEY_ID: ROOT_CREDENTIALS.accessKeyId,
      AWS_SECRET_ACCESS_KEY: ROOT_CREDENTIALS.secretAccessKey,
      AWS_CA_BUNDLE: this.certificate,
      NODE_EXTRA_CA_CERTS: this.certificate,
    };
  }

  public client<Client>(Type: new (config: any) => Client, credentials = ROOT_CREDENTIALS): Client {
    const requestHandler = { httpsAgent: new https.Agent({ ca: fs.readFileSync(this.certificate) }) };
    return new Type({ endpoint: this.env.AWS_ENDPOINT_URL, region: REGION, credentials, requestHandler });
  }

  /** Credentials of a role, such as a service would get. */
  public async assume(RoleArn: string, RoleSessionName: string) {
    const { Credentials } = await this.client(STSClient).send(new AssumeRoleCommand({ RoleArn, RoleSessionName }));
    const { AccessKeyId, SecretAccessKey, SessionToken } = Credentials!;
    return { accessKeyId: AccessKeyId!, secretAccessKey: SecretAccessKey!, sessionToken: SessionToken! };
  }

  /** MiniStack ends, with all its functions, when its input closes. So it never outlives the tests. */
  public async stop(): Promise<void> {
    const ended = once(this.process, 'exit');
    this.process.stdin!.end();
    if (this.isRunning) await ended;
    this.callbacks.close().closeAllConnections();
  }

  private get isRunning(): boolean {
    return this.process.exitCode === null && this.process.signalCode === null;
  }

  private async spawn(): Promise<void> {
    const { folder, standInUrl, standInApis } = this.options;
    const [key, log] = [path.join(folder, 'tls.key'), path.join(folder, 'ministack.log')];
    await run(folder, [
      'openssl',
      'req',
      '-x509',
      '-newkey',
      'ec',
      '-pkeyopt',
      'ec_paramgen_curve:prime256v1',
      '-nodes',
      '-subj',
      '/CN=127.0.0.1',
      '-addext',
      'subjectAltName=IP:127.0.0.1',
      '-keyout',
      key,
      '-out',
      this.certificate,
    ]);
    const callbackUrl = `http://127.0.0.1:${await listen(this.callbacks)}`;
    const settings = { callbackUrl, standInUrl, standInOperations: operationsOf(standInApis), inertTypes: INERT_TYPES };
    const output = fs.openSync(log, 'a');
    this.process = spawn(path.join(TOOLS, 'ministack', 'bin', 'python'), ['-I', path.join(__dirname, 'patches.py')], {
      cwd: folder,
      detached: true,
      stdio: ['pipe', output, output],
      env: {
        ...this.env,
        // Functions run on the first Node of this path.
        PATH: [path.dirname(process.execPath), '/usr/bin', '/bin'].join(path.delimiter),
        TMPDIR: folder,
        PATCH_SETTINGS: JSON.stringify(settings),
        // Left to itself, MiniStack listens on every interface, starts two more servers and looks for Docker.
        BIND_HOST: '127.0.0.1',
        MINISTACK_HOST: '127.0.0.1',
        GATEWAY_PORT: String(this.port),
        SFTP_ENABLED: '0',
        IOT_MTLS_ENABLED: '0',
        DOCKER_HOST: `unix://${folder}/no-docker`,
        LAMBDA_EXECUTOR: 'local',
        AUTH: 'true',
        MINISTACK_ACCOUNT_ID: ACCOUNT,
        USE_SSL: '1',
        MINISTACK_SSL_CERT: this.certificate,
        MINISTACK_SSL_KEY: key,
      },
    });
    fs.closeSync(output);
    await once(this.process, 'spawn');
    while (!fs.readFileSync(log, 'utf8').includes('Running on')) {
      if (!this.isRunning) throw new Error(`MiniStack ended before it listened:\n${fs.readFileSync(log, 'utf8')}`);
      await sleep(100);
    }
  }
}
