import { Aws, Duration, Lazy, Stack, Token } from 'aws-cdk-lib';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { CALLER_TIMEOUT_MS } from '../core/names';
import type { PolicySettings } from '../core/policy-settings';
import { BundledFunction, EVERYTHING } from '../private/bundled-function';
import { render } from '../private/cfn';
import { checkInteger, fail, warn } from '../private/errors';
import type { Group } from '../private/group';
import { checkNetwork } from '../private/network';
import { allowDescribeInstances } from '../signals/instance';
import { Signal } from '../signals/signal';
import { Preference } from './preference';
import { ZoneBalance, type CustomTerminationPolicyProps } from './props';
import { publish } from './publish';
import { RuleHost } from './rule-host';
import { weightsIn } from './weights';

const FULL_VCPU_MB = 1769;
const SLOW_BELOW_MB = 512;

function checkProps(scope: Construct, props: CustomTerminationPolicyProps): void {
  const { memorySize, timeout, maxTerminating, zoneBalance, reservedConcurrentExecutions: reserved, provisionedConcurrentExecutions: provisioned } = props;
  checkInteger(scope, 'maxTerminating', maxTerminating, 1);
  checkInteger(scope, 'reservedConcurrentExecutions', reserved, 2);
  if (reserved && provisioned && !Token.isUnresolved(reserved) && provisioned > reserved) {
    fail(scope, `provisionedConcurrentExecutions is ${provisioned}, but cannot exceed reservedConcurrentExecutions, which is ${reserved}. Raise that, or leave it out.`);
  }
  checkInteger(scope, 'memorySize', memorySize, 128, 10_240);
  if (memorySize !== undefined && !Token.isUnresolved(memorySize) && memorySize < SLOW_BELOW_MB) {
    warn(scope, 'littleMemory', `With memorySize ${memorySize} the function has little CPU, and a cold start can outlast Auto Scaling's 2 seconds. Use ${SLOW_BELOW_MB} or more.`);
  }
  if (timeout && !timeout.isUnresolved() && !(timeout.toMilliseconds() >= CALLER_TIMEOUT_MS && timeout.toMilliseconds() <= 900_000)) {
    fail(scope, `timeout is ${timeout.toHumanString()}, but must be from 2 seconds, which is how long Auto Scaling waits, to 15 minutes.`);
  }
  if (zoneBalance !== undefined && !Object.values(ZoneBalance).includes(zoneBalance)) {
    fail(scope, `zoneBalance is "${zoneBalance}", but must be ZoneBalance.BEST_EFFORT or ZoneBalance.STRICT.`);
  }
}

/** What the function reads beside the rules' signals: the group, and whether its stack is being deleted. */
function allowGroupReads({ host }: RuleHost, settings: PolicySettings): void {
  const { scope, group, handler } = host;
  const protects = settings.protect.length > 0 || settings.avoid !== undefined;
  const hasBudget = settings.maxTerminating !== undefined;
  if (protects || hasBudget) {
    const isOwnStack = group.resource?.stack === Stack.of(scope);
    const stacks = isOwnStack ? Aws.STACK_ID : Stack.of(scope).formatArn({ service: 'cloudformation', resource: 'stack', resourceName: '*' });
    handler.allow(['autoscaling:DescribeAutoScalingGroups'], EVERYTHING);
    handler.allow(['cloudformation:DescribeStacks', 'cloudformation:DescribeStackResource'], { resources: [stacks] });
  } else {
    handler.allowIf(() => !group.resource || weightsIn(render(group.resource)) === 'live', ['autoscaling:DescribeAutoScalingGroups'], EVERYTHING);
  }
  if (hasBudget) handler.allow(['autoscaling:DescribeWarmPool'], EVERYTHING);
  // The group does not tell the purchase option of members that were not offered.
  if (protects && !settings.strictZones) allowDescribeInstances(host);
}

/**
 * The bundled function with the policy's rules, and the version that holds them.
 *
 * @internal
 */
export function bundledHandler(scope: Construct, group: Group, props: CustomTerminationPolicyProps) {
  checkProps(scope, props);
  const { protect = [], avoid = [], logGroup, vpc, vpcSubnets, securityGroups, reservedConcurrentExecutions } = props;
  const handler = new BundledFunction(scope, 'Handler', {
    entry: 'policy',
    description: 'Chooses the instances that an Auto Scaling group terminates',
    memorySize: props.memorySize ?? FULL_VCPU_MB,
    timeout: props.timeout ?? Duration.seconds(3),
    logGroup,
    vpc,
    vpcSubnets,
    securityGroups,
    reservedConcurrentExecutions,
  });

  const rules = new RuleHost({ scope, group, handler });
  const prefer = props.prefer ?? (protect.length + avoid.length === 0 ? [Preference.lowest(Signal.cpuUtilization())] : []);
  const settings: PolicySettings = {
    protect: protect.map((rule) => rule._bind(rules)),
    avoid: avoid.length > 0 ? avoid.map((rule) => rule._bind(rules)) : undefined,
    prefer: prefer.map((rule) => rule._bind(rules)),
    signals: rules.signals,
    strictZones: props.zoneBalance === ZoneBalance.STRICT || undefined,
    maxTerminating: props.maxTerminating,
    dryRun: props.dryRun || undefined,
  };
  allowGroupReads(rules, settings);
  checkNetwork(rules.host, props.skipNetworkCheck);
  handler.configure({ ...settings, weights: Lazy.any({ produce: () => (group.resource ? weightsIn(group.declared()) : 'live') }) });
  // A version that still named a replaced log group or subnet would lose its metrics or its network.
  const network = vpc && [vpc.selectSubnets(vpcSubnets).subnetIds, handler.fn.connections.securityGroups.map(({ securityGroupId }) => securityGroupId)];
  const version: lambda.IVersion = publish(scope, handler.fn, settings, [logGroup?.logGroupName, network, props.memorySize, props.timeout?.toSeconds()]);
  return { handler, settings, version };
}
