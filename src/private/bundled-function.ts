import * as path from 'node:path';
import { AspectPriority, Aspects, RemovalPolicy, Stack, Token, type Duration } from 'aws-cdk-lib';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as logs from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { SETTINGS_VARIABLE } from '../core/names';
import { textReference, textVariable } from '../core/settings-variables';
import { isOpenText } from './deploy-time';
import { checkEnvironmentSize } from './environment-size';
import { atSynth, fail } from './errors';
import type { IamScope } from './group';
import { acknowledge } from './nag';

export interface BundledFunctionProps {
  /** The entry file in `lambda/`, without its extension. */
  readonly entry: string;
  readonly description: string;
  readonly timeout: Duration;
  readonly memorySize: number;
  readonly reservedConcurrentExecutions?: number;
  readonly logGroup?: logs.ILogGroup;
  readonly vpc?: ec2.IVpc;
  readonly vpcSubnets?: ec2.SubnetSelection;
  readonly securityGroups?: ec2.ISecurityGroup[];
}

export const EVERYTHING: IamScope = { resources: ['*'] };

const NETWORK_ACTIONS = [
  'ec2:CreateNetworkInterface',
  'ec2:DeleteNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:AssignPrivateIpAddresses',
  'ec2:UnassignPrivateIpAddresses',
];

/** One of our pre-bundled handlers, with a log group and a role that holds only what it is given. */
export class BundledFunction extends Construct {
  public readonly fn: lambda.Function;
  public readonly role: iam.Role;
  public readonly logGroup: logs.ILogGroup;
  /** IAM prefixes of the services that the handler's own code calls. */
  public readonly services = new Set<string>();
  private readonly statements = new Map<string, iam.PolicyStatement>();
  private readonly texts: string[] = [];

  constructor(scope: Construct, id: string, public readonly props: BundledFunctionProps) {
    super(scope, id);
    const { entry, logGroup, ...settings } = props;
    if (!props.vpc && (props.vpcSubnets || props.securityGroups)) fail(scope, 'vpcSubnets and securityGroups need a vpc. Give one, or leave them out.');

    this.logGroup = logGroup ?? new logs.LogGroup(this, 'Logs', { retention: logs.RetentionDays.ONE_MONTH, removalPolicy: RemovalPolicy.DESTROY });
    this.role = new iam.Role(this, 'Role', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
    this.grant(['logs:CreateLogStream', 'logs:PutLogEvents'], { resources: [this.logGroup.logGroupArn] });
    if (props.vpc) {
      this.grant(NETWORK_ACTIONS, EVERYTHING);
      // Lambda needs these to attach the function. Requests that come from the function's code carry this key.
      this.role.addToPrincipalPolicy(new iam.PolicyStatement({
        effect: iam.Effect.DENY,
        actions: NETWORK_ACTIONS,
        resources: ['*'],
        conditions: { Null: { 'lambda:SourceFunctionArn': 'false' } },
      }));
    }

    this.fn = new lambda.Function(this, 'Function', {
      ...settings,
      runtime: lambda.Runtime.NODEJS_24_X,
      architecture: lambda.Architecture.ARM_64,
      handler: 'index.handler',
      code: lambda.Code.fromAsset(path.join(__dirname, '..', '..', 'assets', entry)),
      role: this.role,
      logGroup: this.logGroup,
    });
    acknowledge(this.role, 'IAM5', 'Wildcards are for actions that take no resource, and for ids that are known only after deployment.');
    acknowledge(this.fn, 'L1', 'The library pins a supported runtime, so that a CDK upgrade does not change it under a tested bundle.');
    atSynth(scope, () => checkEnvironmentSize(this.fn.node.defaultChild as lambda.CfnFunction));
  }

  /** Lets the handler's code call these actions. */
  public allow(actions: string[], scope: IamScope): void {
    for (const action of actions) this.services.add(action.split(':')[0]);
    this.grant(actions, scope);
  }

  /** The same, for a need that only the finished app shows. */
  public allowIf(isNeeded: () => boolean, actions: string[], scope: IamScope): void {
    Aspects.of(this).add({ visit: (node) => node === this && isNeeded() && this.allow(actions, scope) }, { priority: AspectPriority.MUTATING });
  }

  /** Sets what `settingsFromEnvironment` returns in the handler. It may hold deploy-time and lazy values, and may be called again. */
  public configure(settings: unknown): void {
    this.fn.addEnvironment(SETTINGS_VARIABLE, Stack.of(this).toJsonString(this.withTextsApart(settings)));
  }

  private withTextsApart(value: unknown): unknown {
    if (typeof value === 'string' && isOpenText(value)) {
      if (!this.texts.includes(value)) this.fn.addEnvironment(textVariable(this.texts.push(value)), value);
      return textReference(textVariable(this.texts.indexOf(value) + 1));
    }
    if (typeof value !== 'object' || value === null || Token.isUnresolved(value)) return value;
    if (Array.isArray(value)) return value.map((entry) => this.withTextsApart(entry));
    return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, this.withTextsApart(field)]));
  }

  /** One statement for each scope keeps the policy short. */
  private grant(actions: string[], scope: IamScope): void {
    const key = JSON.stringify(scope);
    const statement = this.statements.get(key);
    if (statement) return statement.addActions(...actions);
    this.statements.set(key, new iam.PolicyStatement({ actions, ...scope }));
    this.role.addToPrincipalPolicy(this.statements.get(key)!);
  }
}
