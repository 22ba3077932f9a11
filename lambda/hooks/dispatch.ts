/** Turns events, sweeps and Spot warnings into claims. */
import { SPOT_NOTICE, type DispatchSettings } from '../../src/core/hook-settings';
import type { StepAction } from '../steps/step';
import { claim, claimedInstances, leaveSpotNote, type Executions } from './claims';
import { eventSchema } from './events';
import { describeError, type Ports } from './ports';
import type { Claim } from './run';
import { isPastDrain, isWaiting, WAIT_STATES } from './wait-states';

export interface Member {
  readonly groupName: string;
  readonly instanceId: string;
  readonly state: string;
}

export interface DispatchPorts extends Pick<Ports, 'now' | 'heartbeat' | 'note'> {
  readonly executions: Executions;
  isOurs(groupName: string): Promise<boolean>;
  /** Nothing if the instance is in no group. */
  member(instanceId: string): Promise<Member | undefined>;
  /** The members that may be waiting on the hook, less those in `claimed`, which is asked for only if there are any. */
  waiting(claimed: () => Promise<Set<string>>): Promise<Member[]>;
  drop(event: unknown, reason: string): void;
}

/** Each costs a call to Auto Scaling, whose rate limit the whole account shares. */
const MOST_CLAIMS_IN_A_SWEEP = 200;

export async function dispatch(input: unknown, settings: DispatchSettings, ports: DispatchPorts): Promise<void> {
  const { data: event, error } = eventSchema(settings).safeParse(input);
  if (!event) return ports.drop(input, `Missing or not meant for this hook: ${error.issues.map(({ path }) => path.join('.') || 'the event').join(', ')}.`);
  if (event.source === 'aws.events') return sweep(settings, ports);
  if (event.source === 'aws.ec2') return onSpotWarning(event.detail['instance-id'], Date.parse(event.time ?? ''), settings, ports);

  const { AutoScalingGroupName: groupName, EC2InstanceId: instanceId, LifecycleActionToken: token, Origin: origin, Destination: destination } = event.detail;
  if (!await ports.isOurs(groupName)) return ports.drop(input, 'It is for another group.');
  const action: StepAction = { groupName, hookName: settings.hookName, instanceId, transition: settings.transition, origin, destination };
  // The run checks again, so an error here need not hold it up. If a denial is wrong, the sweep makes up for it.
  const open = await ports.heartbeat(action, token).catch((failure) => void ports.note(action, `A heartbeat failed. ${describeError(failure)}`));
  if (open === false) return ports.note(action, 'An event came for an action that is over.');
  ports.note(action, `An event found the action: ${await claim(ports.executions, { action, token, startedAt: ports.now() }, open === true)}.`);
}

function claimFor({ groupName, instanceId, state }: Member, { hookName, transition }: DispatchSettings, now: number): Claim {
  const action = { groupName, hookName, instanceId, transition, ...WAIT_STATES[transition][state] };
  return { action, startedAt: now, waitState: isWaiting(transition, state) ? state : undefined };
}

async function sweep(settings: DispatchSettings, ports: DispatchPorts): Promise<void> {
  const waiting = await ports.waiting(() => claimedInstances(ports.executions));
  // Those that other hooks hold come up every time, so each sweep starts further along.
  const start = (Math.floor(ports.now() / 60_000) * MOST_CLAIMS_IN_A_SWEEP) % waiting.length;
  for (const member of [...waiting.slice(start), ...waiting.slice(0, start)].slice(0, MOST_CLAIMS_IN_A_SWEEP)) {
    const wanted = claimFor(member, settings, ports.now());
    // No call names the hook that an instance waits on, but a heartbeat is accepted only for that one.
    if (await ports.heartbeat(wanted.action, undefined)) ports.note(wanted.action, `The sweep found the action: ${await claim(ports.executions, wanted, true)}.`);
  }
}

async function onSpotWarning(instanceId: string, sentAt: number, settings: DispatchSettings, ports: DispatchPorts): Promise<void> {
  const member = settings.transition === 'terminate' ? await ports.member(instanceId) : undefined;
  if (!member || isPastDrain(member.state) || !await ports.isOurs(member.groupName)) return;

  const now = ports.now();
  // However late the warning, the steps get half of the notice: the instance may well still be there.
  const reclaimAt = (sentAt < now ? Math.max(sentAt, now - SPOT_NOTICE * 500) : now) + SPOT_NOTICE * 1000;
  const found = claimFor(member, settings, now);
  const wanted = { ...found, reclaimAt, action: { ...found.action, spotWarning: true } };
  const mayClaim = !wanted.waitState || await ports.heartbeat(wanted.action, undefined).catch(() => true);
  const outcome = mayClaim ? await claim(ports.executions, wanted, false) : 'over';
  if (outcome !== 'started') await leaveSpotNote(ports.executions, wanted);
  ports.note(wanted.action, `A Spot warning came for the instance: ${outcome}.`);
}
