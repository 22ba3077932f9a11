import { Aws } from 'aws-cdk-lib';
import { CfnWarmPool, DefaultResult } from 'aws-cdk-lib/aws-autoscaling';
import { warn } from '../private/errors';
import type { HookBase } from './hook-base';

/** Signs that user data does not run the command itself, but arranges for it to run at each start. */
const RUNS_AGAIN = /per-boot|systemctl|systemd|cron|rc\.local|\balways\b/;

/**
 * A POSIX shell command with which an instance completes its own lifecycle action.
 *
 * It looks up its group, since user data that named the group would be a dependency cycle.
 * It tries for five minutes, since the action may not be open yet. Any change to this text changes users' launch
 * templates, which can replace their instances.
 */
export function completeCommand(hookName: string, result: string): string {
  const aws = `aws autoscaling --region '${Aws.REGION}'`;
  return [
    '(',
    '  imds="${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}"',
    '  tries=0',
    '  until',
    `    token=$(curl -fsS -m 5 -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' "\${imds%/}/latest/api/token") &&`,
    `    id=$(curl -fsS -m 5 -H "X-aws-ec2-metadata-token: $token" "\${imds%/}/latest/meta-data/instance-id") &&`,
    `    group=$(${aws} describe-auto-scaling-instances --instance-ids "$id"`
    + ' --query \'AutoScalingInstances[0].AutoScalingGroupName\' --output text) &&',
    `    ${aws} complete-lifecycle-action --auto-scaling-group-name="$group" --lifecycle-hook-name '${hookName}'`
    + ` --instance-id "$id" --lifecycle-action-result ${result}`,
    '  do',
    '    tries=$((tries + 1))',
    '    [ "$tries" -lt 30 ] || exit 1',
    '    sleep 10',
    '  done',
    ')',
  ].join('\n');
}

/**
 * Checks, at synthesis, a command that the app has put in the group's user data.
 *
 * @param launchResult the hook's result on a timeout, if it is a launch hook that nothing else completes
 */
export function checkCompleteCommand(hook: HookBase, command: string, launchResult?: DefaultResult): string[] {
  const group = hook._group;
  const text = group.userData?.render() ?? '';
  if (!text.includes(command)) return [];
  if (group.runsWindows) {
    return [`completeCommand() is a POSIX shell command, but is in the user data of ${group.path}, which runs Windows. Use grantComplete(), and call Complete-ASLifecycleAction from PowerShell.`];
  }
  const [pool] = group.attached(CfnWarmPool.CFN_RESOURCE_TYPE_NAME);
  if (!pool || !launchResult) return [];
  const problem = `completeCommand() is in user data, which runs only at the first boot, but an instance of the warm pool ${pool.resource.node.path} meets this hook again when it enters service. Use a step such as HookStep.awaitHttp, which runs both times.`;
  if (launchResult === DefaultResult.ABANDON && !RUNS_AGAIN.test(text)) return [problem];
  warn(hook, 'completeCommandRunsOnce', `${problem} If the command runs again at each start, acknowledge this.`);
  return [];
}
