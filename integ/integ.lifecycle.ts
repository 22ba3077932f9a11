/** The whole library on one group: launch, lease, scale in, refresh, drain and destroy. */
import { IntegTest, Match, type AwsApiCall } from '@aws-cdk/integ-tests-alpha';
import { App, Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { CustomTerminationPolicy, HookStep, LaunchHook, Protection, TerminationCause, WorkLeases } from 'cdk-scale-in';
import { group, machine, network } from './fleet';
import { Probe } from './probe';

const app = new App();
const stack = new Stack(app, 'ScaleInLifecycle');
const vpc = network(stack);
const bucket = new s3.Bucket(stack, 'Logs', { removalPolicy: RemovalPolicy.DESTROY, autoDeleteObjects: true });
const autoScalingGroup = group(stack, 'Group', 4, { vpc, launchTemplate: machine(stack, vpc) });
autoScalingGroup.addUserData('mkdir /var/log/job', 'touch /var/log/job/booted');

const leases = new WorkLeases(stack, 'Leases', {
  autoScalingGroup,
  installClient: true,
  timeout: Duration.minutes(20),
});
leases.drainHook.addStep(HookStep.uploadLogs({ bucket, paths: ['/var/log/job'] }));
new LaunchHook(stack, 'Ready', {
  autoScalingGroup,
  steps: [HookStep.runCommand(['cloud-init status --wait || [ $? = 2 ]', 'test -f /var/log/job/booted'])],
});
const policy = new CustomTerminationPolicy(stack, 'Policy', {
  autoScalingGroup,
  protect: [Protection.leased(leases), Protection.tagged('keep', { causes: [TerminationCause.SCALE_IN] })],
});
// Question 14: the stack deploys only if CloudWatch accepts these.
for (const watched of [policy, leases]) watched.addAlarms();

const probe = new Probe(new IntegTest(app, 'Lifecycle', { testCases: [stack] }).assertions, autoScalingGroup);
const keep = (id: string) =>
  probe.call('EC2', 'createTags', { Resources: [id], Tags: [{ Key: 'keep', Value: 'true' }] });

// Question 9: an instance enters service only if SendCommand, scoped by CloudFormation's tags, reached it.
probe.untilSize(4);

// Question 8: an instance can write its own item, and no other.
const kept = probe.firstMember();
probe.run(kept, [
  '/usr/local/bin/scale-in-lease run -- true',
  `aws dynamodb update-item --region ${stack.region} --table-name ${leases.table.tableName} --key '{"instance":{"S":"other"}}' 2>&1 | grep AccessDenied`,
]);

keep(kept);
probe.scaleInTo(1);
probe.untilMembers([{ InstanceId: kept }]);

// The file reaches the bucket only if the drain waited for the job, which outlasts a lease that is not renewed.
probe.run(kept, [
  `systemd-run /usr/local/bin/scale-in-lease run -- sh -c 'touch /run/started; sleep 420; touch /var/log/job/finished'`,
  `timeout 60 sh -c 'until [ -f /run/started ]; do sleep 1; done'`,
]);
probe.refresh();
const finished = Match.arrayWith([Match.objectLike({ Key: Match.stringLikeRegexp('/finished$') })]);
const listing = probe.until(
  'S3',
  'listObjectsV2',
  { Bucket: bucket.bucketName, Prefix: kept },
  { Contents: finished },
) as AwsApiCall;
// The action that the call's name suggests does not exist.
for (const provider of [listing.provider, listing.waiterProvider!]) {
  provider.addToRolePolicy({ Effect: 'Allow', Action: ['s3:ListBucket'], Resource: [bucket.bucketArn] });
}

// Question 4: the runner now destroys the stack, and fails the test unless this protection lifts.
probe.untilSize(1);
keep(probe.firstMember());
