/** What Auto Scaling really sends to a policy function, and what it makes of an answer. */
import { IntegTest, Match } from '@aws-cdk/integ-tests-alpha';
import { App, RemovalPolicy, Stack } from 'aws-cdk-lib';
import type { AutoScalingGroup } from 'aws-cdk-lib/aws-autoscaling';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as logs from 'aws-cdk-lib/aws-logs';
import { CustomTerminationPolicy } from 'cdk-scale-in';
import { Construct } from 'constructs';
import { group, INSTANCE_TYPE, machine, network } from './fleet';
import { Probe } from './probe';

/** Logs the request, and answers with every candidate after `EXTRA_IDS`. */
const RECORDER = `
exports.handler = async (request) => {
  const asked = request.CapacityToTerminate.reduce((sum, row) => sum + row.Capacity, 0);
  const zones = new Set(request.Instances.map((instance) => instance.AvailabilityZone)).size;
  process.stdout.write(JSON.stringify({ cause: request.Cause, asked, zones, request }) + '\\n');
  const offered = request.Instances.map((instance) => instance.InstanceId);
  return { InstanceIDs: [...JSON.parse(process.env.EXTRA_IDS), ...offered] };
};`;

const app = new App();
const stack = new Stack(app, 'ScaleInRequests');
const vpc = network(stack);
const launchTemplate = machine(stack, vpc);
const oneZone = { subnets: [vpc.publicSubnets[0]] };
const { assertions } = new IntegTest(app, 'Requests', { testCases: [stack] });

function record(autoScalingGroup: AutoScalingGroup, extraIds: string[] = []) {
  const scope = new Construct(stack, `${autoScalingGroup.node.id}Recorder`);
  const logGroup = new logs.LogGroup(scope, 'Logs', { removalPolicy: RemovalPolicy.DESTROY });
  const handler = new lambda.Function(scope, 'Function', {
    runtime: lambda.Runtime.NODEJS_24_X,
    handler: 'index.handler',
    code: lambda.Code.fromInline(RECORDER),
    environment: { EXTRA_IDS: JSON.stringify(extraIds) },
    logGroup,
  });
  new CustomTerminationPolicy(scope, 'Policy', { autoScalingGroup, handler });
  const probe = new Probe(assertions, autoScalingGroup);
  const events = Match.arrayWith([Match.objectLike({ message: Match.stringLikeRegexp('CapacityToTerminate') })]);
  const untilAsked = (filter: string) =>
    probe.until(
      'CloudWatchLogs',
      'filterLogEvents',
      { logGroupName: logGroup.logGroupName, filterPattern: `{ ${filter} }` },
      { events },
    );
  return { probe, untilAsked };
}

// Question 1: removing one instance of weight 4 asks for 4, not 1.
const launchTemplateOverrides = [{ instanceType: INSTANCE_TYPE, weightedCapacity: 4 }];
const weighted = record(
  group(stack, 'Weighted', 8, {
    vpc,
    vpcSubnets: oneZone,
    mixedInstancesPolicy: { launchTemplate, launchTemplateOverrides },
  }),
);
weighted.probe.untilSize(2);
weighted.probe.scaleInTo(4);
weighted.untilAsked('$.cause = "SCALE_IN" && $.asked = 4');

// Question 2: an id that is no member does not void the rest of the answer.
const mixed = record(group(stack, 'Mixed', 2, { vpc, vpcSubnets: oneZone, launchTemplate }), ['i-00000000000000000']);
mixed.probe.untilSize(2);
mixed.probe.scaleInTo(1);
mixed.probe.untilSize(1);

// Question 3: balanced zones are offered together, and a refresh and a rebalance name their cause.
const balanced = record(group(stack, 'Balanced', 4, { vpc, launchTemplate }));
balanced.probe.untilSize(4);
balanced.probe.scaleInTo(2);
balanced.untilAsked('$.cause = "SCALE_IN" && $.zones = 2');
balanced.probe.untilSize(2);
balanced.probe.refresh();
balanced.untilAsked('$.cause = "INSTANCE_REFRESH"');

const unbalanced = record(group(stack, 'Unbalanced', 2, { vpc, vpcSubnets: oneZone, launchTemplate }));
unbalanced.probe.untilSize(2);
unbalanced.probe.update({ VPCZoneIdentifier: vpc.publicSubnets.map(({ subnetId }) => subnetId).join(',') });
unbalanced.untilAsked('$.cause = "REBALANCE"');
