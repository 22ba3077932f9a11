import { Aws } from 'aws-cdk-lib';

/**
 * A POSIX shell command with which an instance completes its own lifecycle action.
 *
 * It looks up its group, since user data that named the group would be a dependency cycle. It tries for five minutes, since the action may not be open yet.
 */
export function completeCommand(hookName: string, result: string): string {
  const aws = `aws autoscaling --region '${Aws.REGION}'`;
  return [
    '(',
    '  imds="${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}"',
    '  tries=0',
    '  until',
    '    token=$(curl -fsS -m 5 -X PUT -H \'X-aws-ec2-metadata-token-ttl-seconds: 60\' "${imds%/}/latest/api/token") &&',
    '    id=$(curl -fsS -m 5 -H "X-aws-ec2-metadata-token: $token" "${imds%/}/latest/meta-data/instance-id") &&',
    `    group=$(${aws} describe-auto-scaling-instances --instance-ids "$id" --query 'AutoScalingInstances[0].AutoScalingGroupName' --output text) &&`,
    `    ${aws} complete-lifecycle-action --auto-scaling-group-name="$group" --lifecycle-hook-name '${hookName}' --instance-id "$id" --lifecycle-action-result ${result}`,
    '  do',
    '    tries=$((tries + 1))',
    '    [ "$tries" -lt 30 ] || exit 1',
    '    sleep 10',
    '  done',
    ')',
  ].join('\n');
}
