import * as lambda from 'aws-cdk-lib/aws-lambda';
import { Protection, Signal } from '../../src';
import { deployPolicy, useStandIn } from '../policy/harness';
import { TOO_LATE } from '../policy/virtual-policy';
import { functionsState, lambdaInvoke } from '../stand-in/lambda-invoke';
import { policyRequest } from '../stand-in/request';
import { readFacts } from './read';

const aws = useStandIn(lambdaInvoke);
const ARN = 'arn:aws:lambda:us-east-1:111122223333:function:busy:live';
const answerWith = (handler) => aws().account.state(functionsState).set('busy:live', handler);
const read = (ids: string[]) => readFacts(aws(), { kind: 'function', arn: ARN }, [ids]);

test('a value that is absent or not a number is missing, and spoils no other', async () => {
  answerWith(() => Buffer.from('{"values":{"i-1":0,"i-2":"3","i-3":null,"i-4":1e999,"i-5":true,"i-7":2.5,"i-other":1}}'));
  const { facts, errors } = await read(['i-1', 'i-2', 'i-3', 'i-4', 'i-5', 'i-6', 'i-7']);
  expect(Object.values(facts)).toEqual([0, 'missing', 'missing', 'missing', 'missing', 'missing', 2.5]);
  expect(errors).toEqual([expect.stringContaining('answered "3" for i-2, which is not a number')]);
});

test.each([
  ['throws', () => Promise.reject(new Error('no database')), /failed: .*no database/],
  ['answers too much', () => ({ values: { 'i-1': 0 }, padding: 'x'.repeat(7e6) }), /ResponseSizeTooLarge/],
  ['answers no JSON', () => Buffer.from('idle'), /answered idle, which is not JSON/],
  ['answers nothing', () => undefined, /answered null, but must answer \{"values"/],
  ['leaves out values', () => ({ 'i-1': 0 }), /but must answer \{"values"/],
  ['answers a list', () => ({ values: [0] }), /but must answer \{"values"/],
])('when the function %s, the fact is unavailable and the log says why', async (_, handler, message) => {
  answerWith(handler);
  expect(await read(['i-1'])).toEqual({ facts: { 'i-1': 'unavailable' }, errors: [expect.stringMatching(message)] });
});

test('30,000 instances take six requests, and one that fails spoils only its own', async () => {
  const ids = Array.from({ length: 30_000 }, (_, n) => `i-${n}`);
  answerWith(({ instanceIds }) =>
    instanceIds.includes('i-0') ? 'oops' : { values: Object.fromEntries(instanceIds.map((id) => [id, 1])) });
  const { facts } = await read(ids);
  expect(ids.filter((id) => facts[id] === 1)).toEqual(ids.slice(5000));
  expect(aws().calls).toHaveLength(6);
});

describe('under a policy', () => {
  const refreshOf = (fleet) => policyRequest(fleet, 3, 'INSTANCE_REFRESH');
  const policy = deployPolicy(({ stack }) => ({
    protect: [Protection.above(Signal.fromFunction(lambda.Function.fromFunctionArn(stack, 'Busy', ARN)), 0)],
  }));

  test('the function gets the group, the cause and the ids, and only an instance that it calls idle goes', async () => {
    const fleet = [1, 2, 3].map(() => aws().account.launch());
    const handler = jest.fn(() => ({ values: { [fleet[0].id]: 1, [fleet[1].id]: 0 } }));
    answerWith(handler);
    expect((await policy.ask(aws(), refreshOf(fleet))).ids).toEqual([fleet[1].id]);
    expect(handler.mock.calls).toEqual([
      [{ autoScalingGroupName: 'workers', cause: 'INSTANCE_REFRESH', instanceIds: fleet.map(({ id }) => id) }],
    ]);
  });

  test('a function that answers too late leaves everyone in place', async () => {
    answerWith(() => ({ values: {} }));
    aws().fault = () => TOO_LATE;
    const outcome = await policy.virtual(aws()).call(refreshOf([aws().account.launch()]));
    expect(outcome).toMatchObject({ ids: [], record: { HeldByUnavailableFact: 1 } });
  });
});
