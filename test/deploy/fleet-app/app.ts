/**
 * The app that the scenarios deploy, with today's library or the released one. The variable FLEET says what is in it.
 */
import { App, Aspects, Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import {
  CustomTerminationPolicy,
  HookStep,
  LaunchHook,
  Preference,
  Protection,
  Signal,
  WorkLeases,
} from 'cdk-scale-in';

export interface Fleet {
  stackName: string;
  size: number;
  /** The construct id of the group. */
  groupId?: string;
  /** Overrides of the group's properties. */
  groupProperties?: Record<string, unknown>;
  retainGroup?: boolean;
  /** Adds a policy that takes the oldest instance with neither this tag nor a lease. */
  protectTag?: string;
  launchCommand?: string;
  /** Adds `WorkLeases` with this construct id, and a step that runs `afterLeases` once they have ended. */
  leasesId?: string;
  afterLeases?: string;
  stopCommand?: string;
  env?: { account: string; region: string };
  /** An aspect gives every role this path, which replaces it. */
  rolePath?: string;
  /** Adds a resource that cannot be created, after all the others. */
  failAtTheEnd?: boolean;
  /** A text of the template, and what to put in its place. */
  corrupt?: [string, string];
}

const fleet: Fleet = JSON.parse(process.env.FLEET!);

class FleetStack extends Stack {
  protected _toCloudFormation() {
    const template = super._toCloudFormation();
    return fleet.corrupt ? JSON.parse(JSON.stringify(template).replaceAll(...fleet.corrupt)) : template;
  }

  /** With an `env`, the CDK would look the zones up. */
  public get availabilityZones() {
    return ['us-east-1a'];
  }
}

const stack = new FleetStack(new App(), fleet.stackName, { env: fleet.env });
const vpc = new ec2.Vpc(stack, 'Vpc', { subnetConfiguration: [{ name: 'Public', subnetType: ec2.SubnetType.PUBLIC }] });
const autoScalingGroup = new autoscaling.AutoScalingGroup(stack, fleet.groupId ?? 'Workers', {
  vpc,
  minCapacity: fleet.size,
  maxCapacity: 10,
  instanceType: new ec2.InstanceType('m7g.large'),
  machineImage: ec2.MachineImage.latestAmazonLinux2023(),
});
const group = autoScalingGroup.node.defaultChild as autoscaling.CfnAutoScalingGroup;
for (const [name, value] of Object.entries(fleet.groupProperties ?? {})) group.addPropertyOverride(name, value);
if (fleet.retainGroup) group.applyRemovalPolicy(RemovalPolicy.RETAIN);

const leases = fleet.leasesId
  ? new WorkLeases(stack, fleet.leasesId, { autoScalingGroup, installClient: true, stopCommand: fleet.stopCommand })
  : undefined;
if (fleet.afterLeases) leases!.drainHook.addStep(HookStep.runCommand([fleet.afterLeases]));
if (fleet.launchCommand) {
  const steps = [HookStep.runCommand([fleet.launchCommand])];
  new LaunchHook(stack, 'Ready', { autoScalingGroup, steps, timeout: Duration.hours(1) });
}
if (fleet.protectTag) {
  new CustomTerminationPolicy(stack, 'Policy', {
    autoScalingGroup,
    protect: [Protection.tagged(fleet.protectTag), ...(leases ? [Protection.leased(leases)] : [])],
    prefer: [Preference.highest(Signal.age())],
  });
}
if (fleet.rolePath) {
  Aspects.of(stack).add({ visit: (node) => void (node instanceof iam.CfnRole && (node.path = fleet.rolePath)) });
}
if (fleet.failAtTheEnd) {
  const policyDocument = { Statement: [{ Effect: 'Allow', Action: 's3:ListBucket', Resource: '*' }] };
  new iam.CfnPolicy(stack, 'Broken', {
    policyName: 'Broken',
    policyDocument,
    roles: ['no-such-role'],
  }).node.addDependency(group);
}
