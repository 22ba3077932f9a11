import { describeInstance, describeInstances } from '../../lambda/aws/ec2';
import { lightClient } from '../../lambda/aws/light-client';
import { ec2, privateDnsNameOf } from '../stand-in/ec2';
import { StandIn } from '../stand-in/server';

let aws: StandIn;
let send;
beforeAll(async () => {
  aws = await StandIn.start(ec2);
  const credentials = async () => ({ accessKeyId: 'dummy', secretAccessKey: 'dummy' });
  send = lightClient({ region: 'us-east-1', endpoint: aws.url, credentials }, new AbortController().signal);
});
beforeEach(() => aws.reset());
afterAll(() => aws.stop());

test('an instance is described by its id, in one request', async () => {
  const given = { state: 'stopping', privateAddress: '127.0.0.9', zone: 'us-east-1c', launchTime: 5000 };
  const instance = aws.account.launch({ ...given, market: 'spot' });
  expect(await describeInstance(send, instance.id))
    .toMatchObject({ ...given, lifecycle: 'spot', privateDnsName: privateDnsNameOf(instance) });
  expect(aws.calls.map(({ input }) => input)).toEqual([{ InstanceId: [instance.id] }]);
});

test('an unknown instance is left out, and spoils no other', async () => {
  const { id } = aws.account.launch();
  expect([await describeInstance(send, 'i-0f'), aws.calls.length]).toEqual([undefined, 1]);
  expect([...(await describeInstances(send, ['i-0f', id])).keys()]).toEqual([id]);
});

test('an error is not taken for an unknown instance', async () => {
  aws.fault = () => 'denied';
  await expect(describeInstance(send, 'i-0f')).rejects.toThrow('not authorized');
});
