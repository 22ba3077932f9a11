import { ArnFormat, Duration, Stack } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as sfn from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { RETURN_EVENTS, SPOT_WARNING, TRANSITIONS, type DispatchSettings, type Transition } from '../core/hook-settings';
import { BundledFunction, EVERYTHING } from '../private/bundled-function';
import type { Group } from '../private/group';
import { acknowledge } from '../private/nag';
import { addTrigger } from '../private/trigger';
import type { HookProps } from './hook-props';
import { loopDefinition } from './state-machine';

export interface HookRunnerProps extends Pick<HookProps, 'logGroup' | 'vpc' | 'vpcSubnets' | 'securityGroups'> {
  readonly group: Group;
  readonly hookName: string;
  readonly transition: Transition;
}

const READ_STATES = ['autoscaling:DescribeAutoScalingInstances', 'autoscaling:DescribeWarmPool'];

/** All that runs a hook's steps. The group waits for this whole subtree, so nothing in it may refer to the group. */
export class HookRunner extends Construct {
  /** Takes the state machine's turns, and so runs the steps. */
  public readonly advance: BundledFunction;
  /** Turns events, sweeps and Spot warnings into executions. */
  public readonly dispatch: BundledFunction;
  public readonly stateMachine: sfn.IStateMachine;
  private readonly dispatchSettings: DispatchSettings;

  constructor(scope: Construct, id: string, { group, hookName, transition, ...placement }: HookRunnerProps) {
    super(scope, id);
    const stack = Stack.of(this);

    this.advance = new BundledFunction(this, 'Advance', {
      ...placement,
      entry: 'hook-advance',
      description: `Runs the steps of a ${transition} lifecycle hook`,
      timeout: Duration.minutes(2),
      memorySize: 256,
    });
    this.advance.allow(['autoscaling:CompleteLifecycleAction', 'autoscaling:RecordLifecycleActionHeartbeat'], group.groupScope);
    this.advance.allow([...READ_STATES, 'ec2:DescribeInstances'], EVERYTHING);

    const role = new iam.Role(this, 'MachineRole', { assumedBy: new iam.ServicePrincipal('states.amazonaws.com') });
    role.addToPrincipalPolicy(new iam.PolicyStatement({ actions: ['lambda:InvokeFunction'], resources: [this.advance.fn.functionArn] }));
    const machine = this.stateMachine = new sfn.StateMachine(this, 'Machine', {
      role,
      definitionBody: sfn.DefinitionBody.fromString(JSON.stringify(loopDefinition(this.advance.fn.functionArn))),
    });
    acknowledge(machine, 'SF1', 'The function logs each change, and the execution history keeps the rest.');
    acknowledge(machine, 'SF2', 'A loop around one function has nothing to trace.');

    this.dispatch = new BundledFunction(this, 'Dispatch', {
      entry: 'hook-dispatch',
      description: `Starts one execution for each action of a ${transition} lifecycle hook`,
      timeout: Duration.minutes(1),
      memorySize: 512,
      logGroup: this.advance.logGroup,
    });
    this.dispatchSettings = {
      hookName,
      transition,
      group: group.resource ? { tags: group.identifyingTags } : { name: group.name },
      stateMachineArn: machine.stateMachineArn,
    };
    this.dispatch.configure(this.dispatchSettings);
    const executions = [stack.formatArn({
      service: 'states',
      resource: 'execution',
      resourceName: `${stack.splitArn(machine.stateMachineArn, ArnFormat.COLON_RESOURCE_NAME).resourceName}:*`,
      arnFormat: ArnFormat.COLON_RESOURCE_NAME,
    })];
    this.dispatch.allow(['states:StartExecution', 'states:ListExecutions'], { resources: [machine.stateMachineArn] });
    this.dispatch.allow(['states:DescribeExecution'], { resources: executions });
    this.dispatch.allow(['autoscaling:RecordLifecycleActionHeartbeat'], group.groupScope);
    this.dispatch.allow([...READ_STATES, 'autoscaling:DescribeAutoScalingGroups', 'autoscaling:DescribeScalingActivities'], EVERYTHING);

    const detail = { LifecycleHookName: [hookName] };
    addTrigger(this.dispatch, 'Actions', { eventPattern: { source: ['aws.autoscaling'], 'detail-type': [TRANSITIONS[transition].detailType], detail } });
    addTrigger(this.dispatch, 'Sweep', { scheduleExpression: 'rate(1 minute)' });
    if (transition === 'terminate') {
      addTrigger(this.dispatch, 'SpotWarnings', { eventPattern: { source: ['aws.ec2'], 'detail-type': [SPOT_WARNING] } });
      // The function's default policy cannot name the machine, which names the function.
      const policy = new iam.Policy(this, 'HearSpotWarnings', {
        roles: [this.advance.role],
        statements: [new iam.PolicyStatement({ actions: ['states:DescribeExecution'], resources: executions })],
      });
      this.advance.services.add('states');
      acknowledge(policy, 'IAM5', 'Executions of this machine, whose names are not known in advance.');
    }
  }

  /** Has the dispatch function also lift the cordon of an instance that comes back into service. */
  public keepLeases(leases: NonNullable<DispatchSettings['leases']>, tableArn: string): void {
    this.dispatch.configure({ ...this.dispatchSettings, leases });
    const actions = ['dynamodb:GetItem', 'dynamodb:Scan', 'dynamodb:UpdateItem', 'dynamodb:DeleteItem'];
    this.dispatch.allow(actions, { resources: [tableArn] });
    // The rule cannot name the group, which waits for it. An instance that comes straight from EC2 has no cordon.
    addTrigger(this.dispatch, 'Returns', {
      eventPattern: { source: ['aws.autoscaling'], 'detail-type': RETURN_EVENTS, detail: { Origin: ['WarmPool', 'AutoScalingGroup'] } },
    });
  }
}
