import * as fc from 'fast-check';
import { claim } from '../../lambda/hooks/claims';
import { beginTransition, endAction, lifecycleState, openActions } from '../stand-in/lifecycle';
import { lostConnection } from '../stand-in/server';
import { lifecycleEvent } from './events';
import { lengthOf, MemoryFleet } from './memory';

const stepsNamed = (...names: string[]) => names.map((arn) => ({ kind: 'invoke', arn } as const));

const pass = fc.record({
  /** When each copy of the event arrives. Those at a minute meet the sweep. */
  deliveries: fc.array(fc.oneof(fc.constantFrom(0, 60), fc.nat(900)), { maxLength: 3 }),
  work: fc.nat(150),
  endedByHandAfter: fc.oneof({ arbitrary: fc.constant(undefined), weight: 5 }, fc.nat(100)),
});

const life = fc.record({
  passes: fc.array(pass, { minLength: 8, maxLength: 8 }),
  warmRounds: fc.nat(2),
  /** Seconds before the last drain at which a Spot warning comes, if one does. */
  warnedBefore: fc.option(fc.integer({ min: -30, max: 100 }), { freq: 2, nil: undefined }),
});

const scenario = fc.record({
  lives: fc.array(life, { minLength: 1, maxLength: 2 }),
  /** Another team's terminate hook holds each instance for this long. */
  otherHook: fc.constantFrom(0, 400),
  faultRate: fc.constantFrom(0, 0.02, 0.05),
  seed: fc.integer(),
});

async function play({ lives, otherHook, faultRate, seed }: any) {
  const dice = await fc.sample(fc.noBias(fc.nat(999)), { seed, numRuns: 997 });
  let rolls = 0;
  const roll = () => dice[rolls++ % dice.length] / 1000;
  const fleet = new MemoryFleet();
  const { aws } = fleet;
  fleet.travel = async () => {
    await fleet.sleep(Math.floor(roll() * 4) / 4);
    if (roll() < faultRate) throw lostConnection();
  };
  fleet.losesReply = () => roll() < faultRate;
  aws.account.group().fields.WarmPoolConfiguration = { MinSize: 1 };
  const { hooks } = aws.account.state(lifecycleState);

  /** The pass that each instance is on, or is about to begin after a warning. */
  const current = new Map<string, any>();
  const keyOf = (transition: string, id: string, { destination }: any) =>
    [transition, id, destination === 'WarmPool'].join();
  const passes: any[] = [];
  const runs = new Map<string, { pass: any; startedAt: number }>();
  const runStep = async ({ arn }: any, _, { action, runId, now }): Promise<any> => {
    await fleet.travel();
    if (!runs.has(runId)) {
      runs.set(runId, { pass: current.get(keyOf(action.transition, action.instanceId, action)), startedAt: now });
      runs.get(runId)!.pass.begun.push(arn);
    }
    const { pass, startedAt } = runs.get(runId)!;
    const isDone = now - startedAt >= pass.work * 1000;
    if (isDone) pass.finished.add(arn);
    await fleet.travel();
    return { status: isDone ? 'done' : 'waiting', detail: '' };
  };
  const plan = { steps: stepsNamed('first', 'second'), timeout: 1800, onFailure: 'CONTINUE' } as const;
  for (const transition of ['launch', 'terminate'] as const) fleet.addHook(transition, plan, { runStep });
  if (otherHook) hooks.push({ ...hooks[1], LifecycleHookName: 'theirs', HeartbeatTimeout: otherHook });

  let alive = lives.length;
  const live = async ({ passes: plans, warmRounds, warnedBefore }: any) => {
    const instance = aws.account.launch({ market: warnedBefore === undefined ? 'on-demand' : 'spot' });
    const go = async (transition: any, route: object, warning?: number) => {
      const pass = {
        ...plans[passes.filter((one) => one.instance === instance).length],
        instance,
        warning,
        begun: [],
        finished: new Set(),
      };
      passes.push(pass);
      current.set(keyOf(transition, instance.id, route), pass);
      if (warning !== undefined) {
        fleet.start(Math.max(0, -warning), () => fleet.warnOfSpot(instance));
        await fleet.sleep(Math.max(0, warning));
        fleet.after(120 - warning, () => Object.assign(instance, { state: 'terminated' }));
      }
      const action = pass.action = beginTransition(aws, instance, transition, route)[0];
      for (const delay of pass.deliveries) fleet.start(delay, () => fleet.send(lifecycleEvent(action)));
      if (pass.endedByHandAfter !== undefined)
        fleet.after(pass.endedByHandAfter, () => action.result ?? endAction(aws, action, 'CONTINUE'));
      while (openActions(aws).some((open) => open.instance === instance)) await fleet.sleep(5);
      // An instance can leave the pool at once, but then serves for some minutes.
      if (instance.lifecycleState === 'InService') await fleet.sleep(300);
    };
    if (warmRounds > 0) await go('launch', { origin: 'EC2', destination: 'WarmPool' });
    await go('launch', { destination: 'AutoScalingGroup' });
    for (let round = 0; round < warmRounds; round++) {
      await go('terminate', { origin: 'AutoScalingGroup', destination: 'WarmPool' });
      await go('launch', { origin: 'WarmPool', destination: 'AutoScalingGroup' });
    }
    await go('terminate', { origin: 'AutoScalingGroup', destination: 'EC2' }, warnedBefore);
    await fleet.sleep(900);
    alive--;
  };
  for (const one of lives) fleet.start(0, () => live(one));
  await fleet.run(24 * 3600, () => alive === 0);
  return { alive, passes, executions: fleet.executions, logs: fleet.logs };
}

test('whatever events are lost, repeated or late, and whatever calls fail, steps run once for each action and nobody waits for ever', async () => {
  await fc.assert(fc.property(scenario, async (given) => {
    const { alive, passes, executions, logs } = await play(given);
    expect(alive).toBe(0);
    // The engine retries any error, so one that is a bug would otherwise pass unseen.
    expect(logs.filter(({ message }) => /(?<!Timeout)Error:/.test(message))).toEqual([]);
    expect(executions.filter(({ status }) => status === 'RUNNING' || status === 'FAILED')).toEqual([]);
    for (const { action, begun, finished, work, warning } of passes) {
      expect(begun).toEqual(['first', 'second'].slice(0, begun.length));
      expect(action.endedBy).not.toBe('timeout');
      if (given.faultRate === 0) expect(lengthOf(action)).toBeLessThan(2 * work + 150);
      const wasReclaimed = warning !== undefined && lengthOf(action) >= 120 - warning;
      if (action.endedBy === 'completion' && !wasReclaimed) expect([...finished]).toEqual(['first', 'second']);
    }
  }), { seed: Number(process.env.RACE_SEED ?? 1), numRuns: Number(process.env.RACE_RUNS ?? 30), endOnFailure: true });
}, 3_600_000);

test('48 hours fit in the history limit, with an eager step, lost turns, and a completion that never works', async () => {
  const fleet = new MemoryFleet();
  let turns = 0;
  fleet.losesReply = () => ++turns % 20 === 0;
  fleet.aws.fault = ({ operation }) => (operation === 'CompleteLifecycleAction' ? 'denied' : undefined);
  fleet.sweeps = false;
  const plan = { steps: stepsNamed('first', 'second', 'third'), timeout: 48 * 3600, onFailure: 'CONTINUE' } as const;
  const lastCalls: Record<string, number> = {};
  const runStep = async ({ arn }: any, _, { now }): Promise<any> => {
    lastCalls[arn] = (now - action.startedAt) / 60_000;
    return { status: 'waiting', detail: '', retryAfter: 1 };
  };
  fleet.addHook('terminate', plan, { runStep });
  const action = fleet.drain(fleet.aws.account.launch());
  await fleet.run(49 * 3600);

  expect(Object.values(lastCalls).map((minutes) => 48 * 60 - Math.floor(minutes))).toEqual([15, 10, 5]);
  expect(lengthOf(action)).toBe(48 * 3600);
  expect(fleet.executions).toMatchObject([{ status: 'SUCCEEDED' }]);
  expect(fleet.executions[0].historyEvents).toBeLessThan(22_000);
});

test('a claim takes few calls, however many passes the instance has made', async () => {
  const started: string[] = [];
  let reads = 0;
  const exists = (name: string) => Number(name.split('-').pop()) <= 1000;
  const executions: any = {
    start: async (name: string) => !exists(name) && started.push(name) > 0,
    find: async (name: string) => (++reads && exists(name) ? { claim: {} } : undefined),
  };
  await claim(executions, { action: { instanceId: 'i-1' } as any, startedAt: 0 }, () => true);
  expect(started).toEqual(['i-1-1001']);
  expect(reads).toBeLessThan(20);
});
