import { DefaultResult } from 'aws-cdk-lib/aws-autoscaling';
import { DrainHook, LaunchHook, type HookStep } from '../../src';
import type { Fleet } from '../hooks/harness';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';

type Steps = (given: ReturnType<typeof stackWithGroup>) => HookStep[];

/** Synthesizes a hook with these steps when first called. It abandons on failure, so that the result tells. */
export function hooked(
  steps: Steps,
  { launch = false, inVpc = false, parameters = {}, ...props }: any = {},
): () => Deployment {
  let deployment: Deployment | undefined;
  return () => {
    if (deployment) return deployment;
    const given = stackWithGroup();
    const { stack, autoScalingGroup, vpc } = given;
    new (launch ? LaunchHook : DrainHook)(stack, 'Hook', {
      autoScalingGroup,
      steps: steps(given),
      onFailure: DefaultResult.ABANDON,
      vpc: inVpc ? vpc : undefined,
      ...props,
    });
    return (deployment = Deployment.of(stack, parameters));
  };
}

/** How each step of the fleet's only action ended. */
export const reportsOf = (fleet: Fleet) => fleet.records[0].steps;
