import { Duration, RemovalPolicy, Stack, Token } from 'aws-cdk-lib';
import type { Alarm, Metric, MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import * as dynamodb from 'aws-cdk-lib/aws-dynamodb';
import * as iam from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import { ITEM } from '../core/lease-item';
import { LEASE_METRICS } from '../core/names';
import { DrainHook } from '../hooks/drain-hook';
import { HookStep } from '../hooks/hook-step';
import { createAlarms } from '../monitoring/alarms';
import { ourMetric } from '../monitoring/metrics';
import type { AlarmOptions } from '../monitoring/options';
import { atSynth, fail } from '../private/errors';
import { Group } from '../private/group';
import { granteeFor } from '../private/policies';
import type { SignalHost } from '../private/signal-host';
import { installCommands } from './client';
import type { WorkLeasesProps } from './props';
import { renameGuard } from './rename-guard';
import { checkStopAndResume, checkStopProps } from './stop-checks';
import { addToUserData, claimUserData } from './user-data';

/**
 * Lets jobs hold their instance: `scale-in-lease run -- COMMAND`.
 *
 * The drain hook stops a departing instance from taking jobs and waits for its leases, so a job either finishes or is
 * refused before it starts. `Signal.leases` lets a termination policy choose the least busy instances too.
 */
export class WorkLeases extends Construct {
  /** Has one item for each instance, with its leases and whether it is being drained. */
  public readonly table: dynamodb.ITable;
  /** The group's drain hook. Steps that you add run once the leases have ended. */
  public readonly drainHook: DrainHook;
  /** The drain hook's function that lets an instance take jobs again when it comes back into service. */
  public readonly keeperFunction: IFunction;
  /**
   * Where the leases are kept. Reading it grants nothing.
   *
   * @internal
   */
  public readonly _location: { readonly table: string; readonly keyPrefix: string };

  private readonly group: Group;
  private isInstalled = false;

  /**
   * Adds the lease table and the group's drain hook.
   *
   * @param scope the construct's parent, in the group's stack
   * @param id the construct's id in `scope`. A deployment that changes it, and not the group's, is refused.
   * @param props the group, and how to stop its worker
   */
  constructor(scope: Construct, id: string, private readonly props: WorkLeasesProps) {
    super(scope, id);
    const { installClient, stopCommand, resumeCommand, stopSteps, timeout = Duration.hours(48), ...hookProps } = props;
    const group = this.group = new Group(this, props.autoScalingGroup);
    group.requireSameStack();
    checkStopProps(this, group, props);
    const instanceRole = props.instanceRole ?? group.instanceRole
      ?? fail(this, `WorkLeases needs the role of the instances, and the group ${group.path} does not tell it. Pass it as instanceRole.`);

    const { tableName, tableArn } = this.table = new dynamodb.Table(this, 'Table', {
      partitionKey: { name: ITEM.key, type: dynamodb.AttributeType.STRING },
      billingMode: dynamodb.BillingMode.PAY_PER_REQUEST,
      timeToLiveAttribute: ITEM.expires,
      // Leases are not worth restoring, but compliance checks ask for it, and for so small a table it is nearly free.
      pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
      removalPolicy: RemovalPolicy.DESTROY,
    });
    // The group, and all else that uses the table, waits for the table.
    this.table.node.addDependency(renameGuard(this, group));
    const keyPrefix = Stack.of(this).formatArn({ service: 'ec2', resource: 'instance', resourceName: '' });
    const location = this._location = { table: tableName, keyPrefix };

    this.drainHook = new DrainHook(this, 'Drain', { ...hookProps, steps: stopSteps, timeout });
    this.drainHook.addStep(HookStep._of(({ handler, instances }) => {
      handler.allow(['dynamodb:UpdateItem'], { resources: [tableArn] });
      instances.call('dynamodb');
      return { kind: 'awaitLeases', ...location };
    }));
    const runner = this.drainHook._runner!;
    runner.keepLeases(location, tableArn);
    this.keeperFunction = runner.dispatch.fn;

    this.addInstanceRole(instanceRole);
    claimUserData(this, group, installClient === true);
    if (installClient) addToUserData(this, group, this.installCommands());
    atSynth(this, () => checkStopAndResume(this, group, props, this.isInstalled));
  }

  /** Adds the drain hook's alarms, and one for instances whose lease agent has stopped. */
  public addAlarms(options: AlarmOptions = {}): Alarm[] {
    const agentsDown = {
      name: 'LeaseAgentsDown',
      meaning: 'the lease agent of an instance in service has stopped, so that instance refuses jobs.',
      metric: this.metricAgentsDown(),
      // An instance that reboots is without its agent for a moment.
      times: 2,
    };
    return [...createAlarms(this, this.group, [agentsDown], options), ...this.drainHook.addAlarms(options)];
  }

  /** Instances in service whose lease agent has stopped. By default the maximum over 5 minutes. */
  public metricAgentsDown(options?: MetricOptions): Metric {
    return ourMetric(this.drainHook._runner!.dispatch, this.group, LEASE_METRICS.agentsDown, options);
  }

  /**
   * Shell lines that install `/usr/local/bin/scale-in-lease` and start its agent, for an image build or for user data.
   *
   * They name this table, and need root.
   */
  public installCommands(): string[] {
    const { stopCommand, resumeCommand } = this.props;
    this.isInstalled = true;
    return installCommands({ ...this._location, region: Stack.of(this).region, stopCommand, resumeCommand });
  }

  /** Lets instances with another role take leases too, as when a mixed group's launch templates have several roles. */
  public addInstanceRole(role: iam.IRole): void {
    // On an imported group, it is the hook that waits for the grant.
    const { _group: group, _instances: instances } = this.drainHook;
    instances.addRole(role);
    iam.Grant.addToPrincipal({
      grantee: granteeFor({ scope: this, group, id: 'Client', role, otherwise: 'no job will start' }),
      actions: ['dynamodb:GetItem', 'dynamodb:UpdateItem'],
      resourceArns: [this.table.tableArn],
      conditions: { 'ForAllValues:StringEquals': { 'dynamodb:LeadingKeys': ['${ec2:SourceInstanceARN}'] } },
    });
  }

  /**
   * Grants the host what it needs to count leases.
   *
   * @internal
   */
  public _bindSignal({ scope, group, handler }: SignalHost): void {
    const [ours, theirs] = [this.group, group];
    const differs = ours.resource && theirs.resource
      ? ours.resource !== theirs.resource
      : !Token.isUnresolved(ours.name) && !Token.isUnresolved(theirs.name) && ours.name !== theirs.name;
    if (differs) {
      fail(scope, `the leases ${this.node.path} are those of the group ${ours.path}, so every instance of ${theirs.path} would look idle. Give that group WorkLeases of its own.`);
    }
    handler.allow(['dynamodb:BatchGetItem', 'dynamodb:Scan'], { resources: [this.table.tableArn] });
  }
}
