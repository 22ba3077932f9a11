import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import * as http from 'node:http';
import * as path from 'node:path';
import { DescribeLaunchTemplateVersionsCommand, EC2Client } from '@aws-sdk/client-ec2';
import { GetInstanceProfileCommand, IAMClient } from '@aws-sdk/client-iam';
import { ROOT, run } from '../packaging/shell';
import type { Instance } from '../stand-in/account';
import type { DeployedStack } from './deployed-stack';
import { listen } from './emulator/ministack';

export interface Job {
  /** Lets the job end, and returns its exit status. */
  finish(): Promise<number>;
}

/** What an instance gets from its group's launch template. */
async function launchSettings({ group, emulator: { miniStack } }: DeployedStack, instance: Instance) {
  const { LaunchTemplateId, Version } = group.properties.LaunchTemplate;
  const { LaunchTemplateVersions } = await miniStack.client(EC2Client)
    .send(new DescribeLaunchTemplateVersionsCommand({ LaunchTemplateId, Versions: [Version] }));
  const { UserData, IamInstanceProfile } = LaunchTemplateVersions![0].LaunchTemplateData!;
  const { InstanceProfile } = await miniStack.client(IAMClient)
    .send(new GetInstanceProfileCommand({ InstanceProfileName: IamInstanceProfile!.Arn!.split('/').at(-1) }));
  const credentials = await miniStack.assume(InstanceProfile!.Roles![0].Arn!, instance.id);
  return { userData: Buffer.from(UserData!, 'base64').toString(), credentials };
}

/**
 * An instance's operating system, in a folder: the deployed user data, the real AWS CLI, and a mock of instance
 * metadata.
 */
export class Machine {
  private readonly root = path.join(this.stack.folder, this.instance.id);
  private readonly bin = path.join(this.root, 'usr', 'local', 'bin');
  private readonly processes: ChildProcess[] = [];
  private env!: Record<string, string>;
  private credentials!: object;

  private readonly metadata = http.createServer(({ url }, response) => {
    const body = {
      '/latest/api/token': 'token',
      '/latest/meta-data/instance-id': this.instance.id,
      '/latest/meta-data/autoscaling/target-lifecycle-state':
        this.instance.lifecycleState === 'InService' ? 'InService' : 'Terminated',
      '/latest/meta-data/iam/security-credentials/': 'role',
      '/latest/meta-data/iam/security-credentials/role': JSON.stringify(this.credentials),
    }[url!];
    response.writeHead(body ? 200 : 404).end(body);
  });

  constructor(private readonly stack: DeployedStack, private readonly instance: Instance) {}

  public async boot(): Promise<void> {
    const {
      userData,
      credentials: { accessKeyId, secretAccessKey, sessionToken },
    } = await launchSettings(this.stack, this.instance);
    const Expiration = '2999-01-01T00:00:00Z';
    this.credentials = {
      Code: 'Success',
      AccessKeyId: accessKeyId,
      SecretAccessKey: secretAccessKey,
      Token: sessionToken,
      Expiration,
    };
    this.env = {
      ...this.stack.emulator.miniStack.endpointEnv,
      PATH: [this.bin, path.join(ROOT, '.ci', 'tools', 'bin'), '/usr/bin', '/bin'].join(path.delimiter),
      SCALE_IN_LEASE_ROOT: this.root,
      AWS_EC2_METADATA_DISABLED: 'false',
      AWS_EC2_METADATA_SERVICE_ENDPOINT: `http://127.0.0.1:${await listen(this.metadata)}`,
    };
    fs.mkdirSync(this.root);
    // The released client knows no SCALE_IN_LEASE_ROOT, and has no agent.
    const hasAgent = userData.includes('SCALE_IN_LEASE_ROOT');
    await run(
      this.root,
      ['bash', '-ec', hasAgent ? userData : userData.replaceAll('/usr/local/bin', this.bin)],
      this.env,
    );
    if (hasAgent) this.start(['agent']);
  }

  /** Returns once a job runs under a lease of this name. */
  public async startJob(leaseName: string): Promise<Job> {
    const script = 'scale-in-lease acquire "$0" --pid $$ && echo started && cat';
    const job = this.start(['-c', script, leaseName], 'sh');
    let output = '';
    for (const stream of [job.stdout!, job.stderr!]) stream.on('data', (chunk) => output += chunk);
    const ended = once(job, 'close');
    await this.stack.until(`${leaseName} has started`, () => output.includes('started') || job.exitCode !== null);
    if (job.exitCode !== null) throw new Error(`${leaseName} was refused with status ${job.exitCode}: ${output}`);
    return {
      finish: async () => {
        job.stdin!.end();
        return (await ended)[0];
      },
    };
  }

  public powerOff(): void {
    for (const { pid } of this.processes) {
      try {
        process.kill(-pid!, 'SIGKILL');
      } catch {
        // All of that process group had ended.
      }
    }
    this.metadata.close().closeAllConnections();
  }

  private start(args: string[], program = 'scale-in-lease'): ChildProcess {
    const child = spawn(program, args, { env: this.env, detached: true });
    this.processes.push(child);
    return child;
  }
}
