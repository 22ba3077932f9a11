import { ArnFormat, Duration, Lazy, Stack } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as sfn from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { RETURN_EVENTS, SPOT_WARNING, TRANSITIONS } from '../core/hook-settings';
import type { DispatchSettings, Transition } from '../core/hook-settings';
import { BundledFunction, EVERYTHING } from '../private/bundled-function';
import type { Group, IamScope } from '../private/group';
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
const FIND_ACTIONS = ['autoscaling:DescribeAutoScalingGroups', 'autoscaling:DescribeScalingActivities'];
const HEARTBEAT = 'autoscaling:RecordLifecycleActionHeartbeat';

/** A group cannot be named in a rule that it waits for. An instance that comes straight from EC2 has no cordon. */
const RETURNS = {
  source: ['aws.autoscaling'],
  'detail-type': RETURN_EVENTS,
  detail: { Origin: ['WarmPool', 'AutoScalingGroup'] },
};

/** All that runs a hook's steps. The group waits for this whole subtree, so nothing in it may refer to the group. */
export class HookRunner extends Construct {
  /** Takes the state machine's turns, and so runs the steps. */
  public readonly advance: BundledFunction;
  /** Turns events, sweeps and Spot warnings into executions. */
  public readonly dispatch: BundledFunction;
  public readonly stateMachine: sfn.IStateMachine;
  private readonly dispatchSettings: DispatchSettings;
  /** One rule sends the dispatch function the events that match any of these. */
  private readonly patterns: object[];

  constructor(scope: Construct, id: string, { group, hookName, transition, ...placement }: HookRunnerProps) {
    super(scope, id);
    this.advance = new BundledFunction(this, 'Advance', {
      ...placement,
      entry: 'hook-advance',
      description: `Runs the steps of a ${transition} lifecycle hook`,
      timeout: Duration.minutes(2),
      memorySize: 256,
    });
    this.advance.allow(['autoscaling:CompleteLifecycleAction', HEARTBEAT], group.groupScope);
    this.advance.allow([...READ_STATES, 'ec2:DescribeInstances'], EVERYTHING);
    this.advance.checkSizeOfSettings();
    this.stateMachine = this.createMachine();
    const { stateMachineArn } = this.stateMachine;

    this.dispatch = new BundledFunction(this, 'Dispatch', {
      entry: 'hook-dispatch',
      description: `Starts one execution for each action of a ${transition} lifecycle hook`,
      timeout: Duration.minutes(1),
      memorySize: 512,
      logGroup: this.advance.logGroup,
    });
    const ownGroup = group.resource ? { tags: group.identifyingTags } : { name: group.name };
    this.dispatchSettings = { hookName, transition, group: ownGroup, stateMachineArn };
    this.dispatch.configure(this.dispatchSettings);
    this.dispatch.allow(['states:StartExecution', 'states:ListExecutions'], { resources: [stateMachineArn] });
    this.dispatch.allow(['states:DescribeExecution'], this.executions());
    this.dispatch.allow([HEARTBEAT], group.groupScope);
    this.dispatch.allow([...READ_STATES, ...FIND_ACTIONS], EVERYTHING);
    // After a rename, the old group is known only by its hook.
    if (group.resource) this.dispatch.allow(['autoscaling:DescribeLifecycleHooks'], EVERYTHING);

    const { detailType } = TRANSITIONS[transition];
    const detail = { LifecycleHookName: [hookName] };
    this.patterns = [{ source: ['aws.autoscaling'], 'detail-type': [detailType], detail }];
    if (transition === 'terminate') {
      this.patterns.push({ source: ['aws.ec2'], 'detail-type': [SPOT_WARNING] });
      // A warning reaches a running drain by way of a new execution, which takes over from the old.
      this.dispatch.allow(['states:GetExecutionHistory', 'states:StopExecution'], this.executions());
    }
    const eventPattern = Lazy.any({ produce: () => (this.patterns[1] ? { $or: this.patterns } : this.patterns[0]) });
    addTrigger(this.dispatch, 'Actions', { eventPattern });
    addTrigger(this.dispatch, 'Sweep', { scheduleExpression: 'rate(1 minute)' });
  }

  /** Has the dispatch function also lift the cordon of an instance that comes back into service. */
  public keepLeases(leases: NonNullable<DispatchSettings['leases']>, tableArn: string): void {
    this.dispatch.configure({ ...this.dispatchSettings, leases });
    const actions = ['dynamodb:GetItem', 'dynamodb:Scan', 'dynamodb:UpdateItem', 'dynamodb:DeleteItem'];
    this.dispatch.allow(actions, { resources: [tableArn] });
    this.patterns.push(RETURNS);
  }

  private createMachine(): sfn.IStateMachine {
    const { functionArn } = this.advance;
    const role = new iam.Role(this, 'MachineRole', { assumedBy: new iam.ServicePrincipal('states.amazonaws.com') });
    const invoke = new iam.PolicyStatement({ actions: ['lambda:InvokeFunction'], resources: [functionArn] });
    role.addToPrincipalPolicy(invoke);
    const definitionBody = sfn.DefinitionBody.fromString(JSON.stringify(loopDefinition(functionArn)));
    const machine = new sfn.StateMachine(this, 'Machine', { role, definitionBody });
    acknowledge(machine, 'SF1', 'The function logs each change, and the execution history keeps the rest.');
    acknowledge(machine, 'SF2', 'A loop around one function has nothing to trace.');

    // Runs pace themselves by how many there are, and do without if they cannot reach Step Functions.
    // The function's own policy cannot name the machine, which names the function.
    const list = new iam.PolicyStatement({ actions: ['states:ListExecutions'], resources: [machine.stateMachineArn] });
    this.advance.role.attachInlinePolicy(new iam.Policy(this, 'ListRuns', { statements: [list] }));
    return machine;
  }

  private executions(): IamScope {
    const stack = Stack.of(this);
    const arnFormat = ArnFormat.COLON_RESOURCE_NAME;
    const resourceName = `${stack.splitArn(this.stateMachine.stateMachineArn, arnFormat).resourceName}:*`;
    return { resources: [stack.formatArn({ service: 'states', resource: 'execution', resourceName, arnFormat })] };
  }
}
