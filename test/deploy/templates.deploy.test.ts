/**
 * Offline checks of templates: AWS's validator, AWS's IAM reference, and what the emulator of the scenarios cannot see.
 */
import * as fs from 'node:fs';
import * as path from 'node:path';
import type { Stack } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { CustomTerminationPolicy, DrainHook, LaunchHook, WorkLeases } from '../../src';
import { EXAMPLES, exampleStack } from '../examples/examples';
import { ROOT, run, useScratch } from '../packaging/shell';
import { Deployment } from '../support/deployment';
import { BOUNDARY, FEATURE_STACKS } from './every-feature';
import { problemsWith } from './iam-reference';

jest.setTimeout(300_000);
const scratch = useScratch();

const STACKS: Record<string, () => Stack> = {
  ...Object.fromEntries(EXAMPLES.map((name) => [`the ${name} example`, () => exampleStack(name)])),
  ...FEATURE_STACKS,
};

/** Spells out the ARNs that `Deployment` makes up, or that a wildcard cuts short, in the form of AWS's reference. */
const withRealArns = (statement: object) => JSON.parse(JSON.stringify(statement)
  .replace(/:loggroup\/(\w+)/g, ':log-group:$1:log-stream:*')
  .replace(/s3:[\w-]+:\d+:bucket\//g, 's3:::')
  .replace(/:stack\/\*"/g, ':stack/*/*"')
  .replace(/:queue\//g, ':'));

async function validate(template: object): Promise<string[]> {
  const file = path.join(scratch('validate'), 'template.json');
  fs.writeFileSync(file, JSON.stringify(template));
  const python = path.join(ROOT, '.ci', 'tools', 'cloudformation-validate', 'bin', 'python');
  return JSON.parse((await run(ROOT, [python, '-I', path.join(__dirname, 'validate.py'), file])).stdout);
}

function isOurs(construct: IConstruct): boolean {
  const kinds = [CustomTerminationPolicy, DrainHook, LaunchHook, WorkLeases];
  return construct.node.scopes.some(
    (scope) => kinds.some((kind) => scope instanceof kind) || scope.node.id.startsWith('ScaleIn'),
  );
}

describe.each(Object.keys(STACKS))('%s', (name) => {
  let deployment: Deployment;
  /** The logical ids of the library's resources of a type. */
  let ours: (type: string) => string[];

  beforeAll(() => {
    const stack = STACKS[name]();
    deployment = Deployment.of(stack);
    const ids = stack.node.findAll().filter(isOurs).map((construct: any) => stack.resolve(construct.logicalId));
    ours = (type) => deployment.ids(type).filter((id) => ids.includes(id));
  });

  test('passes cloudformation-validate', async () => {
    expect(await validate(deployment.template)).toEqual([]);
  });

  test('has only IAM statements whose actions, resources and condition keys fit together', async () => {
    const statements = ours('AWS::IAM::Policy').flatMap((id) => deployment.properties(id).PolicyDocument.Statement);
    expect(statements).not.toEqual([]);
    expect((await Promise.all(statements.map(withRealArns).map(problemsWith))).flat()).toEqual([]);
  });

  test('lets each rule invoke its target', () => {
    const permissions = deployment.ids('AWS::Lambda::Permission').map((id) => deployment.properties(id));
    for (const rule of ours('AWS::Events::Rule')) {
      const SourceArn = deployment.resolve({ 'Fn::GetAtt': [rule, 'Arn'] });
      for (const { Arn } of deployment.properties(rule).Targets) {
        const permission = {
          Action: 'lambda:InvokeFunction',
          FunctionName: Arn,
          Principal: 'events.amazonaws.com',
          SourceArn,
        };
        expect(permissions).toContainEqual(permission);
      }
    }
  });

  test('lets each state machine invoke its function', () => {
    for (const machine of ours('AWS::StepFunctions::StateMachine')) {
      const { States } = JSON.parse(deployment.properties(machine).DefinitionString);
      for (const { Resource } of Object.values<any>(States).filter(({ Type }) => Type === 'Task')) {
        expect(grantedOn(machine, 'lambda:InvokeFunction')).toContain(Resource);
      }
      expect(trustedBy(deployment.template.Resources[machine].Properties.RoleArn)).toEqual(['states.amazonaws.com']);
    }
  });

  test('lets Lambda assume each function\'s role, write its logs and attach it to its VPC', () => {
    for (const fn of ours('AWS::Lambda::Function')) {
      const { Role, LoggingConfig, VpcConfig } = deployment.template.Resources[fn].Properties;
      const logGroup = deployment.resolve({ 'Fn::GetAtt': [LoggingConfig.LogGroup.Ref, 'Arn'] });
      expect(trustedBy(Role)).toEqual(['lambda.amazonaws.com']);
      for (const action of ['logs:CreateLogStream', 'logs:PutLogEvents'])
        expect(grantedOn(fn, action)).toContain(logGroup);
      expect(grantedOn(fn, 'ec2:CreateNetworkInterface')).toEqual(VpcConfig ? ['*'] : []);
    }
  });

  // MiniStack creates one resource at a time, so a missing dependency can go unnoticed there.
  if (!name.includes('imported group') && !name.includes('the user runs')) {
    test('makes the group wait for all that its first launch and its last drain need', () => {
      const waitedFor = deployment.dependencies(deployment.id('AWS::AutoScaling::AutoScalingGroup'));
      const types = [
        'Lambda::Function',
        'Lambda::Permission',
        'IAM::Policy',
        'Events::Rule',
        'StepFunctions::StateMachine',
        'DynamoDB::Table',
      ];
      expect(types.flatMap((type) => ours(`AWS::${type}`)).filter((id) => !waitedFor.has(id))).toEqual([]);
    });
  }

  if (name.includes('boundary')) {
    test('puts every role under the boundary', () => {
      const boundaries = ours('AWS::IAM::Role').map((id) => deployment.properties(id).PermissionsBoundary);
      expect([...new Set(boundaries)]).toEqual([expect.stringMatching(`:policy/${BOUNDARY}$`)]);
    });
  }

  function grantedOn(logicalId: string, action: string): string[] {
    return deployment
      .statements(logicalId)
      .filter(({ Action }) => [Action].flat().includes(action))
      .flatMap(({ Resource }) => Resource);
  }

  function trustedBy(roleArn: any): string[] {
    const { Statement } = deployment.properties(roleArn['Fn::GetAtt'][0]).AssumeRolePolicyDocument;
    return Statement.map(({ Principal }: any) => Principal.Service);
  }
});

describe('the checks themselves', () => {
  const instances = 'arn:aws:ec2:us-east-1:111122223333:instance/*';

  test.each([
    ['is no action', { Action: 'autoscaling:CompleteLifecycle', Resource: '*' }],
    ['takes none of', { Action: 'ec2:DescribeInstances', Resource: instances }],
    ['no action takes', { Action: 'ssm:SendCommand', Resource: [instances, 'arn:aws:ssm:us-east-1::documents/Mine'] }],
    [
      'has no condition key',
      { Action: 'ssm:SendCommand', Resource: instances, Condition: { StringEquals: { 'ec2:ResourceTag/a': 'b' } } },
    ],
  ])('find a statement of which they say "%s"', async (problem, statement) => {
    expect(await problemsWith(statement)).toContainEqual(expect.stringContaining(problem));
  });

  test('find a property that its type lacks', async () => {
    expect(
      await validate({ Resources: { Logs: { Type: 'AWS::Logs::LogGroup', Properties: { Retention: 1 } } } }),
    ).not.toEqual([]);
  });
});
