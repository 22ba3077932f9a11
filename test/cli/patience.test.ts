import { setImmediate as turn } from 'node:timers/promises';
import { CloudWatchClient, DescribeAlarmsCommand } from '@aws-sdk/client-cloudwatch';
import { Session } from '../../cli/aws/session';
import { describeWarmPool } from '../../lambda/aws/auto-scaling';
import { GROUP } from '../stand-in/account';
import { useAccount } from './harness';

const { aws } = useAccount();

afterEach(() => {
  jest.useRealTimers();
  jest.restoreAllMocks();
});

test('a call that hangs is named on standard error while it lasts, and ends after 20 s', async () => {
  jest.replaceProperty(process, 'env', { ...process.env, ...aws().env });
  const told = jest.spyOn(process.stderr, 'write').mockReturnValue(true);
  const session = await Session.open({});
  aws().fault = () => 'hang';
  jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask', 'performance'] });
  const calls = Promise.allSettled([
    session.client(CloudWatchClient, 'cloudwatch').send(new DescribeAlarmsCommand({})),
    describeWarmPool(session.send, GROUP),
  ]);
  while (aws().calls.length < 2) await turn();

  jest.advanceTimersByTime(5000);
  expect(told.mock.calls).toEqual([[expect.stringMatching(/^Still waiting for cloudwatch:DescribeAlarms, autoscaling:DescribeWarmPool/)]]);
  jest.advanceTimersByTime(15_000);
  jest.useRealTimers();
  expect(await calls).toMatchObject(['cloudwatch:DescribeAlarms', 'autoscaling:DescribeWarmPool'].map((action) =>
    ({ reason: { status: 3, message: expect.stringContaining(`Cannot reach AWS for ${action} (no answer in 20 s)`) } })));
  expect(await aws().isQuiet()).toBe(true);
});
