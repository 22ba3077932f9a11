/** Turns events, sweeps and Spot warnings into runs. */
import { SPOT_NOTICE, type DispatchSettings } from '../../src/core/hook-settings';
import type { StepAction } from '../steps/step';
import { claim, lastPass, startAfter, type Pass } from './claims';
import { describeError, isThrottle } from './errors';
import { eventSchema, type LifecycleEvent } from './events';
import { executionName, type Executions } from './executions';
import type { Ports } from './ports';
import { newRun, type Claim, type Run } from './run';
import { isPastDrain, isWaiting, WAIT_STATES } from './wait-states';

export interface GroupMember {
  readonly groupName: string;
  readonly id: string;
  /** Its lifecycle state. */
  readonly state: string;
}

export interface DispatchPorts extends Pick<Ports, 'now' | 'heartbeat' | 'note'> {
  readonly executions: Executions;
  isOurs(groupName: string): Promise<boolean>;
  /** Nothing if the instance is in no group. */
  member(instanceId: string): Promise<GroupMember | undefined>;
  /** The members that may be waiting on the hook, and that have no run. */
  unclaimed(): Promise<GroupMember[]>;
  drop(event: unknown, reason: string): void;
}

/** Each costs a call to Auto Scaling, whose rate limit the whole account shares. */
const MOST_CLAIMS_IN_A_SWEEP = 200;
/** After this many, the fault is not with single instances, and the next sweep will do better. */
const MOST_ERRORS_IN_A_ROW = 10;
/** Well within the function's timeout. */
const SWEEP_FOR_MS = 40_000;
/** Stopping an execution does not stop its turn. That has to end, and a command that it sent has to be listed. */
const HAND_OVER_MS = { whileAsleep: 3000, inMidTurn: 30_000 };

export async function dispatch(input: unknown, settings: DispatchSettings, ports: DispatchPorts): Promise<void> {
  const { data: event, error } = eventSchema(settings).safeParse(input);
  if (!event) {
    const fields = error.issues.map(({ path }) => path.join('.') || 'the event').join(', ');
    return ports.drop(input, `Missing or not meant for this hook: ${fields}.`);
  }
  if (event.source === 'aws.events') return sweep(settings, ports);
  if (event.source === 'aws.autoscaling') return onAction(event, settings, ports);
  return onSpotWarning(event.detail['instance-id'], Date.parse(event.time ?? ''), settings, ports);
}

/** It seldom calls Auto Scaling, since thousands of events can come at once. The run checks that its action is open. */
async function onAction(event: LifecycleEvent, settings: DispatchSettings, ports: DispatchPorts): Promise<void> {
  const { AutoScalingGroupName: groupName, EC2InstanceId: instanceId, LifecycleActionToken: token } = event.detail;
  // The hook's name, which holds that of its stack, is nearly proof. So a burst of events need not wait for the rest.
  const isOurs = await ports.isOurs(groupName).catch((error) => isThrottle(error) || Promise.reject(error));
  if (!isOurs) return ports.drop(event, 'It is for another group.');
  const { hookName, transition } = settings;
  const { Origin: origin, Destination: destination } = event.detail;
  const action: StepAction = { groupName, hookName, instanceId, transition, origin, destination };

  const isForOtherAction = ({ running, claim: { token: otherToken } }: Pass) => {
    if (otherToken === token) return false;
    // Of two tokens, only one can be that of an open action. A run with no token goes by the instance's state.
    return !running || (otherToken !== undefined && ports.heartbeat(action, token));
  };
  const outcome = await claim(ports.executions, { action, token, startedAt: ports.now() }, isForOtherAction);
  ports.note(action, `An event found the action: ${outcome}.`);
}

function claimFor({ groupName, id, state }: GroupMember, settings: DispatchSettings, now: number): Claim {
  const { hookName, transition } = settings;
  const action = { groupName, hookName, instanceId: id, transition, ...WAIT_STATES[transition][state] };
  return { action, startedAt: now, waitState: isWaiting(transition, state) ? state : undefined };
}

/** Finds the actions whose events were lost. It throws only at the end, so that one failure holds up no other. */
async function sweep(settings: DispatchSettings, ports: DispatchPorts): Promise<void> {
  const began = ports.now();
  const members = await ports.unclaimed();
  // Those that other hooks hold come up every time, so each sweep starts further along.
  const start = (Math.floor(began / 60_000) * MOST_CLAIMS_IN_A_SWEEP) % members.length;
  const errors = [];
  let errorsInARow = 0;
  for (const member of [...members.slice(start), ...members.slice(0, start)].slice(0, MOST_CLAIMS_IN_A_SWEEP)) {
    const wanted = claimFor(member, settings, ports.now());
    try {
      // No call names the hook that an instance waits on, but a heartbeat is accepted only for that one.
      if (await ports.heartbeat(wanted.action, undefined)) {
        const outcome = await claim(ports.executions, wanted, ({ running }) => !running);
        ports.note(wanted.action, `The sweep found the action: ${outcome}.`);
      }
      errorsInARow = 0;
    } catch (error) {
      ports.note(wanted.action, `The sweep could not claim the action. ${describeError(error)}`);
      errors.push(error);
      errorsInARow++;
    }
    if (errorsInARow === MOST_ERRORS_IN_A_ROW || ports.now() >= began + SWEEP_FOR_MS) break;
  }
  if (errors.length > 0) throw new Error(`Claims that failed: ${errors.length}. First: ${describeError(errors[0])}`);
}

async function onSpotWarning(instanceId: string, sentAt: number, settings: DispatchSettings, ports: DispatchPorts) {
  const member = settings.transition === 'terminate' ? await ports.member(instanceId) : undefined;
  if (!member || isPastDrain(member.state) || !await ports.isOurs(member.groupName)) return;

  const now = ports.now();
  // However late the warning, the steps get half of the notice: the instance may well still be there.
  const warnedAt = sentAt < now ? Math.max(sentAt, now - SPOT_NOTICE * 1000 / 2) : now;
  const found = claimFor(member, settings, now);
  const wanted = { ...found, reclaimAt: warnedAt + SPOT_NOTICE * 1000, action: { ...found.action, spotWarning: true } };
  // If an event takes the name first, the second attempt hands the warning to that event's run.
  const outcome = await deliverWarning(wanted, ports) ?? await deliverWarning(wanted, ports) ?? 'taken';
  ports.note(wanted.action, `A Spot warning came for the instance: ${outcome}.`);
}

/** Tells what became of the warning, or nothing if someone else started the instance's next execution first. */
async function deliverWarning(wanted: Claim, ports: DispatchPorts): Promise<string | undefined> {
  const { executions } = ports;
  const last = await lastPass(executions, wanted.action.instanceId);
  if (last?.running) {
    const { run, isAsleep } = await executions.latestState(executionName(wanted.action.instanceId, last.number));
    if (run.reclaimAt) await stopPredecessor(last, executions);
    if (run.reclaimAt || run.phase === 'completing') return 'its run has nothing to change';
    if (run.phase !== 'cleaningUp' && run.phase !== 'ended') {
      const queuedUntil = ports.now() + (isAsleep ? HAND_OVER_MS.whileAsleep : HAND_OVER_MS.inMidTurn);
      return handOver(last, { ...run, reclaimAt: wanted.reclaimAt, queuedUntil }, ports);
    }
  }
  return await startAfter(executions, last, newRun(wanted)) ? 'started' : undefined;
}

/** A sleeping execution takes no messages. So a new one goes on from its state, with the warning, and it is stopped. */
async function handOver(last: Pass, run: Run, { executions, now }: DispatchPorts) {
  const { instanceId } = run.action;
  const successor: Run = {
    ...run,
    action: { ...run.action, spotWarning: true },
    phase: 'queued',
    queuedMs: run.queuedMs ?? now() - run.startedAt,
    step: run.step && { ...run.step, dueAt: 0 },
    turns: 0,
  };
  if (!await startAfter(executions, last, successor)) return undefined;
  const successorName = executionName(instanceId, last.number + 1);
  await executions.stop(executionName(instanceId, last.number), `After a Spot warning, ${successorName} goes on.`);
  return `handed over to ${successorName}`;
}

/** A hand-over that could not stop the old execution fails, and Lambda then delivers the warning again. */
async function stopPredecessor({ number, claim: { action, startedAt } }: Pass, executions: Executions): Promise<void> {
  const name = executionName(action.instanceId, number - 1);
  const found = number > 1 ? await executions.find(name) : undefined;
  const isSameRun = found?.running && found.claim.startedAt === startedAt;
  if (isSameRun) await executions.stop(name, 'After a Spot warning, the next execution goes on.');
}
