/** The scripted hooks of `script.ts`, synthesized. */
import { Function } from 'aws-cdk-lib/aws-lambda';
import { DrainHook, HookStep, LaunchHook } from '../../src';
import { lambdaInvoke } from '../stand-in/lambda-invoke';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';
import { useHooks } from './harness';

/** Each step invokes the function of that name. Synthesis waits for the first use. */
export function deploying(steps: { launch?: string[]; drain?: string[] }): () => Deployment {
  let deployment: Deployment;
  const synthesize = () => {
    const { stack, autoScalingGroup } = stackWithGroup();
    const invoking = (name: string) =>
      HookStep.invoke(Function.fromFunctionName(stack, `${name}${stack.node.children.length}`, name));
    if (steps.launch) new LaunchHook(stack, 'Ready', { autoScalingGroup, steps: steps.launch.map(invoking) });
    if (steps.drain) new DrainHook(stack, 'Drain', { autoScalingGroup, steps: steps.drain.map(invoking) });
    return Deployment.of(stack);
  };
  return () => deployment ??= synthesize();
}

export const useScriptedHooks = () => useHooks(lambdaInvoke);
