import type { CfnResource } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { resourcesIn, type Rendered } from './cfn';
import { atSynth, fail } from './errors';
import type { Group, IamScope } from './group';
import { checkInstanceNetwork } from './network';
import { granteeFor } from './policies';
import { StackSurvey } from './stack-survey';

export interface InstancesProps {
  readonly instanceRole?: iam.IRole;
  readonly grantSystemsManager?: boolean;
  readonly skipNetworkCheck?: boolean;
}

/** A deploy-time principal could be anybody. */
const MAY_TRUST_EC2 = /"ec2\.|"Service":[^"]*"(Ref|Fn::)/;

/** What a hook needs of the group's instances: a role with some grants, and a way to some services. */
export class Instances {
  /** The services that the instances call, by the names of their VPC endpoints. */
  public readonly services = new Set<string>();
  private readonly roles = new Set<iam.IRole>();

  constructor(private readonly scope: Construct, private readonly group: Group, public readonly props: InstancesProps) {
    atSynth(scope, () => [
      ...[...this.roles].flatMap(checkTrust),
      ...(this.services.size > 0 ? checkMetadata(scope, group) : []),
      ...(props.skipNetworkCheck ? [] : checkInstanceNetwork(scope, group, [...this.services])),
    ]);
  }

  public get hasRole(): boolean {
    return (this.props.instanceRole ?? this.group.instanceRole) !== undefined;
  }

  /** Fails, naming `neededBy`, if the role is not known. */
  public role(neededBy: string): iam.IRole {
    const role = this.props.instanceRole ?? this.group.instanceRole
      ?? fail(this.scope, `${neededBy} needs the role of the instances, and the group ${this.group.path} does not tell it. Pass it as instanceRole.`);
    this.addRole(role);
    return role;
  }

  /** Has the group wait for a role of its instances, and checks that they can assume it. */
  public addRole(role: iam.IRole): void {
    if (!this.roles.has(role)) this.group.order.waitIfPossible(() => resourcesIn(role));
    this.roles.add(role);
  }

  /** Grants the instances what a step needs. */
  public allow(neededBy: string, actions: string[], { resources, conditions }: IamScope): void {
    const { scope, group } = this;
    const role = this.role(neededBy);
    const grantee = granteeFor({ scope, group, role, id: 'StepsInstancePolicy', otherwise: 'its steps will fail' });
    grantee.grantPrincipal.addToPrincipalPolicy(new iam.PolicyStatement({ actions, resources, conditions }));
  }

  public call(...services: string[]): void {
    for (const service of services) this.services.add(service);
  }
}

function checkTrust(role: iam.IRole): string[] {
  const resource = role.node.defaultChild;
  if (!iam.CfnRole.isCfnRole(resource)) return [];
  const trust = StackSurvey.of(role).render(resource).Properties.AssumeRolePolicyDocument;
  if (MAY_TRUST_EC2.test(JSON.stringify(trust))) return [];
  return [`EC2 cannot assume the role ${role.node.path}, so no instance would get what is granted to it. Give the role of the instance profile, which trusts ec2.amazonaws.com, and not that of a task or a function.`];
}

/** An instance gets its id and its credentials from instance metadata. */
function checkMetadata(scope: Construct, group: Group): string[] {
  const survey = StackSurvey.of(scope);
  const isOff = ({ launchTemplateData }: Rendered) =>
    survey.stack.resolve(launchTemplateData?.metadataOptions)?.httpEndpoint === 'disabled';
  const isUsed = ({ logicalId }: CfnResource) =>
    JSON.stringify(group.rendered().Properties).includes(`"${survey.stack.resolve(logicalId)}"`);
  return survey.ofType('AWS::EC2::LaunchTemplate')
    .filter((template) => isOff(template) && isUsed(template))
    .map(({ node }) => `The launch template ${node.path} turns instance metadata off, so its instances have no credentials with which to call AWS. Turn httpEndpoint on.`);
}
