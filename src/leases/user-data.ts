import { Stack } from 'aws-cdk-lib';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import type { Construct } from 'constructs';
import type { Rendered } from '../private/cfn';
import { atSynth, fail, warn } from '../private/errors';
import type { Group } from '../private/group';

const USER_DATA_LIMIT = 16_384;
/** On the low side, so that user data that fits is never refused. */
const DEPLOY_TIME_VALUE_SIZE = 3;
const BY_HAND = 'Leave installClient out, and put installCommands() in the image build or in a shell script that the instances run.';
const SHELL_SCRIPT = /^#!.*\b(ba|da|k|z)?sh\b/;

/** For each piece of user data, the `WorkLeases` whose groups run it, and whether each installs its client there. */
const claims = new WeakMap<ec2.UserData, Map<Construct, boolean>>();

/**
 * Refuses two groups with leases that share user data, as they do when they share a launch template, if either
 * installs its client there. One group's jobs would lease in the other's table, and its drain would see none of them.
 *
 * @internal
 */
export function claimUserData(scope: Construct, { userData, path }: Group, installs: boolean): void {
  if (!userData) return;
  const others = claims.getOrInsert(userData, new Map());
  for (const [other, otherInstalls] of others) {
    if (installs || otherInstalls) {
      fail(scope, `the group ${path} shares its launch template or user data with the group of ${other.node.path}, and installClient can put only one lease table in it, so one group's drains would not wait for its jobs. Give each group a launch template and user data of its own.`);
    }
  }
  others.set(scope, installs);
}

function userDataOf(scope: Construct, { l2, path, runsWindows, userData }: Group): ec2.UserData {
  if (!l2) {
    fail(scope, `installClient needs an AutoScalingGroup construct of this app, and ${path} is an L1 or imported group. ${BY_HAND}`);
  }
  if (runsWindows) {
    fail(scope, `installClient needs Linux, and the group ${path} runs Windows. Leave installClient out, and write leases to the table from your own code.`);
  }
  return userData
    ?? fail(scope, `installClient needs user data, and the launch template of the group ${path} has none that this app can add to. Give the template userData: UserData.forLinux(). Or: ${BY_HAND}`);
}

/** Multipart user data has its parts in base 64. */
function sizeOf(value: Rendered): number {
  if (typeof value === 'string') return Buffer.byteLength(value);
  if (value['Fn::Base64']) return Math.ceil(sizeOf(value['Fn::Base64']) / 3) * 4;
  const parts: Rendered = value['Fn::Join']?.[1];
  return Array.isArray(parts) ? parts.reduce((sum, part) => sum + sizeOf(part), 0) : DEPLOY_TIME_VALUE_SIZE;
}

function problems(scope: Construct, userData: ec2.UserData, { Properties }: Rendered, path: string): string[] {
  const text = userData.render();
  const size = sizeOf(Stack.of(scope).resolve(text));
  const overrides = Properties.MixedInstancesPolicy?.LaunchTemplate?.Overrides;
  const found = [];
  if (!('addUserDataPart' in userData) && !SHELL_SCRIPT.test(text)) {
    found.push(`installClient adds shell commands, and the user data of the group ${path} begins with ${JSON.stringify(text.split('\n', 1)[0].slice(0, 40))} where a shell script has #!/bin/sh. Use MultipartUserData with a default shell part. Or: ${BY_HAND}`);
  }
  if (Array.isArray(overrides) && overrides.some((override) => override.LaunchTemplateSpecification)) {
    found.push(`installClient reaches one launch template, and the group ${path} has overrides with templates of their own. ${BY_HAND}`);
  }
  if (size > USER_DATA_LIMIT) {
    found.push(`With the client, the user data of the group ${path} takes at least ${size} bytes, and EC2 allows ${USER_DATA_LIMIT}. Shorten it. Or: ${BY_HAND}`);
  }
  return found;
}

function replacingPolicy({ UpdatePolicy = {} }: Rendered): string | undefined {
  if (String(UpdatePolicy.AutoScalingReplacingUpdate?.WillReplace) === 'true') return 'AutoScalingReplacingUpdate';
  return ['AutoScalingRollingUpdate', 'AutoScalingInstanceRefresh'].find((name) => UpdatePolicy[name]);
}

/**
 * Appends the commands to the group's user data, and checks at synthesis that every instance will run them.
 *
 * @internal
 */
export function addToUserData(scope: Construct, group: Group, commands: string[]): void {
  const userData = userDataOf(scope, group);
  const earlier = userData.render();
  userData.addCommands(...commands);

  atSynth(scope, () => {
    const rendered = group.rendered();
    const policy = replacingPolicy(rendered);
    if (policy) {
      warn(scope, 'installClientReplacesInstances', `installClient changes the user data of the group ${group.path}, so its update policy ${policy} will replace the running instances in the deployment that adds it. They hold no leases yet, so nothing waits for their work.`);
    }
    if (earlier.includes('scale-in-lease')) {
      warn(scope, 'clientInstalledLate', `The user data of the group ${group.path} mentions scale-in-lease before the client is installed. Add those commands after creating this construct.`);
    }
    return problems(scope, userData, rendered, group.path);
  });
}
