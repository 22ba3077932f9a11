/** What the cluster steps cost: the time of a turn in the deployed function, and the calls of long drains. */
import { Duration, type Stack } from 'aws-cdk-lib';
import { Cluster } from 'aws-cdk-lib/aws-ecs';
import { HookStep } from '../src';
import type { SignalSettings } from '../src/core/signal-settings';
import type { StepSettings } from '../src/core/step-settings';
import { Fleet, HOOK_APIS } from '../test/hooks/fleet';
import { MemoryFleet } from '../test/hooks/memory';
import { CLUSTERS } from '../test/kubernetes/apps';
import { CERT, nodeOf, podOf } from '../test/kubernetes/cluster';
import { StandInCluster } from '../test/kubernetes/stand-in';
import { privateDnsNameOf } from '../test/stand-in/ec2';
import { ecs, ecsState } from '../test/stand-in/ecs';
import { eks, eksState } from '../test/stand-in/eks';
import { StandIn } from '../test/stand-in/server';
import { hooked } from '../test/steps/hooked';
import type { Deployment } from '../test/support/deployment';
import { medians, untilIdle, type Row } from './measure';

const ROUNDS = 3;
const HOUR = 3600;
/** Fields that nothing reads, so that a pod or a node weighs about 10 KB, as a real one does. */
const BULK = { bulk: Array.from({ length: 100 }, (_, n) => ({ name: `field-${n}`, value: 'x'.repeat(70) })) };

const timeout = Duration.hours(12);
const eksCluster = ({ stack, vpc }: { stack: Stack; vpc: unknown }) => CLUSTERS['imported aws-eks-v2'](stack, vpc);
const HOOKS = {
  wait: hooked(() => [HookStep.wait(Duration.minutes(1))]),
  drainKubernetes: hooked((given) => [HookStep.drainKubernetes(eksCluster(given))], { timeout }),
  awaitKubernetesNode: hooked((given) => [HookStep.awaitKubernetesNode(eksCluster(given))], { launch: true }),
  drainEcs: hooked(({ stack }) => [HookStep.drainEcs(new Cluster(stack, 'Ecs'), { ignoreTaskFamilies: ['monitor'] })], {
    timeout,
  }),
};

interface World {
  pods?: number;
  tasks?: number;
  /** With other nodes, the instance's own has a custom name and is listed last. */
  otherNodes?: number;
}

/** Starts one action on a busy instance, with cold functions, and gives what `measure` makes of it. */
async function withAction<Result>(deployment: Deployment, world: World, measure: (fleet: Fleet) => Promise<Result>) {
  const aws = await StandIn.start(...HOOK_APIS, ecs, eks);
  const cluster = await StandInCluster.start();
  const fleet = new Fleet(aws, deployment);
  cluster.now = () => fleet.now;
  aws.account.state(eksState).set('shared', { endpoint: cluster.endpoint, certificate: CERT });

  const instance = aws.account.launch();
  const { pods = 0, tasks = 0, otherNodes = 0 } = world;
  const node = otherNodes > 0 ? 'custom' : privateDnsNameOf(instance);
  for (let n = 0; n < otherNodes; n++) await cluster.add('nodes', nodeOf(`node-${n}`, `i-${n}`, BULK));
  await cluster.add('nodes', nodeOf(node, instance.id, BULK));
  for (let n = 0; n < pods; n++) await cluster.add('pods', podOf(`pod-${n}`, node, { spec: BULK }));
  await cluster.add('pods', podOf('job', node, { owner: 'Job' }));
  const hosts = aws.account.state(ecsState);
  const host = hosts.register(instance.id);
  for (let n = 0; n < tasks; n++) hosts.run(host, { family: n % 2 ? 'monitor' : 'job' });

  if (deployment === HOOKS.awaitKubernetesNode()) fleet.launch(instance);
  else fleet.drain(instance);
  try {
    return await measure(fleet);
  } finally {
    await Promise.all([fleet.stop(), aws.stop(), cluster.stop()]);
  }
}

/** The slowest turn of the first ten seconds, which is the one that loads the step and does the work. */
async function slowestTurn(work: string, deployment: Deployment, world: World = {}): Promise<Row> {
  let memory = 0;
  const [ms] = await medians(ROUNDS, () => withAction(deployment, world, async (fleet) => {
    await fleet.run(10);
    const turns = fleet.invocations.filter(({ logicalId }) => logicalId.includes('Advance'));
    const failure = fleet.logs.find((line) => JSON.stringify(line).includes('retrying')) ?? fleet.errors[0];
    if (failure) throw new Error(`${work}: ${failure.message}`);
    memory = Math.max(memory, turns.at(-1)!.peakMemory / 2 ** 20);
    return Math.max(...turns.map((turn) => turn.ms));
  }));
  const result = `${ms.toFixed(0)} ms, ${memory.toFixed(0)} MB`;
  return { work: `Cold turn, ${work}`, result, goal: 'within the function\'s 256 MB', met: memory < 256 };
}

/** A thousand busy instances drain together. It counts the calls to a service once they have been open for an hour. */
async function sharedRate(work: string, step: StepSettings, service: string, limit: number): Promise<Row> {
  const fleet = new MemoryFleet([ecs]);
  fleet.addHook('terminate', { steps: [step], timeout: 12 * HOUR, onFailure: 'CONTINUE' });
  const hosts = fleet.aws.account.state(ecsState);
  hosts.services.set('logs', 'DAEMON');
  for (let n = 0; n < 1000; n++) {
    const instance = fleet.aws.account.launch({ tags: { jobs: '1' } });
    hosts.run(hosts.register(instance.id, 'logs'));
    fleet.drain(instance);
  }
  await fleet.run(HOUR);
  fleet.aws.calls = [];
  await fleet.run(HOUR / 2);
  // ECS's reads of services are fewer, and have a limit of their own.
  const calls = fleet.aws.calls.filter((call) => call.service === service && !call.operation.endsWith('Services'));
  const rate = calls.length / (HOUR / 2);
  const result = `${rate.toFixed(1)} ${service} calls a second, simulated`;
  return { work: `1,000 open drains, ${work}`, result, goal: `under a fifth of ${limit}`, met: rate < limit / 5 };
}

export async function run(): Promise<Row[]> {
  for (const synthesize of Object.values(HOOKS)) synthesize();
  await untilIdle();
  const untilNone = (signal: SignalSettings): StepSettings => ({ kind: 'awaitSignal', signal, atMost: 0 });
  return [
    await slowestTurn('wait', HOOKS.wait()),
    await slowestTurn('awaitKubernetesNode', HOOKS.awaitKubernetesNode()),
    await slowestTurn('drainKubernetes, 10 pods', HOOKS.drainKubernetes(), { pods: 10 }),
    await slowestTurn('drainKubernetes, 250 pods', HOOKS.drainKubernetes(), { pods: 250 }),
    await slowestTurn('drainKubernetes, 1,000 pods', HOOKS.drainKubernetes(), { pods: 1000 }),
    await slowestTurn('drainKubernetes, a custom name among 5,000 nodes', HOOKS.drainKubernetes(), {
      otherNodes: 5000,
    }),
    await slowestTurn('drainEcs, 4 tasks', HOOKS.drainEcs(), { tasks: 4 }),
    await slowestTurn('drainEcs, 500 tasks', HOOKS.drainEcs(), { tasks: 500 }),
    await sharedRate('drainEcs', { kind: 'drainEcs', cluster: 'workers' }, 'ecs', 20),
    await sharedRate('awaitSignal on ECS tasks', untilNone({ kind: 'ecsTasks', cluster: 'workers' }), 'ecs', 20),
    await sharedRate('awaitSignal on a tag', untilNone({ kind: 'tag', key: 'jobs' }), 'ec2', 20),
  ];
}
