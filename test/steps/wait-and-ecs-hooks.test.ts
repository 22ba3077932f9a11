/** What `wait`, `drainEcs` and `awaitSignal` synthesize. */
import { CfnParameter, Duration } from 'aws-cdk-lib';
import { CfnWarmPool } from 'aws-cdk-lib/aws-autoscaling';
import { Cluster } from 'aws-cdk-lib/aws-ecs';
import { DrainHook, HookStep, Signal, WorkLeases } from '../../src';
import { lengthOf, useHooks } from '../hooks/harness';
import { ecs, ecsState } from '../stand-in/ecs';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';
import { hooked } from './hooked';

// Nothing in this file may load them.
jest.mock('aws-cdk-lib/aws-eks', () => {
  throw new Error('aws-eks was loaded');
});
jest.mock('aws-cdk-lib/aws-eks-v2', () => {
  throw new Error('aws-eks-v2 was loaded');
});

const start = useHooks(ecs);
const drainEcs = ({ stack, vpc }, ignoreTaskFamilies = ['monitor']) =>
  HookStep.drainEcs(new Cluster(stack, 'Cluster', { vpc }), { ignoreTaskFamilies });
const waits = (...durations) => () => durations.map((duration) => HookStep.wait(duration));

test.each<[string, (given: any) => HookStep[], RegExp]>([
  ['a wait as long as the timeout', waits(Duration.hours(1)), /take 3600 seconds.*lengthen timeout/],
  ['waits that add up to it', waits(Duration.minutes(40), Duration.minutes(30)), /take 4200 seconds/],
  [
    'a wait that leaves later steps too little',
    waits(Duration.minutes(56), Duration.seconds(1)),
    /less the 300 seconds/,
  ],
  ['a wait of no time', waits(Duration.seconds(0)), /0 seconds. Give a longer/],
  ['a wait of a number', waits(30), /given 30, but needs a Duration/],
  [
    'a deploy-time wait',
    ({ stack }) => {
      return [HookStep.wait(Duration.seconds(new CfnParameter(stack, 'Wait', { type: 'Number' }).valueAsNumber))];
    },
    /fixed Duration/,
  ],
  ['a task family with a revision', (given) => [drainEcs(given, ['monitor:3'])], /with no revision/],
])('%s is refused', (_, steps, message) => {
  expect(hooked(steps)).toThrow(message);
});

test('a wait for idle time to fall is refused', () => {
  const { stack, autoScalingGroup } = stackWithGroup();
  const leases = new WorkLeases(stack, 'Leases', { autoScalingGroup });
  expect(() => leases.drainHook.addStep(HookStep.awaitSignal(Signal.idleTime(leases), 0))).toThrow(
    /lowest on a busy instance/,
  );
});

test('a hook with no Kubernetes step has nothing of them, and loads only its own step', async () => {
  const deployment = hooked(waits(Duration.millis(4500)))();
  expect(JSON.stringify(deployment.template)).not.toMatch(/eks:|EKS|kubernetes|DescribeStacks/);
  const fleet = start(deployment);
  const action = fleet.drain(fleet.aws.account.launch());
  await fleet.settle();
  const loaded = new Set(fleet.invocations.flatMap((invocation) => invocation.loaded));
  expect([lengthOf(action), ...[...loaded].filter((file) => file.endsWith('.step.js'))]).toEqual([5, 'wait.step.js']);
});

test('an ECS host that the warm pool reuses takes tasks again, and a new instance is not held up', async () => {
  const given = stackWithGroup();
  const { stack, autoScalingGroup } = given;
  new DrainHook(stack, 'Hook', { autoScalingGroup, steps: [drainEcs(given)] }).addAlarms();
  autoScalingGroup.addWarmPool({ reuseOnScaleIn: true });
  const fleet = start(Deployment.of(stack));
  expect(fleet.deployment.ids('AWS::CloudWatch::Alarm', /ResumeEcs.*Stalled/)).toHaveLength(1);

  const instance = fleet.aws.account.launch();
  const cluster = fleet.aws.account.state(ecsState);
  const host = cluster.register(instance.id);
  cluster.run(host, { family: 'monitor' });
  const drain = fleet.drain(instance, { destination: 'WarmPool' });
  await fleet.settle();
  expect([drain.result, host.status]).toEqual(['CONTINUE', 'DRAINING']);

  fleet.aws.calls = [];
  const launches = [fleet.launch(instance, { origin: 'WarmPool' }), fleet.launch(fleet.aws.account.launch())];
  await fleet.settle();
  expect([host.status, ...launches.map(lengthOf)]).toEqual(['ACTIVE', 0, 0]);
  expect(fleet.aws.calls.filter(({ operation }) => operation === 'ListContainerInstances')).toHaveLength(1);
});

test('a warm pool that reuses nothing, or is another group\'s, brings no launch hook', () => {
  const deployment = hooked((given) => {
    given.autoScalingGroup.addWarmPool({ reuseOnScaleIn: false });
    new CfnWarmPool(given.stack, 'Pool', {
      autoScalingGroupName: 'other',
      instanceReusePolicy: { reuseOnScaleIn: true },
    });
    return [drainEcs(given)];
  })();
  expect(deployment.ids('AWS::StepFunctions::StateMachine')).toHaveLength(1);
});
