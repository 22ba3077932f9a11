import { isDeepStrictEqual } from 'node:util';
import { Duration, Names, RemovalPolicy, Stack, Token } from 'aws-cdk-lib';
import type { Alarm } from 'aws-cdk-lib/aws-cloudwatch';
import * as dynamodb from 'aws-cdk-lib/aws-dynamodb';
import * as iam from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import { ITEM } from '../core/lease-item';
import type { LeasesSettings } from '../core/signal-settings';
import { DrainHook } from '../hooks/drain-hook';
import { HookStep } from '../hooks/hook-step';
import { createAlarms } from '../monitoring/alarms';
import type { AlarmOptions } from '../monitoring/options';
import { atSynth, fail, warn } from '../private/errors';
import { Group } from '../private/group';
import type { SignalHost } from '../private/signal-host';
import { installCommands } from './client';
import type { WorkLeasesProps } from './props';
import { addToUserData } from './user-data';

/**
 * Lets jobs hold their instance: `scale-in-lease run -- COMMAND`.
 *
 * The drain hook cordons a departing instance and waits for its leases, so a job either finishes or is refused before it starts.
 * `Protection.leased` makes a termination policy pass over busy instances too.
 */
export class WorkLeases extends Construct {
  /** Has one item for each instance, with its leases and its cordon. */
  public readonly table: dynamodb.ITable;
  /** The group's drain hook. Steps that you add run once the leases have ended. */
  public readonly drainHook: DrainHook;
  /** Lifts the cordon of an instance that comes back into service. While it fails, such an instance refuses work. */
  public readonly keeperFunction: IFunction;

  private readonly group: Group;
  private readonly keyPrefix: string;
  private readonly clientPolicy: iam.Policy;

  constructor(scope: Construct, id: string, private readonly props: WorkLeasesProps) {
    super(scope, id);
    const { installClient, stopCommand, resumeCommand, stopSteps, ...hookProps } = props;
    const group = this.group = new Group(this, props.autoScalingGroup);
    group.requireSameStack();
    const instanceRole = props.instanceRole ?? group.instanceRole
      ?? fail(this, `WorkLeases needs the role of the instances, and the group ${group.path} does not tell it. Pass it as instanceRole.`);

    const { tableName: table, tableArn } = this.table = new dynamodb.Table(this, 'Table', {
      partitionKey: { name: ITEM.key, type: dynamodb.AttributeType.STRING },
      billingMode: dynamodb.BillingMode.PAY_PER_REQUEST,
      timeToLiveAttribute: ITEM.expires,
      // Leases are not worth restoring, but compliance checks ask for it, and on a table this small it costs next to nothing.
      pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
      removalPolicy: RemovalPolicy.DESTROY,
    });
    const keyPrefix = this.keyPrefix = Stack.of(this).formatArn({ service: 'ec2', resource: 'instance', resourceName: '' });

    this.drainHook = new DrainHook(this, 'Drain', { ...hookProps, steps: stopSteps, timeout: props.timeout ?? Duration.hours(48) });
    this.drainHook.addStep(HookStep._of(({ handler }) => {
      handler.allow(['dynamodb:UpdateItem'], { resources: [tableArn] });
      return { kind: 'awaitLeases', table, keyPrefix };
    }));

    const runner = this.drainHook._runner!;
    runner.keepLeases({ table, keyPrefix }, tableArn);
    this.keeperFunction = runner.dispatch.fn;

    // A policy of our own, since the group could not wait for one of the user's that refers to it. Stacks may share a role, hence the name.
    this.clientPolicy = new iam.Policy(this, 'Client', {
      policyName: Names.uniqueResourceName(this, { maxLength: 128 }),
      statements: [new iam.PolicyStatement({
        actions: ['dynamodb:GetItem', 'dynamodb:UpdateItem'],
        resources: [tableArn],
        conditions: { 'ForAllValues:StringEquals': { 'dynamodb:LeadingKeys': ['${ec2:SourceInstanceARN}'] } },
      })],
    });
    this.addInstanceRole(instanceRole);

    // An instance that lost its grant before its drain ended could not renew, and would be taken for crashed.
    group.dependOn(this.clientPolicy);
    if (installClient) addToUserData(this, group, this.installCommands());
  }

  /** Adds the drain hook's alarms, and one for the function that lifts cordons. */
  public addAlarms(options: AlarmOptions = {}): Alarm[] {
    const meaning = 'cordons are not lifted, so an instance that returns to service refuses work.';
    const keeperErrors = { name: 'KeeperErrors', meaning, metric: this.keeperFunction.metricErrors(), times: 2, within: 3 };
    return [...createAlarms(this, this.group, [keeperErrors], options), ...this.drainHook.addAlarms(options)];
  }

  /** Shell lines that install the client as `/usr/local/bin/scale-in-lease`, for an image build or for user data. They name this table, and need root. */
  public installCommands(): string[] {
    const { keyPrefix, props: { stopCommand, resumeCommand } } = this;
    const { region } = Stack.of(this);
    return installCommands({ table: this.table.tableName, region, keyPrefix, stopCommand, resumeCommand });
  }

  /** Lets instances with another role take leases too, as when a mixed group's launch templates differ in their role. */
  public addInstanceRole(role: iam.IRole): void {
    role.attachInlinePolicy(this.clientPolicy);
    atSynth(this, () => {
      const stack = Stack.of(this);
      const attached: unknown[] = stack.resolve((this.clientPolicy.node.defaultChild as iam.CfnPolicy).roles) ?? [];
      if (!attached.some((name) => isDeepStrictEqual(name, stack.resolve(role.roleName)))) {
        warn(this, 'instanceRoleImmutable', `The role ${role.node.path} cannot be changed from this app, so no job will start until you allow it dynamodb:GetItem and dynamodb:UpdateItem on the table ${this.table.node.path}.`);
      }
      return [];
    });
  }

  /**
   * Grants the host what it needs to count leases.
   *
   * @internal
   */
  public _bindSignal({ scope, group, handler }: SignalHost): LeasesSettings {
    const [ours, theirs] = [this.group, group];
    const differs = ours.resource && theirs.resource
      ? ours.resource !== theirs.resource
      : !Token.isUnresolved(ours.name) && !Token.isUnresolved(theirs.name) && ours.name !== theirs.name;
    if (differs) {
      fail(scope, `the leases ${this.node.path} are those of the group ${ours.path}, so every instance of ${theirs.path} would look idle. Give that group WorkLeases of its own.`);
    }
    handler.allow(['dynamodb:BatchGetItem', 'dynamodb:Scan'], { resources: [this.table.tableArn] });
    return { kind: 'leases', table: this.table.tableName, keyPrefix: this.keyPrefix };
  }
}
