import { DescribeLaunchTemplateVersionsCommand, EC2Client } from '@aws-sdk/client-ec2';
import { GetInstanceProfileCommand, IAMClient } from '@aws-sdk/client-iam';
import { Machine } from '../leases/machine';
import type { Instance } from '../stand-in/account';
import type { DeployedStack } from './deployed-stack';

/** The user data and the role that the group's launch template gives a new instance. */
async function launchSettings({ group, emulator: { miniStack } }: DeployedStack) {
  const { LaunchTemplateId, Version } = group.properties.LaunchTemplate;
  const { LaunchTemplateVersions } = await miniStack.client(EC2Client)
    .send(new DescribeLaunchTemplateVersionsCommand({ LaunchTemplateId, Versions: [Version] }));
  const { UserData, IamInstanceProfile } = LaunchTemplateVersions![0].LaunchTemplateData!;
  const { InstanceProfile } = await miniStack.client(IAMClient)
    .send(new GetInstanceProfileCommand({ InstanceProfileName: IamInstanceProfile!.Arn!.split('/').at(-1) }));
  return { userData: Buffer.from(UserData!, 'base64').toString(), roleArn: InstanceProfile!.Roles![0].Arn! };
}

/** An instance that takes jobs. It has run the deployed user data, and uses the real AWS CLI under its own role. */
export class Worker {
  public machine?: Machine;

  constructor(private readonly stack: DeployedStack, private readonly instance: Instance) {}

  public async boot(): Promise<void> {
    const { instance, stack: { emulator: { miniStack } } } = this;
    const { userData, roleArn } = await launchSettings(this.stack);
    const { accessKeyId, secretAccessKey, sessionToken } = await miniStack.assume(roleArn, instance.id);
    const env = {
      ...miniStack.env,
      AWS_ACCESS_KEY_ID: accessKeyId,
      AWS_SECRET_ACCESS_KEY: secretAccessKey,
      AWS_SESSION_TOKEN: sessionToken,
    };
    // The released client has no agent, and knows no SCALE_IN_LEASE_ROOT.
    const hasAgent = userData.includes('SCALE_IN_LEASE_ROOT');
    const confined = hasAgent ? userData : userData.replaceAll('/usr/local/bin', '$SCALE_IN_LEASE_ROOT/usr/local/bin');
    this.machine = await Machine.start({ env }, { id: instance.id, userData: confined, realTools: true });
    Object.defineProperty(this.machine.metadata, 'targetState', {
      get: () => (instance.lifecycleState === 'InService' ? 'InService' : 'Terminated'),
    });
    if (hasAgent) await this.machine.startAgent();
  }

  /** Returns once a job runs under a lease of this name. The result lets the job end, and gives its exit status. */
  public async startJob(leaseName: string): Promise<() => Promise<number | null>> {
    const script = 'scale-in-lease acquire "$0" --pid $$ && echo started && cat';
    const { process: job, output, ended } = this.machine!.spawn(this.machine!.sh, ['-c', script, leaseName]);
    await this.stack.until(`${leaseName} has started`, () => output.stdout || job.exitCode !== null);
    if (!output.stdout) throw new Error(`${leaseName} was refused with status ${job.exitCode}: ${output.stderr}`);
    return async () => {
      job.stdin!.end();
      return (await ended).status;
    };
  }
}
