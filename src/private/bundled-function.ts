import * as path from 'node:path';
import { AspectPriority, Aspects, RemovalPolicy, Stack, Token, Validations, type Duration } from 'aws-cdk-lib';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as logs from 'aws-cdk-lib/aws-logs';
import { Construct, type IConstruct } from 'constructs';
import { SETTINGS_VARIABLE } from '../core/names';
import { textReference, textVariable } from '../core/settings-variables';
import { defaultPolicyOf, hasPropertyOverrides, isCustomized } from './cdk-internals';
import { fromRendered } from './cfn';
import { hasOnlyTextTokens, holdsUsersValues, isOpenText } from './deploy-time';
import { checkEnvironmentSize } from './environment-size';
import { atSynth, fail, warn } from './errors';
import type { IamScope } from './group';
import { acknowledge } from './nag';
import { keepUntilGone } from './policies';
import { StackSurvey } from './stack-survey';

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

// The oldest supported CDK has no constant for it.
const RUNTIME = new lambda.Runtime('nodejs26.x', lambda.RuntimeFamily.NODEJS);

const NETWORK_ACTIONS = [
  'ec2:CreateNetworkInterface',
  'ec2:DeleteNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:AssignPrivateIpAddresses',
  'ec2:UnassignPrivateIpAddresses',
];

/** The functions of a stack that run the same handler share one asset, since each takes the CDK a while to stage. */
function codeOf(scope: Construct, entry: string): lambda.Code {
  const folder = path.join(__dirname, '..', '..', 'assets', entry);
  return StackSurvey.of(scope).once(`code in ${folder}`, () => lambda.Code.fromAsset(folder));
}

/** One of our pre-bundled handlers, with a log group and a role that holds only what it is given. */
export class BundledFunction extends Construct {
  public readonly fn: lambda.Function;
  /** The function makes a new token each time that it is asked for this, which adds up at synthesis. */
  public readonly functionArn: string;
  public readonly role: iam.Role;
  public readonly logGroup: logs.ILogGroup;
  /** IAM prefixes of the services that the handler's own code calls. */
  public readonly services = new Set<string>();
  /** Whether an alarm, a widget or the app reads a metric that the handler writes to its log. */
  public isMonitored = false;
  private readonly statements = new Map<string, iam.PolicyStatement>();
  private readonly texts: string[] = [];
  private settings: unknown = {};
  private isGrantee = false;
  private isPolicyKept = false;

  constructor(scope: Construct, id: string, public readonly props: BundledFunctionProps) {
    super(scope, id);
    const { entry, logGroup, ...settings } = props;
    if (!props.vpc && (props.vpcSubnets || props.securityGroups)) {
      fail(scope, 'vpcSubnets and securityGroups need a vpc. Give one, or leave them out.');
    }

    this.logGroup = logGroup ?? new logs.LogGroup(this, 'Logs', {
      retention: logs.RetentionDays.ONE_MONTH,
      removalPolicy: RemovalPolicy.DESTROY,
    });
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
      runtime: RUNTIME,
      architecture: lambda.Architecture.ARM_64,
      handler: 'index.handler',
      code: codeOf(this, entry),
      role: this.role,
      logGroup: this.logGroup,
    });
    acknowledge(this.role, 'IAM5', 'Wildcards are for actions that take no resource, and for ids that are known only after deployment.');
    acknowledge(this.fn, 'L1', 'The library pins a supported runtime, so that a CDK upgrade does not change it under a tested bundle.');
    Validations.of(this.fn).acknowledge({
      id: 'CloudFormation-Validate::W3030',
      reason: 'The validator in aws-cdk-lib 2.262 to 2.264 is older than this runtime.',
    });
    this.functionArn = this.fn.functionArn;
    atSynth(scope, () => this.checkLogClass(scope));
  }

  /** Whether the function may lead to a resource of the user's, which in turn could refer to the group. */
  public get mayReferToUsersResources(): boolean {
    return this.isGrantee || Boolean(this.props.logGroup || this.props.vpc) || holdsUsersValues(this.settings);
  }

  /** The role, for the user to grant to. */
  public roleForGrants(): iam.IRole {
    this.isGrantee = true;
    return this.role;
  }

  /** The function's connections, for the user's construct `owner`. */
  public connectionsFor(owner: Construct): ec2.Connections {
    if (!this.props.vpc) fail(owner, 'it has connections only in a VPC. Give it a vpc.');
    return this.fn.connections;
  }

  /** Lets the handler's code call these actions. */
  public allow(actions: string[], scope: IamScope): void {
    for (const action of actions) this.services.add(action.split(':')[0]);
    this.grant(actions, scope);
  }

  /** The same, for a need that only the finished app shows. */
  public allowIf(isNeeded: () => boolean, actions: string[], scope: IamScope): void {
    // Each synthesis visits again, and by the second the CDK has frozen the statements.
    let isAllowed = false;
    const visit = (node: IConstruct) => {
      if (node !== this || isAllowed || !isNeeded()) return;
      isAllowed = true;
      this.allow(actions, scope);
    };
    Aspects.of(this).add({ visit }, { priority: AspectPriority.MUTATING });
  }

  /**
   * Sets what `settingsFromEnvironment` returns in the handler, which may hold deploy-time values.
   *
   * @param late gives further fields, of plain data, that only the finished app shows
   */
  public configure(settings: object, late?: () => object): void {
    this.settings = settings;
    const rest = this.withTextsApart(settings) as object;
    // The CDK writes its JSON afresh at each of several passes. Names and ARNs can simply stand in our own.
    const toJson = hasOnlyTextTokens(rest) ? JSON.stringify : (value: object) => Stack.of(this).toJsonString(value);
    const json = toJson(rest);
    const lateJson = late && Token.asString(fromRendered(json, () => toJson({ ...rest, ...late() })));
    this.fn.addEnvironment(SETTINGS_VARIABLE, lateJson ?? json);
  }

  /** For a function whose settings hold the user's rules or steps, of which there can be too many. */
  public checkSizeOfSettings(): void {
    const resource = this.fn.node.defaultChild as lambda.CfnFunction;
    atSynth(this.node.scope!, () => checkEnvironmentSize(resource, this.settings));
  }

  private checkLogClass(scope: Construct): string[] {
    const resource = this.logGroup.node.defaultChild;
    if (!logs.CfnLogGroup.isCfnLogGroup(resource)) return [];
    if (resource.logGroupClass === undefined && !hasPropertyOverrides(resource)) return [];
    if (StackSurvey.of(this).render(resource).Properties.LogGroupClass !== 'INFREQUENT_ACCESS') return [];
    const problem = `The log group ${this.logGroup.node.path} is of the Infrequent Access class, from which CloudWatch takes no metrics, so this construct's alarms cannot work. Use the Standard class.`;
    if (this.isMonitored) return [problem];
    warn(scope, 'infrequentAccessLogs', problem);
    return [];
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

  private grant(actions: string[], { neededBy, ...scope }: IamScope): void {
    // One statement for each scope keeps the policy short.
    const key = JSON.stringify(scope);
    const statement = isCustomized(this.role) ? undefined : this.statements.get(key);
    if (statement) return statement.addActions(...actions);
    this.statements.set(key, new iam.PolicyStatement({ actions, ...scope }));
    this.role.addToPrincipalPolicy(this.statements.get(key)!);

    const policy = defaultPolicyOf(this.role);
    if (!policy || !neededBy || this.isPolicyKept) return;
    keepUntilGone(policy, neededBy);
    this.isPolicyKept = true;
  }
}
