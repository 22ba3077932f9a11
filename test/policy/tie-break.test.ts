import { Annotations, Match } from 'aws-cdk-lib/assertions';
import { TerminationPolicy, type CfnAutoScalingGroup } from 'aws-cdk-lib/aws-autoscaling';
import { CustomTerminationPolicy, Protection } from '../../src';
import { policyRequest } from '../stand-in/request';
import { stackWithGroup } from '../support/app';
import { deployPolicy, useStandIn } from './harness';

const { OLDEST_INSTANCE, NEWEST_INSTANCE, OLDEST_LAUNCH_TEMPLATE, DEFAULT } = TerminationPolicy;
const aws = useStandIn();
const protect = [Protection.tagged('keep')];
const resourceOf = ({ autoScalingGroup }) => autoScalingGroup.node.defaultChild as CfnAutoScalingGroup;
const WEIGHTED = {
  launchTemplate: {
    launchTemplateSpecification: { launchTemplateId: 'lt-1', version: '1' },
    overrides: [{ instanceType: 'm7g.large', weightedCapacity: '1' }],
  },
};

test.each([
  ['maxTerminating and OLDEST_INSTANCE', { maxTerminating: 1, fallbackPolicies: [OLDEST_INSTANCE] }, {}, [9]],
  ['maxTerminating and NEWEST_INSTANCE', { maxTerminating: 1, fallbackPolicies: [NEWEST_INSTANCE, DEFAULT] }, {}, [1]],
  ['maxTerminating and the group\'s own list', { maxTerminating: 1 }, { terminationPolicies: [OLDEST_INSTANCE] }, [9]],
  ['weights', { fallbackPolicies: [OLDEST_INSTANCE] }, { mixedInstancesPolicy: WEIGHTED }, [9]],
  ['neither, which leaves the tie to Auto Scaling', { fallbackPolicies: [OLDEST_INSTANCE] }, {}, [5, 9, 1]],
])('the fallback policy is followed with %s', async (_name, props, groupProps, hoursOld) => {
  const policy = deployPolicy((fleet) => Object.assign(resourceOf(fleet), groupProps) && { protect, ...props });
  const ages = new Map([5, 9, 1].map((hours) => [aws().account.launch({ launchTime: -hours * 3_600_000 }).id, hours]));
  const { ids } = await policy.virtual(aws()).call(policyRequest(aws().account.members(), 1));
  expect(ids.map((id) => ages.get(id))).toEqual(hoursOld);
});

test('a fallback policy that the function cannot follow is refused', () => {
  expect(() => deployPolicy({ maxTerminating: 1, fallbackPolicies: [OLDEST_LAUNCH_TEMPLATE] }))
    .toThrow(/with maxTerminating, .* cannot follow the termination policy OldestLaunchTemplate. Put OLDEST_INSTANCE/);
});

test('weights that come after the policy get a warning, where the group lists the fallback policy', () => {
  const fleet = stackWithGroup();
  resourceOf(fleet).terminationPolicies = [OLDEST_INSTANCE];
  new CustomTerminationPolicy(fleet.stack, 'Policy', { autoScalingGroup: fleet.autoScalingGroup });
  resourceOf(fleet).mixedInstancesPolicy = WEIGHTED;
  Annotations.fromStack(fleet.stack).hasWarning('*', Match.stringLikeRegexp('Ties go by instance id: with weights'));
});

test('weights alone do not make a fallback policy that cannot be followed an error', () => {
  const { stack, autoScalingGroup } = stackWithGroup();
  resourceOf({ autoScalingGroup }).mixedInstancesPolicy = WEIGHTED;
  new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup, fallbackPolicies: [OLDEST_LAUNCH_TEMPLATE] });
  Annotations.fromStack(stack).hasWarning('*', Match.stringLikeRegexp('Ties go by instance id: with weighted'));
});
