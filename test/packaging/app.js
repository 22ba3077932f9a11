// A user's app, run from a folder that holds only the installed library and its two peers.
const { App, Stack, aws_autoscaling: autoscaling, aws_ec2: ec2, aws_iam: iam } = require('aws-cdk-lib');
const { CustomTerminationPolicy, HookStep, LaunchHook, Protection, WorkLeases } = require('cdk-scale-in');

const app = new App({ outdir: 'cdk.out' });
const stack = new Stack(app, 'Workers');
const vpc = new ec2.Vpc(stack, 'Vpc');
const launchTemplate = new ec2.LaunchTemplate(stack, 'Machine', {
  instanceType: new ec2.InstanceType('m7i.large'),
  machineImage: ec2.MachineImage.latestAmazonLinux2023(),
  role: new iam.Role(stack, 'Role', { assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com') }),
  userData: ec2.UserData.forLinux(),
});
const autoScalingGroup = new autoscaling.AutoScalingGroup(stack, 'Group', { vpc, launchTemplate, maxCapacity: 10 });

const leases = new WorkLeases(stack, 'Leases', { autoScalingGroup, installClient: true });
new LaunchHook(stack, 'Ready', { autoScalingGroup, steps: [HookStep.awaitHttp({ port: 8080, path: '/ready' })] });
new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup, protect: [Protection.leased(leases)] }).addAlarms();
app.synth();
