import { Aws, Duration, Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { CALLER_TIMEOUT_MS } from '../core/names';
import type { PolicySettings } from '../core/policy-settings';
import { BundledFunction, EVERYTHING } from '../private/bundled-function';
import { fromRendered, render } from '../private/cfn';
import { checkInteger, fail, warn } from '../private/errors';
import type { Group } from '../private/group';
import { checkNetwork } from '../private/network';
import { allowDescribeInstances } from '../signals/instance';
import { Signal } from '../signals/signal';
import { defaultMemorySize, SMALL_MEMORY_SIZE } from './memory-size';
import { Preference } from './preference';
import { ZoneBalance, type CustomTerminationPolicyProps } from './props';
import { publish } from './publish';
import { RuleHost } from './rule-host';
import { tieBreaks } from './tie-break';
import { weightsIn } from './weights';

const LONGEST_TIMEOUT_MS = 900_000;

function checkProps(scope: Construct, props: CustomTerminationPolicyProps): void {
  const { memorySize, timeout, maxTerminating, zoneBalance } = props;
  const { reservedConcurrentExecutions: reserved, provisionedConcurrentExecutions: provisioned } = props;
  checkInteger(scope, 'maxTerminating', maxTerminating, 1);
  checkInteger(scope, 'reservedConcurrentExecutions', reserved, 2);
  if (reserved && provisioned && !Token.isUnresolved(reserved) && provisioned > reserved) {
    fail(scope, `provisionedConcurrentExecutions is ${provisioned}, but cannot exceed reservedConcurrentExecutions, which is ${reserved}. Raise that, or leave it out.`);
  }
  checkInteger(scope, 'memorySize', memorySize, 128, 10_240);
  if (memorySize !== undefined && !Token.isUnresolved(memorySize) && memorySize < SMALL_MEMORY_SIZE) {
    warn(scope, 'littleMemory', `With memorySize ${memorySize} the function has little CPU, and a cold start can outlast Auto Scaling's 2 seconds. Use ${SMALL_MEMORY_SIZE} or more.`);
  }
  const ms = timeout?.isUnresolved() ? undefined : timeout?.toMilliseconds();
  if (ms !== undefined && !(ms >= CALLER_TIMEOUT_MS && ms <= LONGEST_TIMEOUT_MS)) {
    fail(scope, `timeout is ${timeout!.toHumanString()}, but must be from 2 seconds, which is how long Auto Scaling waits, to 15 minutes.`);
  }
  if (zoneBalance !== undefined && !Object.values(ZoneBalance).includes(zoneBalance)) {
    fail(scope, `zoneBalance is "${zoneBalance}", but must be ZoneBalance.BEST_EFFORT or ZoneBalance.STRICT.`);
  }
}

function bindRules(rules: RuleHost, props: CustomTerminationPolicyProps): PolicySettings {
  const { protect = [], avoid = [] } = props;
  const hasRules = protect.length + avoid.length > 0;
  const prefer = props.prefer ?? (hasRules ? [] : [Preference.lowest(Signal.cpuUtilization())]);
  const settings = {
    protect: protect.map((rule) => rule._bind(rules)),
    avoid: avoid.length > 0 ? avoid.map((rule) => rule._bind(rules)) : undefined,
    prefer: [...prefer, ...tieBreaks(rules.host.scope, rules.host.group, props)].map((rule) => rule._bind(rules)),
    signals: rules.signals,
    strictZones: props.zoneBalance === ZoneBalance.STRICT || undefined,
    maxTerminating: props.maxTerminating,
    dryRun: props.dryRun || undefined,
  };
  const window = settings.avoid?.find((rule) => 'window' in rule);
  if (window) {
    fail(rules.host.scope, `avoid has Protection.${window.test}, which holds every instance or none, and so cannot say who goes last. Put it in protect.`);
  }
  return settings;
}

/** What the function reads beside the rules' signals: the group, and whether its stack is being deleted. */
function allowGroupReads({ host }: RuleHost, settings: PolicySettings): void {
  const { scope, group, handler } = host;
  const stack = Stack.of(scope);
  const protects = settings.protect.length > 0 || settings.avoid !== undefined;
  const hasBudget = settings.maxTerminating !== undefined;
  if (protects || hasBudget) {
    const anyStack = stack.formatArn({ service: 'cloudformation', resource: 'stack', resourceName: '*' });
    const resources = [group.resource?.stack === stack ? Aws.STACK_ID : anyStack];
    handler.allow(['autoscaling:DescribeAutoScalingGroups'], EVERYTHING);
    handler.allow(['cloudformation:DescribeStacks', 'cloudformation:DescribeStackResource'], { resources });
  } else {
    const readsWeights = () => !group.resource || weightsIn(render(group.resource)) === 'live';
    handler.allowIf(readsWeights, ['autoscaling:DescribeAutoScalingGroups'], EVERYTHING);
  }
  if (hasBudget) handler.allow(['autoscaling:DescribeWarmPool', 'autoscaling:DescribeScalingActivities'], EVERYTHING);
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
  const { logGroup, vpc, vpcSubnets, securityGroups, reservedConcurrentExecutions } = props;
  const defaultMemory = fromRendered(SMALL_MEMORY_SIZE, () => defaultMemorySize(group, settings));
  const handler = new BundledFunction(scope, 'Handler', {
    entry: 'policy',
    description: 'Chooses the instances that an Auto Scaling group terminates',
    memorySize: props.memorySize ?? Token.asNumber(defaultMemory),
    timeout: props.timeout ?? Duration.seconds(3),
    logGroup,
    vpc,
    vpcSubnets,
    securityGroups,
    reservedConcurrentExecutions,
  });

  const rules = new RuleHost({ scope, group, handler });
  const settings: PolicySettings = bindRules(rules, props);
  allowGroupReads(rules, settings);
  checkNetwork(rules.host, props.skipNetworkCheck);
  handler.configure(settings, () => ({ weights: group.resource ? weightsIn(group.rendered()) : 'live' }));
  handler.checkSizeOfSettings();
  return { handler, settings, version: publish(scope, handler.fn, settings) };
}
