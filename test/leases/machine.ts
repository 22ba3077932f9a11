/** A stand-in for an instance: the client as user data installs it, with mocks of instance metadata and STS. */
import { execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import * as http from 'node:http';
import type { AddressInfo } from 'node:net';
import * as os from 'node:os';
import * as path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { installCommands } from '../../src/leases/client';
import { KEY_PREFIX } from '../stand-in/dynamodb';
import type { Api, StandIn } from '../stand-in/server';
import { AwsError, query } from '../stand-in/wire';
import { REGION } from '../support/loopback';

export const TABLE = 'leases';
const UTILITIES = ['sh', 'cat', 'chmod', 'date', 'env', 'grep', 'mkdir', 'od', 'sed', 'sleep', 'sort', 'tr', 'true'];

export const stsState = () => ({ userId: 'AROAEXAMPLE:i-unset' });
export const sts: Api = {
  service: 'sts',
  protocol: query,
  throttle: new AwsError('Throttling', 'Rate exceeded'),
  operations: { GetCallerIdentity: (_, { account }) => ({ UserId: account.state(stsState).userId }) },
};

export interface MachineOptions {
  id?: string;
  /** What runs the client. Default: sh. */
  shell?: string;
  /** The real AWS CLI and curl, in place of a small CLI in Node and no curl. */
  realTools?: boolean;
  /** The client's `sleep` moves the client's `date` on and returns at once. Starts at this many seconds since the epoch. */
  fastClockFrom?: number;
  /** Seconds since boot, as the client sees them. Default: an hour. */
  uptime?: number;
  /** User data that installs the client. Default: one for `TABLE`. */
  userData?: string;
}

export interface Ending {
  status: number | null;
  signal: string | null;
  stdout: string;
  stderr: string;
}

export interface Running {
  process: ChildProcess;
  /** Resolves once the output has this text. */
  printed(text: string): Promise<void>;
  ended: Promise<Ending>;
}

export async function until(condition: () => unknown, what = String(condition)): Promise<void> {
  for (const deadline = performance.now() + 45_000; !await condition(); await sleep(10)) {
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${what}`);
  }
}

const which = (program: string) => execFileSync('/bin/sh', ['-c', `for d in $(echo "$PATH" | tr : ' '); do [ -x "$d/${program}" ] && echo "$d/${program}" && exit; done; echo "${program} is not on PATH" >&2; exit 1`]).toString().trim();

export class Machine {
  public static async start(aws: StandIn, options: MachineOptions = {}): Promise<Machine> {
    const machine = new Machine(aws, options);
    await once(machine.metadata.listen(0, '127.0.0.1'), 'listening');
    return machine;
  }

  public readonly id: string;
  public readonly directory = fs.mkdtempSync(path.join(os.tmpdir(), 'lease-client-'));
  public readonly client = path.join(this.directory, 'scale-in-lease');
  /** What the metadata mock was asked. */
  public readonly asked: string[] = [];
  /** What metadata gives as the target lifecycle state, each time it is asked. Nothing is a 404. */
  public targetState: () => string | undefined = () => 'InService';

  private readonly groups: number[] = [];
  private readonly metadata = http.createServer(({ method, url, headers }, response) => {
    this.asked.push(url!);
    const credentials = { Code: 'Success', AccessKeyId: 'role', SecretAccessKey: 'dummy', Token: 'dummy', Expiration: '2999-01-01T00:00:00Z' };
    const body = method === 'PUT' && url === '/latest/api/token'
      ? 'token'
      : headers['x-aws-ec2-metadata-token'] === 'token' && {
        '/latest/meta-data/instance-id': this.id,
        '/latest/meta-data/autoscaling/target-lifecycle-state': url!.endsWith('-state') ? this.targetState() : undefined,
        '/latest/meta-data/iam/security-credentials/': 'worker',
        '/latest/meta-data/iam/security-credentials/worker': JSON.stringify(credentials),
      }[url!];
    response.writeHead(body ? 200 : body === false ? 401 : 404).end(body || '');
  });

  private constructor(private readonly aws: StandIn, private readonly options: MachineOptions) {
    this.id = options.id ?? 'i-0123456789abcdef0';
    const { realTools, fastClockFrom, uptime = 3600, userData = installCommands({ table: TABLE, region: REGION, keyPrefix: KEY_PREFIX }).join('\n') } = options;
    // PATH has nothing else, which shows what the client needs.
    for (const program of [...UTILITIES, ...(realTools ? ['aws', 'curl'] : [])]) fs.symlinkSync(which(program), path.join(this.directory, program));
    if (!realTools) this.replace('aws', `exec '${process.execPath}' '${path.join(__dirname, 'small-aws-cli.js')}' "$@"`);
    if (fastClockFrom !== undefined) {
      const clock = path.join(this.directory, 'clock');
      fs.writeFileSync(clock, `${fastClockFrom}\n`);
      this.replace('date', `read -r now <'${clock}'; echo "$now"`);
      this.replace('sleep', `read -r now <'${clock}'; echo $((now + \${1%.*})) 1<>'${clock}'`);
    }
    const uptimeFile = path.join(this.directory, 'uptime');
    fs.writeFileSync(uptimeFile, `${uptime}.25 1.50\n`);
    execFileSync('/bin/sh', ['-ec', userData.replaceAll('/usr/local/bin', this.directory).replaceAll('/proc/uptime', uptimeFile)]);
  }

  public get env(): Record<string, string> {
    return { ...this.aws.env, PATH: this.directory, AWS_EC2_METADATA_SERVICE_ENDPOINT: `http://127.0.0.1:${(this.metadata.address() as AddressInfo).port}` };
  }

  /** What the fast clock shows. */
  public get clock(): number {
    return Number(fs.readFileSync(path.join(this.directory, 'clock'), 'utf8'));
  }

  /** Puts a shell script in a program's place, or takes the program away. */
  public replace(program: string, script?: string): void {
    fs.rmSync(path.join(this.directory, program), { force: true });
    if (script) fs.writeFileSync(path.join(this.directory, program), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }

  /** Starts `scale-in-lease ARGS` in a process group of its own. */
  public start(args: string[], env: Record<string, string | undefined> = {}): Running {
    this.aws.account.state(stsState).userId = `AROAEXAMPLE:${this.id}`;
    const child = spawn(which(this.options.shell ?? 'sh'), [this.client, ...args], { env: { ...this.env, ...env }, detached: true });
    this.groups.push(child.pid!);
    const output = { stdout: '', stderr: '' };
    child.stdout.on('data', (chunk) => output.stdout += chunk);
    child.stderr.on('data', (chunk) => output.stderr += chunk);
    child.stdin.on('error', () => {});
    return {
      process: child,
      printed: (text) => until(() => (output.stdout + output.stderr).includes(text), `"${text}"`),
      ended: once(child, 'close').then(([status, signal]) => ({ status, signal, ...output })),
    };
  }

  public run(args: string[], { input = '', env = {} }: { input?: string; env?: Record<string, string | undefined> } = {}): Promise<Ending> {
    const running = this.start(args, env);
    running.process.stdin!.end(input);
    return running.ended;
  }

  /** A job that runs until its input is closed. */
  public async startJob(): Promise<Running> {
    const job = this.start(['run', '--', 'sh', '-c', 'echo started; cat; echo finished']);
    await job.printed('started');
    return job;
  }

  /** Kills all that was started here, with no chance to release anything. */
  public crash(): void {
    for (const group of this.groups.splice(0)) {
      try {
        process.kill(-group, 'SIGKILL');
      } catch {
        // The group had ended.
      }
    }
  }

  public async stop(): Promise<void> {
    this.crash();
    this.metadata.closeAllConnections();
    await new Promise((resolve) => this.metadata.close(resolve));
    fs.rmSync(this.directory, { recursive: true, force: true, maxRetries: 5 });
  }
}
