import type { AutoScalingGroupProps } from 'aws-cdk-lib/aws-autoscaling';
import { CustomTerminationPolicy, type CustomTerminationPolicyProps } from '../../src';
import { parseSettings } from '../../src/core/settings-variables';
import { autoScaling } from '../stand-in/auto-scaling';
import { cloudFormation } from '../stand-in/cloudformation';
import { cloudWatch } from '../stand-in/cloudwatch';
import { ec2 } from '../stand-in/ec2';
import { lifecycle } from '../stand-in/lifecycle';
import { StandIn, type Api } from '../stand-in/server';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';
import { FunctionProcess, invokeCold, type Invocation } from '../support/function-process';
import { VirtualPolicy } from './virtual-policy';

export const POLICY_APIS = [autoScaling, cloudFormation, cloudWatch, ec2, lifecycle];

/** Under jest the bundle's time passes slowly, so that a busy machine cannot make it miss its deadline. */
const PACE = process.env.JEST_WORKER_ID ? { slowdown: 30 } : {};

type Rules = Partial<CustomTerminationPolicyProps>;

/** Synthesizes a policy on an L2 group, and finds its bundle through the template. */
export function deployPolicy(
  rules: Rules | ((fleet: ReturnType<typeof stackWithGroup>) => Rules) = {},
  parameters = {},
  groupProps: Partial<AutoScalingGroupProps> = {},
) {
  const fleet = stackWithGroup(groupProps);
  new CustomTerminationPolicy(fleet.stack, 'Policy', {
    autoScalingGroup: fleet.autoScalingGroup,
    ...(typeof rules === 'function' ? rules(fleet) : rules),
  });
  const deployment = Deployment.of(fleet.stack, parameters);
  const fn = deployment.policyFunction();
  return {
    deployment,
    fn,
    /** One cold call: the sorted answer, the log record, and the rest of the invocation. */
    ask: async (aws: StandIn, event: unknown) => outcomeOf(await invokeCold(fn, aws.env, event, PACE)),
    /** An execution environment for several calls. Stop it afterwards. */
    start: (aws: StandIn) => Object.assign(new FunctionProcess(fn, aws.env), { defaults: PACE }),
    /** The same settings in this process, on a virtual clock. */
    virtual: (aws: StandIn) => new VirtualPolicy(parseSettings(fn.environment), aws),
  };
}

export function outcomeOf(invocation: Invocation) {
  return {
    ...invocation,
    ids: [...invocation.result.InstanceIDs].sort() as string[],
    record: JSON.parse(invocation.logs.at(-1) ?? '{}'),
  };
}

/** A stand-in for the tests of one file, emptied before each. Call the result inside a test. */
export function useStandIn(...more: Api[]): () => StandIn {
  let aws: StandIn;
  beforeAll(async () => void (aws = await StandIn.start(...POLICY_APIS, ...more)));
  beforeEach(() => Object.assign(aws, { clock: undefined, now: () => aws.clock?.now ?? Date.now() }).reset());
  afterAll(() => aws.stop());
  return () => aws;
}
