/**
 * The command that `completeCommand` gives, in a real shell with the real AWS CLI, against the stand-in and a mock of
 * instance metadata.
 */
import { execFile, spawnSync } from 'node:child_process';
import { promisify } from 'node:util';
import { DefaultResult } from 'aws-cdk-lib/aws-autoscaling';
import { LaunchHook } from '../../src';
import { Machine } from '../leases/machine';
import { NO_ACTIVE_ACTION } from '../stand-in/lifecycle';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';
import { useHooks } from './harness';

const start = useHooks();

function synthesize(result?: DefaultResult) {
  const { stack, autoScalingGroup } = stackWithGroup();
  const command = new LaunchHook(stack, 'Ready', { autoScalingGroup }).completeCommand(result);
  autoScalingGroup.addUserData(command);
  const deployment = Deployment.of(stack);
  return { deployment, command: deployment.resolve(stack.resolve(command)) };
}

test('passes ShellCheck as POSIX sh', () => {
  expect(spawnSync('shellcheck', ['--shell=sh', '-'], { input: synthesize().command, encoding: 'utf8' })).toMatchObject(
    { status: 0, stdout: '' },
  );
});

test.each([[undefined, 'CONTINUE'], [DefaultResult.ABANDON, 'ABANDON']])('given %s, completes its own action as %s, with just the calls granted', async (given, result) => {
  const { deployment, command } = synthesize(given);
  const fleet = start(deployment);
  const [other, own] = [0, 1].map(() => fleet.launch(fleet.aws.account.launch()));
  let refusals = 1;
  fleet.aws.fault = ({ operation }) =>
    operation === 'CompleteLifecycleAction' && refusals-- > 0 ? NO_ACTIVE_ACTION : undefined;

  const machine = await Machine.start(fleet.aws, { id: own.instance.id, realTools: true, stepped: true });
  await promisify(execFile)('/bin/sh', ['-ec', command], { env: machine.env }).finally(() => machine.stop());

  expect([own.result, other.result]).toEqual([result, undefined]);
  // The heartbeat is granted for scripts that need longer than the heartbeat timeout.
  expect(deployment.grantedActions(deployment.id('AWS::IAM::Role'))).toEqual(
    [...fleet.aws.actions, 'autoscaling:RecordLifecycleActionHeartbeat'].sort(),
  );
});
