import * as path from 'node:path';
import { Stage, type Stack } from 'aws-cdk-lib';
import { ACCOUNT, REGION } from './loopback';

export interface DeployedFunction {
  logicalId: string;
  /** The folder of the synthesized bundle. */
  directory: string;
  environment: Record<string, string>;
  /** In MB. */
  memorySize: number;
}

/**
 * A synthesized stack, with intrinsics resolved as a deployment would. A resource's physical name is its logical id.
 */
export class Deployment {
  public static of(stack: Stack, parameters: Record<string, string> = {}): Deployment {
    const assembly = Stage.of(stack)!.synth();
    return new Deployment(
      assembly.getStackArtifact(stack.artifactId).template,
      assembly.directory,
      stack.stackName,
      parameters,
    );
  }

  constructor(
    public readonly template: any,
    public readonly directory: string,
    public readonly stackName: string,
    private readonly parameters: Record<string, string> = {},
  ) {}

  public get stackId(): string {
    return `arn:aws:cloudformation:${REGION}:${ACCOUNT}:stack/${this.stackName}/6f1c2b0e-0000-4000-8000-000000000000`;
  }

  /** Logical ids of the resources of a type, optionally only those that match. */
  public ids(type: string, match = /./): string[] {
    return Object.keys(this.template.Resources).filter(
      (id) => this.template.Resources[id].Type === type && match.test(id),
    );
  }

  /** The logical id of the only such resource. */
  public id(type: string, match = /./): string {
    const ids = this.ids(type, match);
    if (ids.length !== 1) throw new Error(`Expected one ${type} matching ${match}, found ${ids.join(', ') || 'none'}`);
    return ids[0];
  }

  public properties(logicalId: string): any {
    return this.resolve(this.template.Resources[logicalId].Properties ?? {});
  }

  /** The tags that CloudFormation sets on a resource. */
  public tagsOf(logicalId: string): Record<string, string> {
    return {
      'aws:cloudformation:stack-id': this.stackId,
      'aws:cloudformation:stack-name': this.stackName,
      'aws:cloudformation:logical-id': logicalId,
    };
  }

  public function(logicalId: string): DeployedFunction {
    const { Code, Environment, MemorySize = 128 } = this.properties(logicalId);
    return {
      logicalId,
      directory: path.join(this.directory, `asset.${path.basename(Code.S3Key, '.zip')}`),
      environment: Environment?.Variables ?? {},
      memorySize: MemorySize,
    };
  }

  /** The function that the group's first termination policy leads to. */
  public policyFunction(group = this.id('AWS::AutoScaling::AutoScalingGroup')): DeployedFunction {
    const { Resources } = this.template;
    return this.function(Resources[Resources[group].Properties.TerminationPolicies[0].Ref].Properties.FunctionName.Ref);
  }

  /** The statements that allow something to a role, or to a function's or state machine's role. */
  public statements(logicalId: string): any[] {
    const { Role, RoleArn } = this.template.Resources[logicalId].Properties;
    const role = (Role ?? RoleArn)?.['Fn::GetAtt'][0] ?? logicalId;
    return this.ids('AWS::IAM::Policy').map((id) => this.properties(id)).filter(({ Roles }) => Roles?.includes(role))
      .flatMap(({ PolicyDocument }) => PolicyDocument.Statement).filter(({ Effect }) => Effect === 'Allow');
  }

  public grantedActions(logicalId: string): string[] {
    return [...new Set<string>(this.statements(logicalId).flatMap(({ Action }) => Action))].sort();
  }

  /** Every resource that this one waits for, directly or not. Throws on a cycle. */
  public dependencies(logicalId: string, known = new Map<string, Set<string>>(), trail: string[] = []): Set<string> {
    if (trail.includes(logicalId)) throw new Error(`Dependency cycle: ${[...trail, logicalId].join(' -> ')}`);
    if (!known.has(logicalId)) {
      const { Properties = {}, DependsOn = [] } = this.template.Resources[logicalId];
      const referred = [...JSON.stringify(Properties).matchAll(/(?:"Ref":"|"Fn::GetAtt":\["|\$\{)(\w+)/g)].map(
        (match) => match[1],
      );
      const direct = [DependsOn, referred].flat().filter((id) => id in this.template.Resources);
      known.set(
        logicalId,
        new Set(direct.flatMap((id) => [id, ...this.dependencies(id, known, [...trail, logicalId])])),
      );
    }
    return known.get(logicalId)!;
  }

  public resolve(value: any): any {
    if (Array.isArray(value)) return value.map((entry) => this.resolve(entry));
    if (typeof value !== 'object' || value === null) return value;
    const fields = Object.fromEntries(Object.entries(value).map(([name, field]) => [name, this.resolve(field)]));
    if (fields.Ref) return this.ref(fields.Ref);
    if (fields['Fn::GetAtt'])
      return fields['Fn::GetAtt'][1] === 'Arn' ? this.arn(fields['Fn::GetAtt'][0]) : fields['Fn::GetAtt'].join('.');
    if (fields['Fn::Join']) return fields['Fn::Join'][1].join(fields['Fn::Join'][0]);
    if (fields['Fn::Split']) return fields['Fn::Split'][1].split(fields['Fn::Split'][0]);
    if (fields['Fn::Select'] && Array.isArray(fields['Fn::Select'][1]))
      return fields['Fn::Select'][1][fields['Fn::Select'][0]];
    if (typeof fields['Fn::Sub'] === 'string')
      return fields['Fn::Sub'].replace(/\$\{([\w:]+)\}/g, (_: string, name: string) => this.ref(name));
    return fields;
  }

  private ref(name: string): string {
    const pseudo = {
      AccountId: ACCOUNT,
      Region: REGION,
      Partition: 'aws',
      URLSuffix: 'amazonaws.com',
      StackName: this.stackName,
      StackId: this.stackId,
    };
    if (name.startsWith('AWS::')) return pseudo[name.slice(5) as keyof typeof pseudo];
    const resource = this.template.Resources[name];
    if (!resource) return this.parameters[name] ?? String(this.template.Parameters[name].Default);
    if (resource.Type === 'AWS::Lambda::Alias') return `${this.arn(this.resolve(resource.Properties.FunctionName))}:${resource.Properties.Name}`;
    return resource.Type === 'AWS::StepFunctions::StateMachine' ? this.arn(name) : name;
  }

  private arn(logicalId: string): string {
    const type: string = this.template.Resources[logicalId]?.Type ?? 'AWS::Lambda::Function';
    const [service, prefix] = {
      'AWS::Lambda::Function': ['lambda', 'function:'],
      'AWS::StepFunctions::StateMachine': ['states', 'stateMachine:'],
    }[type] ?? [type.split('::')[1].toLowerCase(), `${type.split('::')[2].toLowerCase()}/`];
    return `arn:aws:${service}:${service === 'iam' ? '' : REGION}:${ACCOUNT}:${prefix}${logicalId}`;
  }
}
