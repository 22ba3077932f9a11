import { EventBridgeClient, PutEventsCommand, type PutEventsRequestEntry } from '@aws-sdk/client-eventbridge';
import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import type { Instance } from '../../stand-in/account';
import { beginTransition, endAction, lifecycleState, openActions } from '../../stand-in/lifecycle';
import type { Action, Transition } from '../../stand-in/lifecycle';
import { policyRequest } from '../../stand-in/request';
import { SERVICE_LINKED_ROLE } from './authorization';
import type { Emulator } from './emulator';

/** Auto Scaling asks again about every 11 s. The tests have less patience. */
const ASK_EVERY_MS = 2000;
const GONE = { group: undefined, state: 'terminated' };

function eventOf({ hook, token, instance, transition }: Action) {
  const [Origin, Destination] = transition === 'launch' ? ['EC2', 'AutoScalingGroup'] : ['AutoScalingGroup', 'EC2'];
  const { AutoScalingGroupName, LifecycleHookName, LifecycleTransition, NotificationMetadata } = hook;
  const detail = {
    AutoScalingGroupName,
    LifecycleHookName,
    LifecycleTransition,
    NotificationMetadata,
    Origin,
    Destination,
  };
  return {
    Source: 'aws.autoscaling',
    DetailType: `EC2 Instance-${transition} Lifecycle Action`,
    Detail: JSON.stringify({ ...detail, LifecycleActionToken: token, EC2InstanceId: instance.id }),
  };
}

/** Plays Auto Scaling for one group that CloudFormation has made. Its state is in the stand-in. */
export class ScalingGroup {
  public readonly stackName: string;
  private readonly record = this.emulator.standIn.account.group(this.name);

  /** `properties` are the group's in the template, resolved. */
  constructor(private readonly emulator: Emulator, public readonly name: string, public properties: any) {
    this.stackName = properties.Tags.find(({ Key }: any) => Key === 'aws:cloudformation:stack-name').Value;
  }

  public get exists(): boolean {
    return this.emulator.standIn.account.groups.has(this.name);
  }

  public get members(): Instance[] {
    return this.emulator.standIn.account.members(this.name);
  }

  public get inService(): Instance[] {
    return this.members.filter(({ lifecycleState }) => lifecycleState === 'InService');
  }

  public get terminationPolicies(): string[] {
    return this.record.fields.TerminationPolicies as string[] ?? ['Default'];
  }

  /** Every lifecycle action so far. */
  public get actions(): Action[] {
    const { actions } = this.emulator.standIn.account.state(lifecycleState);
    return actions.filter(({ hook }) => hook.AutoScalingGroupName === this.name);
  }

  /** Returns once the first instances are in service, so their launch hooks run while the stack is being created. */
  public async create(): Promise<void> {
    await this.update(this.properties);
    const size = Number(this.properties.DesiredCapacity ?? this.properties.MinSize);
    await Promise.all(Array.from({ length: size }, () => this.launch()));
  }

  public async update(properties: any): Promise<void> {
    const { Tags, MinSize, MaxSize, DeletionProtection, LifecycleHookSpecificationList = [] } = properties;
    // Whether AWS resets the list when the template drops it is an open question. This is the answer that could hurt.
    const TerminationPolicies = properties.TerminationPolicies ?? this.terminationPolicies;
    if (properties.TerminationPolicies?.[0]?.startsWith('arn:')) await this.invoke(TerminationPolicies[0]);

    this.properties = properties;
    this.record.tags = Object.fromEntries(Tags.map(({ Key, Value }: any) => [Key, Value]));
    const ServiceLinkedRoleARN = SERVICE_LINKED_ROLE;
    Object.assign(this.record.fields, {
      MinSize,
      MaxSize,
      DeletionProtection,
      TerminationPolicies,
      ServiceLinkedRoleARN,
    });
    const state = this.emulator.standIn.account.state(lifecycleState);
    state.hooks = [
      ...state.hooks.filter(({ AutoScalingGroupName }) => AutoScalingGroupName !== this.name),
      ...LifecycleHookSpecificationList.map((hook: any) => ({ ...hook, AutoScalingGroupName: this.name })),
    ];
  }

  /** As CloudFormation does it: sets every size to zero, and waits until scale-in has emptied the group. */
  public async delete(): Promise<void> {
    Object.assign(this.record.fields, { MinSize: 0, MaxSize: 0, DesiredCapacity: 0 });
    while (this.inService.length > 0) await this.scaleIn(this.inService.length);
    await this.emulator.until(this.stackName, `${this.name} is empty`, () => this.members.length === 0);
    // Real instances take a while to shut down, in which the hooks' runs end.
    await this.emulator.until(this.stackName, 'no hook runs', async () => (
      (await this.emulator.executionsOf(this.stackName)).every(({ status }) => status !== 'RUNNING')
    ));
    this.emulator.standIn.account.groups.delete(this.name);
  }

  /** Returns once the instance is in service. It is a day old, unless told otherwise. */
  public async launch(given: Partial<Instance> = {}): Promise<Instance> {
    const instance = this.emulator.standIn.account.launch({ group: this.name, ...given });
    await this.emulator.onLaunch.get(this.stackName)?.(instance);
    await this.transit(instance, 'launch');
    if (!this.inService.includes(instance)) throw new Error(`The launch of ${instance.id} was abandoned`);
    return instance;
  }

  /** Returns once the instance has passed its hooks and gone. */
  public terminate(instance: Instance, { loseEvents = false } = {}): Promise<void> {
    const gone = this.transit(instance, 'terminate', loseEvents);
    // A scenario awaits this later. An unhandled rejection before then would fail whichever test is running.
    gone.catch(() => {});
    return gone;
  }

  /** Sends EC2's two-minute warning for a Spot instance. */
  public async warnOfReclaim({ id }: Instance): Promise<void> {
    const Detail = JSON.stringify({ 'instance-id': id, 'instance-action': 'terminate' });
    await this.publish([{ Source: 'aws.ec2', DetailType: 'EC2 Spot Instance Interruption Warning', Detail }]);
  }

  /** Terminates the first instances that the policy names, and returns them. */
  public async scaleIn(capacity: number, cause = 'SCALE_IN'): Promise<Instance[]> {
    const chosen = (await this.ask(capacity, cause)).slice(0, capacity);
    await Promise.all(chosen.map((instance) => this.terminate(instance)));
    return chosen;
  }

  /** Asks the policy until it names somebody. On a busy machine a call may run out of time, and then names nobody. */
  public async ask(capacity: number, cause = 'SCALE_IN'): Promise<Instance[]> {
    const [policy] = this.terminationPolicies;
    if (!policy.startsWith('arn:')) return this.inService;
    return this.emulator.until(this.stackName, `the policy of ${this.name} names an instance`, async () => {
      const { InstanceIDs = [] } = await this.invoke(policy, policyRequest(this.inService, capacity, cause));
      return InstanceIDs.length > 0 && InstanceIDs.map((id: string) => this.emulator.standIn.account.instances.get(id));
    }, ASK_EVERY_MS);
  }

  /** Ends every instance at once, hooks or not. */
  public abandon(): void {
    const { standIn } = this.emulator;
    for (const action of openActions(standIn)) if (this.actions.includes(action)) endAction(standIn, action, 'ABANDON');
    for (const instance of this.members) Object.assign(instance, GONE);
  }

  /**
   * Calls the function as Auto Scaling's role.
   * With no request it only checks the permission, as AWS does when a policy is set.
   */
  private async invoke(FunctionName: string, request?: object) {
    const { miniStack } = this.emulator;
    const lambda = miniStack.client(LambdaClient, await miniStack.assume(SERVICE_LINKED_ROLE, this.stackName));
    const how = request ? { Payload: JSON.stringify(request) } : { InvocationType: 'DryRun' as const };
    const { Payload } = await lambda.send(new InvokeCommand({ FunctionName, ...how }));
    return request && JSON.parse(Payload!.transformToString());
  }

  private publish(Entries: PutEventsRequestEntry[]): Promise<unknown> {
    return this.emulator.miniStack.client(EventBridgeClient).send(new PutEventsCommand({ Entries }));
  }

  private async transit(instance: Instance, transition: Transition, loseEvents = false): Promise<void> {
    const actions = beginTransition(this.emulator.standIn, instance, transition);
    if (actions.length === 0) {
      if (transition === 'launch') instance.lifecycleState = 'InService';
      else Object.assign(instance, GONE);
      return;
    }
    if (!loseEvents) await this.publish(actions.map(eventOf));
    const areOver = () => actions.every(({ result }) => result);
    await this.emulator.until(this.stackName, `${instance.id} has passed its ${transition} hooks`, areOver);
  }
}
