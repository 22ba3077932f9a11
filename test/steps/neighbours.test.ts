/** What steps make of the resources and settings around them. */
import { Duration, RemovalPolicy } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { PolicyStatement } from 'aws-cdk-lib/aws-iam';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { DrainHook, HookStep, LaunchHook, Signal } from '../../src';
import { stackWithGroup } from '../support/app';

const warnings = (stack, id: string) => Annotations.fromStack(stack).findWarning('*', Match.stringLikeRegexp(id));

describe('a group that uploads logs', () => {
  function awaited(change = (_bucket, _group) => {}): string[] {
    const { stack, autoScalingGroup } = stackWithGroup();
    const bucket = new Bucket(stack, 'Logs', { autoDeleteObjects: true, removalPolicy: RemovalPolicy.DESTROY });
    new DrainHook(stack, 'Hook', { autoScalingGroup, steps: [HookStep.uploadLogs({ bucket, paths: ['/var/log'] })] });
    change(bucket, autoScalingGroup);
    // This throws on a cycle.
    const { Resources } = Template.fromStack(stack).toJSON();
    const { DependsOn } = Object.values<any>(Resources).find(
      ({ Type }) => Type === 'AWS::AutoScaling::AutoScalingGroup',
    );
    return DependsOn.map((id) => Resources[id].Type).filter((type) => type.includes('S3')).sort();
  }

  test('is gone before the bucket is emptied or loses its policy', () => {
    expect(awaited()).toEqual(['AWS::S3::Bucket', 'AWS::S3::BucketPolicy', 'Custom::S3AutoDeleteObjects']);
  });

  test('does not wait for what refers to it', () => {
    expect(awaited((bucket, group) => bucket.addToResourcePolicy(new PolicyStatement({
      principals: [group.role],
      actions: ['s3:GetObject'],
      resources: [bucket.arnForObjects(group.autoScalingGroupName)],
    })))).toEqual(['AWS::S3::Bucket']);
  });
});

test.each([[undefined, 0], [Duration.minutes(14), 1]])('a metric of the default period under a launch timeout of %s gives %d warnings', (timeout, count) => {
  const { stack, autoScalingGroup } = stackWithGroup();
  new LaunchHook(stack, 'Hook', {
    autoScalingGroup,
    timeout,
    steps: [HookStep.awaitSignal(Signal.cpuUtilization(), 20)],
  });
  expect(warnings(stack, 'metricPeriodTooLong')).toHaveLength(count);
});
