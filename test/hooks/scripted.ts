/** Hooks whose steps are functions that a test scripts, so that the engine is tested apart from any real step's service. */
import type { Stack } from 'aws-cdk-lib';
import { Function } from 'aws-cdk-lib/aws-lambda';
import { DrainHook, HookStep, LaunchHook, type DrainHookProps } from '../../src';
import { functionsState, lambdaInvoke } from '../stand-in/lambda-invoke';
import { ssm, ssmState } from '../stand-in/ssm';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';
import { useHooks, type Fleet } from './harness';

type Props = Partial<Omit<DrainHookProps, 'steps'>> & { steps: Array<string | HookStep> };

export const invokeStep = (stack: Stack, name: string) => HookStep.invoke(Function.fromFunctionName(stack, `${name}${stack.node.children.length}`, name));

/** A step that is a name invokes the function of that name. Synthesis waits for the first use. */
export function deploying(hooks: { launch?: Props; drain?: Props }): () => Deployment {
  let deployment: Deployment;
  const synthesize = () => {
    const { stack, autoScalingGroup } = stackWithGroup();
    const props = (given: Props) => ({ autoScalingGroup, ...given, steps: given.steps.map((step) => (typeof step === 'string' ? invokeStep(stack, step) : step)) });
    if (hooks.launch) new LaunchHook(stack, 'Ready', props(hooks.launch));
    if (hooks.drain) new DrainHook(stack, 'Drain', props(hooks.drain));
    return Deployment.of(stack);
  };
  return () => deployment ??= synthesize();
}

export const useScriptedHooks = () => useHooks(lambdaInvoke, ssm);

export interface StepCall {
  at: number;
  runId: string;
  [field: string]: any;
}

/** The function `name` waits for `seconds` from its first call in each run, and then answers `status`. Gives its calls as they come. */
export function script(fleet: Fleet, name: string, seconds = 0, status = 'done'): StepCall[] {
  const calls: StepCall[] = [];
  fleet.aws.account.state(functionsState).set(name, (event) => {
    calls.push({ ...event, at: fleet.now });
    return { status: fleet.now - calls.find(({ runId }) => runId === event.runId)!.at >= seconds * 1000 ? status : 'waiting' };
  });
  return calls;
}

/** How many times a step was begun. */
export const runsOf = (calls: StepCall[]) => new Set(calls.map(({ runId }) => runId)).size;

export const commandsOf = (fleet: Fleet) => fleet.aws.account.state(ssmState).commands;

export const callsTo = (fleet: Fleet, operation: string) => fleet.aws.calls.filter((call) => call.operation === operation);

/** Fails an operation for a span of seconds from now. */
export function failing(fleet: Fleet, operation: RegExp, fault: any, seconds = Infinity): void {
  const until = fleet.now + seconds * 1000;
  fleet.aws.fault = (call) => (operation.test(call.operation) && fleet.now < until ? fault : undefined);
}
