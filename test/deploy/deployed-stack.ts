import * as path from 'node:path';
import {
  CloudFormationClient,
  DeleteStackCommand,
  DescribeStacksCommand,
  ListStackResourcesCommand,
} from '@aws-sdk/client-cloudformation';
import { DynamoDBClient, ScanCommand } from '@aws-sdk/client-dynamodb';
import { DescribeRuleCommand, EventBridgeClient, ListTargetsByRuleCommand } from '@aws-sdk/client-eventbridge';
import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { DescribeExecutionCommand, SFNClient } from '@aws-sdk/client-sfn';
import { ITEM } from '../../src/core/lease-item';
import { ROOT, run } from '../packaging/shell';
import type { Instance } from '../stand-in/account';
import type { Emulator } from './emulator/emulator';
import type { ScalingGroup } from './emulator/scaling-group';
import type { Fleet } from './fleet-app/app';
import type { Project } from './project';

const TSX = path.join(ROOT, 'node_modules', '.bin', 'tsx');

/** One stack in the emulator, and the commands that a user would run on it. */
export class DeployedStack {
  private readonly cloudFormation = this.emulator.miniStack.client(CloudFormationClient);
  private readonly assembly = path.join(this.folder, 'cdk.out');

  constructor(
    public readonly emulator: Emulator,
    private readonly project: Project,
    public readonly name: string,
    public readonly folder: string,
  ) {}

  /** The newest of the stack's groups. */
  public get group(): ScalingGroup {
    return this.groups.at(-1)!;
  }

  private get groups(): ScalingGroup[] {
    return this.emulator.groups.filter(({ stackName }) => stackName === this.name);
  }

  public deployExample(example: string): Promise<void> {
    return this.deployApp(this.project.app(`examples/${example}`));
  }

  public deploy(fleet: Omit<Fleet, 'stackName'>, project = this.project): Promise<void> {
    return this.deployApp(project.app('fleet-app'), { FLEET: JSON.stringify({ ...fleet, stackName: this.name }) });
  }

  public async destroy(): Promise<void> {
    await this.emulator.cdk(this.folder, ['destroy', '--force', '--app', this.assembly]);
  }

  /** Runs the packed `cdk-scale-in` command. */
  public async cli(...args: string[]): Promise<{ status: number; output: string }> {
    const command = [process.execPath, path.join(this.project.library, 'assets', 'cli', 'index.js'), ...args];
    const { stdout } = await run(
      this.folder,
      ['sh', '-c', '"$@" 2>&1; echo $?', 'sh', ...command],
      this.emulator.miniStack.env,
    );
    return { status: Number(stdout.trim().split('\n').at(-1)), output: stdout };
  }

  public until<Result>(what: string, look: () => Result | Promise<Result>, everyMs?: number) {
    return this.emulator.until(this.name, what, look, everyMs);
  }

  /** Nothing once the stack has been deleted. */
  public async status(): Promise<string | undefined> {
    const { Stacks } = await this.cloudFormation.send(new DescribeStacksCommand({}));
    const existing = Stacks!.filter(({ StackStatus }) => StackStatus !== 'DELETE_COMPLETE');
    return existing.find(({ StackName }) => StackName === this.name)?.StackStatus;
  }

  public async physicalIds(type: string): Promise<string[]> {
    const { StackResourceSummaries } = await this.cloudFormation.send(
      new ListStackResourcesCommand({ StackName: this.name }),
    );
    return StackResourceSummaries!
      .filter(({ ResourceType }) => ResourceType === type)
      .map((found) => found.PhysicalResourceId!);
  }

  /** Returns once a drain has looked at the instance's leases twice, which shows that they hold it. */
  public async untilDrainWaitsFor({ id }: Instance): Promise<void> {
    const [TableName] = await this.physicalIds('AWS::DynamoDB::Table');
    const dynamoDb = this.emulator.miniStack.client(DynamoDBClient);
    const looks = new Set<string>();
    await this.until(`the drain of ${id} has looked at its leases twice`, async () => {
      const { Items } = await dynamoDb.send(new ScanCommand({ TableName }));
      const lastLook = Items!.find((item) => item[ITEM.key].S!.endsWith(id))?.[ITEM.cordonedAt]?.N;
      return lastLook && looks.add(lastLook).size === 2;
    }, 1000);
  }

  /** Calls the target of each of the stack's schedules, as EventBridge does each minute, and waits for it. */
  public async sweep(): Promise<void> {
    const { miniStack } = this.emulator;
    const events = miniStack.client(EventBridgeClient);
    const Payload = JSON.stringify({ source: 'aws.events', 'detail-type': 'Scheduled Event', detail: {} });
    for (const Rule of await this.physicalIds('AWS::Events::Rule')) {
      if (!(await events.send(new DescribeRuleCommand({ Name: Rule }))).ScheduleExpression) continue;
      const { Targets } = await events.send(new ListTargetsByRuleCommand({ Rule }));
      const reply = await miniStack
        .client(LambdaClient)
        .send(new InvokeCommand({ FunctionName: Targets![0].Arn, Payload }));
      this.emulator.throwIfDenied(this.name);
      if (reply.FunctionError) throw new Error(`The sweep failed: ${reply.Payload!.transformToString()}`);
    }
  }

  /** The last state of each run of the stack's hooks, once all have ended. */
  public async hookRuns(): Promise<any[]> {
    const sfn = this.emulator.miniStack.client(SFNClient);
    return Promise.all((await this.emulator.executionsOf(this.name)).map(async ({ executionArn }) => {
      const { status, output } = await this.until(`${executionArn} has ended`, async () => {
        const execution = await sfn.send(new DescribeExecutionCommand({ executionArn }));
        return execution.status !== 'RUNNING' && execution;
      });
      if (status !== 'SUCCEEDED') throw new Error(`${executionArn} ended as ${status}`);
      return JSON.parse(output!);
    }));
  }

  /** Starts to delete what a scenario has left, so that its functions no longer compete with the other scenarios. */
  public async discard(): Promise<void> {
    for (const group of this.groups) group.abandon();
    if (await this.status()) await this.cloudFormation.send(new DeleteStackCommand({ StackName: this.name }));
  }

  private async deployApp(app: string, env: Record<string, string> = {}): Promise<void> {
    // An example's own command would take the library from its sources.
    const options = ['--app', `'${TSX}' app.ts`, '--output', this.assembly, '--require-approval', 'never'];
    await this.emulator.cdk(app, ['deploy', '--progress', 'errors-only', ...options], env);
  }
}
