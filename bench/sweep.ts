/** What a hook's sweep costs each minute, in time, memory and calls against Auto Scaling's rate limit. */
import { DrainHook, HookStep, Signal } from '../src';
import { lifecycleEvent, scheduledEvent } from '../test/hooks/events';
import { Fleet, HOOK_APIS } from '../test/hooks/fleet';
import { StandIn } from '../test/stand-in/server';
import { stackWithGroup } from '../test/support/app';
import { Deployment } from '../test/support/deployment';
import { FunctionProcess } from '../test/support/function-process';
import { median, untilIdle, type Row } from './measure';

const FLEETS = [
  { members: 10, draining: 0 },
  { members: 1000, draining: 0 },
  { members: 30_000, draining: 0 },
  { members: 30_000, draining: 100 },
  { members: 30_000, draining: 2000 },
];
const ROUNDS = 3;

export async function run(): Promise<Row[]> {
  const { stack, autoScalingGroup } = stackWithGroup();
  new DrainHook(stack, 'Drain', { autoScalingGroup, steps: [HookStep.awaitSignal(Signal.tag('jobs'), 0)] });
  const deployment = Deployment.of(stack);
  await untilIdle();

  const rows = [];
  for (const { members, draining } of FLEETS) {
    const aws = await StandIn.start(...HOOK_APIS);
    const dispatch = new FunctionProcess(
      deployment.function(deployment.id('AWS::Lambda::Function', /Dispatch/)),
      aws.env,
    );
    const fleet = new Fleet(aws, deployment);
    const instances = Array.from({ length: members }, () => aws.account.launch());
    const sweep = () => dispatch.invoke(scheduledEvent(fleet.now));
    await sweep();
    for (const instance of instances.slice(0, draining)) {
      await dispatch.invoke(lifecycleEvent(fleet.drain(instance, { lost: true })));
    }

    aws.calls = [];
    const sweeps = [];
    for (let round = 0; round < ROUNDS; round++) sweeps.push(await sweep());
    const calls = aws.calls.filter(({ service }) => service === 'autoscaling').length / ROUNDS;
    const megabytes = Math.round(sweeps[ROUNDS - 1].peakMemory / 2 ** 20);
    rows.push({
      work: `Warm sweep, ${members.toLocaleString('en')} members, ${draining.toLocaleString('en')} draining`,
      result: `${median(sweeps.map(({ ms }) => ms)).toFixed(0)} ms, ${megabytes} MB, ${calls} Auto Scaling ${calls === 1 ? 'call' : 'calls'}`,
    });
    await Promise.all([dispatch.stop(), aws.stop()]);
  }
  return rows;
}
