import { Stack } from 'aws-cdk-lib';
import { Annotations, Match } from 'aws-cdk-lib/assertions';
import { CfnAutoScalingGroup } from 'aws-cdk-lib/aws-autoscaling';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { CustomTerminationPolicy, Protection } from '../../src';
import { stackWithGroup } from '../support/app';
import { Deployment } from '../support/deployment';

const ARN = 'arn:aws:lambda:us-east-1:111122223333:function:mine';

function wire(handlerOf, props = {}) {
  const { stack, autoScalingGroup } = stackWithGroup({}, { env: { account: '111122223333', region: 'us-east-1' } });
  const own = (more = {}) => new lambda.Function(stack, 'Mine', {
    runtime: lambda.Runtime.NODEJS_24_X,
    handler: 'index.handler',
    code: lambda.Code.fromInline('//'),
    ...more,
  });
  const imported = (arn) => lambda.Function.fromFunctionArn(stack, 'Imported', arn);
  new CustomTerminationPolicy(stack, 'Policy', {
    autoScalingGroup,
    handler: handlerOf({ own, imported, stack, autoScalingGroup }),
    ...props,
  });
  const deployment = Deployment.of(stack);
  const [listed] = deployment.properties(deployment.id('AWS::AutoScaling::AutoScalingGroup')).TerminationPolicies;
  expect(deployment.properties(deployment.id('AWS::Lambda::Permission')).FunctionName).toBe(listed);
  return { deployment, listed, stack };
}

test('a function gets a version and an alias, and the bundled one is left out', () => {
  const { deployment, listed } = wire(({ own }) => own(), { aliasName: 'prod' });
  expect(listed).toMatch(/:function:Mine\w+:prod$/);
  expect(deployment.ids('AWS::Lambda::Version')).toHaveLength(1);
  expect(deployment.ids('AWS::Lambda::Function', /^Policy/)).toEqual([]);
});

test.each([
  ['an alias', ({ own }) => own().addAlias('blue'), /:blue$/, 1],
  ['a version', ({ own }) => own().currentVersion, /^MineCurrentVersion/, 0],
  ['an imported alias', ({ imported }) => imported(`${ARN}:blue`), /:mine:blue$/, 0],
  ['an imported version', ({ stack }) => lambda.Version.fromVersionArn(stack, 'V', `${ARN}:7`), /:mine:7$/, 0],
])('%s is used as it is', (_name, handlerOf, arn, aliases) => {
  const { deployment, listed } = wire(handlerOf);
  expect(listed).toMatch(arn);
  expect(deployment.ids('AWS::Lambda::Alias')).toHaveLength(aliases);
});

test('a function in another stack gets its alias there, and two policies share it', () => {
  const { app, stack, autoScalingGroup } = stackWithGroup();
  const other = new Stack(app, 'Other');
  const handler = new lambda.Function(other, 'Mine', {
    runtime: lambda.Runtime.NODEJS_24_X,
    handler: 'index.handler',
    code: lambda.Code.fromInline('//'),
  });
  new CustomTerminationPolicy(stack, 'Policy', { autoScalingGroup, handler });
  new CustomTerminationPolicy(stack, 'Second', {
    autoScalingGroup: new CfnAutoScalingGroup(stack, 'More', { minSize: '0', maxSize: '1' }),
    handler,
  });

  const theirs = Deployment.of(other);
  expect(Object.values<any>(theirs.template.Outputs).map(({ Value }) => Value)).toEqual([
    { Ref: theirs.id('AWS::Lambda::Alias') },
  ]);
  expect(Deployment.of(stack).ids('AWS::Lambda::Permission')).toHaveLength(2);
});

test('an imported function is published once, with a warning', () => {
  const { stack, listed } = wire(({ imported }) => imported(ARN));
  expect(listed).toMatch(/:live$/);
  Annotations.fromStack(stack).hasWarning('/Fleet/Policy', Match.stringLikeRegexp('published once'));
});

test('a reserved concurrency of 1 gets a warning', () => {
  const { stack } = wire(({ own }) => own({ reservedConcurrentExecutions: 1 }));
  Annotations.fromStack(stack).hasWarning('/Fleet/Policy', Match.stringLikeRegexp('retries overlap'));
});

test.each([
  ['the latest version', ({ own }) => own().latestVersion, {}, /\$LATEST/],
  ['an ARN with $LATEST', ({ imported }) => imported(`${ARN}:$LATEST`), {}, /\$LATEST/],
  [
    'another region',
    ({ imported }) => imported(`${ARN.replace('us-east-1', 'eu-west-1')}:a`),
    {},
    /region eu-west-1 and the group in us-east-1/,
  ],
  ['another account', ({ imported }) => imported(`${ARN.replace('1111', '9999')}:a`), {}, /account 999922223333/],
  [
    'rules beside it',
    ({ own }) => own(),
    { protect: [Protection.tagged('keep')], dryRun: true },
    /protect, dryRun cannot be given with handler/,
  ],
  ['an alias name for an alias', ({ own }) => own().addAlias('blue'), { aliasName: 'x' }, /aliasName cannot be given/],
  [
    'a function that refers to the group',
    ({ own, autoScalingGroup }) => own({ environment: { GROUP: autoScalingGroup.autoScalingGroupName } }),
    {},
    /Fleet\/Mine\/Resource refers to the group .* cycle/,
  ],
])('%s is refused', (_name, handlerOf, props, message) => {
  expect(() => wire(handlerOf, props)).toThrow(new RegExp(`Fleet/Policy.*${message.source}`));
});
